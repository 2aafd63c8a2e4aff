//! A diff as a table, and the closing remarks that the table and the patch share.

use std::io::{self, Write};

use stockade_policy::{ChangeKind, printable};

use super::patch::{GREEN, RED, YELLOW};
use super::{Diff, DiffStyle, FoldReason, GitChanges, quote};
use crate::base::text::some_of;

const WIDEST_COLUMN: usize = 60;

impl Diff {
    /// Writes one line for each change, and the totals.
    pub fn write_stat(&self, out: &mut dyn Write, style: DiffStyle) -> io::Result<()> {
        let names: Vec<_> = self
            .shown()
            .map(|shown| quote::name("", &shown.path()))
            .collect();
        let width = names
            .iter()
            .map(|name| name.chars().count())
            .max()
            .unwrap_or(0)
            .min(WIDEST_COLUMN);
        for (file, name) in self.files().iter().zip(names) {
            let letter = match file.kind {
                ChangeKind::Added => 'A',
                ChangeKind::Deleted => 'D',
                _ => 'M',
            };
            let size = match (file.insertions, file.deletions) {
                (Some(more), Some(fewer)) => format!(
                    "{} {}",
                    style.paint(GREEN, &format!("+{more}")),
                    style.paint(RED, &format!("-{fewer}"))
                ),
                _ if file.binary => "binary".into(),
                _ => file.entry_type.into(),
            };
            writeln!(out, "{letter} {name:width$} | {size}")?;
        }
        self.write_remarks(out, style, Vec::new())?;
        writeln!(out, "draft {}: {}", self.draft(), self.totals.counts())
    }

    pub(super) fn write_remarks(
        &self,
        out: &mut dyn Write,
        style: DiffStyle,
        mut remarks: Vec<String>,
    ) -> io::Result<()> {
        for (path, why) in &self.unreadable {
            remarks.push(format!("cannot read {}: {why}", quote::name("", path)));
        }
        remarks.extend(self.git.iter().flat_map(GitChanges::remarks));
        for fold in &self.folds {
            let what = match fold.reason {
                FoldReason::Ignored => "git-ignored",
                FoldReason::Git => "git internals",
            };
            let paths = printable(&some_of(fold.paths.iter()));
            remarks.push(format!("{what}: {} in {paths}", fold.changes.counts()));
        }
        let names = |paths: &[std::path::PathBuf]| -> Vec<_> {
            paths.iter().map(|path| quote::name("", path)).collect()
        };
        if !self.sensitive.is_empty() {
            remarks.push(format!(
                "sensitive, applied only with --include-sensitive: {}",
                names(&self.sensitive).join(", ")
            ));
        }
        if !self.conflicts.is_empty() {
            remarks.push(format!(
                "changed in the real tree since the run began: {}",
                some_of(names(&self.conflicts).iter())
            ));
        }
        remarks
            .iter()
            .try_for_each(|remark| writeln!(out, "{}", style.paint(YELLOW, &format!("# {remark}"))))
    }
}
