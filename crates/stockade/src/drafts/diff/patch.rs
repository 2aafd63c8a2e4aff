//! A diff as a git-style patch. What a patch cannot carry goes on `#` lines, which git passes over.

use std::io::{self, Write};
use std::path::Path;

use super::contents::{Blob, is_unreadable, text};
use super::hunks::{Hunk, hunks};
use super::{Diff, DiffStyle, Shown, encoded, quote};
use crate::base::files::{Kind, Node};
use crate::drafts::layer::LayerEntry;

pub const BOLD: &str = "1";
pub const RED: &str = "31";
pub const GREEN: &str = "32";
pub const YELLOW: &str = "33";
const CYAN: &str = "36";

impl DiffStyle {
    pub(super) fn paint(self, colour: &str, text: &str) -> String {
        match self {
            DiffStyle::Coloured if !colour.is_empty() && !text.is_empty() => {
                format!("\x1b[{colour}m{text}\x1b[m")
            }
            _ => text.to_owned(),
        }
    }
}

impl Diff {
    /// Writes a git-style patch, followed by `#` lines for what a patch cannot carry.
    pub fn write_patch(&self, out: &mut dyn Write, style: DiffStyle) -> io::Result<()> {
        let remarks = self.write_hunks(self.shown(), out, style)?;
        self.write_remarks(out, style, remarks)
    }

    /// The same for one of [`files`](Self::files), by its position. It is no stable interface.
    #[doc(hidden)]
    pub fn write_file(
        &self,
        position: usize,
        out: &mut dyn Write,
        style: DiffStyle,
    ) -> io::Result<()> {
        let remarks = self.write_hunks(self.shown().skip(position).take(1), out, style)?;
        remarks.iter().try_for_each(|it| writeln!(out, "# {it}"))
    }

    /// The remarks on all that is not among the files. It is no stable interface.
    #[doc(hidden)]
    pub fn write_rest(&self, out: &mut dyn Write, style: DiffStyle) -> io::Result<()> {
        self.write_remarks(out, style, Vec::new())
    }

    /// Returns the remarks on these changes.
    fn write_hunks<'a>(
        &self,
        changes: impl Iterator<Item = Shown<'a>>,
        out: &mut dyn Write,
        style: DiffStyle,
    ) -> io::Result<Vec<String>> {
        let mut remarks = Vec::new();
        for shown in changes {
            let (old, new) = shown.blobs();
            let path = shown.path();
            // `git apply` refuses a whole patch that names a path in a git directory.
            let margin = if shown.class().git_directory.is_some() {
                "# "
            } else {
                ""
            };
            let mut writer = Writer { out, style, margin };
            remarks.extend(unpatchable(&path, shown.entry()));
            match (old.as_ref(), new.as_ref()) {
                _ if is_unreadable([&old, &new]) => {}
                (old, new) if text(old).is_none() || text(new).is_none() => {
                    remarks.push(by_name(&shown, old, new))
                }
                (Some(old), Some(new)) if old.is_link() != new.is_link() => {
                    writer.file(&path, Some(old), None)?;
                    writer.file(&path, None, Some(new))?;
                }
                (old, new) => writer.file(&path, old, new)?,
            }
        }
        Ok(remarks)
    }
}

struct Writer<'a> {
    out: &'a mut dyn Write,
    style: DiffStyle,
    margin: &'a str,
}

impl Writer<'_> {
    fn file(&mut self, path: &Path, old: Option<&Blob>, new: Option<&Blob>) -> io::Result<()> {
        let hunks = hunks(text(old).unwrap_or_default(), text(new).unwrap_or_default());
        let modes = match (old.map(|old| old.git_mode), new.map(|new| new.git_mode)) {
            (None, Some(new)) => vec![format!("new file mode {new:o}")],
            (Some(old), None) => vec![format!("deleted file mode {old:o}")],
            (Some(old), Some(new)) if old != new => {
                vec![format!("old mode {old:o}"), format!("new mode {new:o}")]
            }
            _ if hunks.is_empty() => return Ok(()),
            _ => Vec::new(),
        };
        let is_exact = self.style == DiffStyle::Patch && self.margin.is_empty();
        let mut lines = hunks.iter().flat_map(|hunk| &hunk.lines);
        let must_encode = is_exact && !lines.all(|(_, line)| quote::is_harmless(line));
        if must_encode {
            let mut aside = Writer {
                out: self.out,
                style: self.style,
                margin: "# ",
            };
            aside.line("", "This change holds control characters. It is escaped here, and encoded for git below.")?;
            aside.text(path, old, new, &hunks, false)?;
        }
        let relative = path.strip_prefix("/").unwrap_or(path);
        self.line(
            BOLD,
            &format!(
                "diff --git {} {}",
                quote::name("a/", relative),
                quote::name("b/", relative)
            ),
        )?;
        modes.iter().try_for_each(|line| self.line(BOLD, line))?;
        match must_encode {
            true => encoded::write(self.out, old.and(text(old)), new.and(text(new))),
            false => self.text(relative, old, new, &hunks, is_exact),
        }
    }

    fn text(
        &mut self,
        path: &Path,
        old: Option<&Blob>,
        new: Option<&Blob>,
        hunks: &[Hunk],
        is_exact: bool,
    ) -> io::Result<()> {
        if !hunks.is_empty() {
            self.line(BOLD, &format!("--- {}", side("a/", path, old, is_exact)))?;
            self.line(BOLD, &format!("+++ {}", side("b/", path, new, is_exact)))?;
        }
        for hunk in hunks {
            self.line(CYAN, &hunk.header)?;
            for &(sign, line) in &hunk.lines {
                if is_exact {
                    self.out.write_all(
                        &[
                            &[sign as u8],
                            line.strip_suffix(b"\n").unwrap_or(line),
                            b"\n",
                        ]
                        .concat(),
                    )?;
                } else {
                    let colour = match sign {
                        '-' => RED,
                        '+' => GREEN,
                        _ => "",
                    };
                    self.line(colour, &format!("{sign}{}", quote::escaped(line)))?;
                }
                if !line.ends_with(b"\n") {
                    self.line("", "\\ No newline at end of file")?;
                }
            }
        }
        Ok(())
    }

    fn line(&mut self, colour: &str, text: &str) -> io::Result<()> {
        writeln!(
            self.out,
            "{}{}",
            self.margin,
            self.style.paint(colour, text)
        )
    }
}

fn side(prefix: &str, path: &Path, blob: Option<&Blob>, ends_with_tab: bool) -> String {
    match blob.map(|_| quote::name(prefix, path)) {
        None => "/dev/null".into(),
        // The tab marks where a name with spaces ends.
        Some(name) if ends_with_tab && name.contains(' ') => name + "\t",
        Some(name) => name,
    }
}

fn by_name(shown: &Shown, old: Option<&Blob>, new: Option<&Blob>) -> String {
    let path = shown.path();
    let size = |node: Option<Node>| node.map_or(0, |node| node.size);
    format!(
        "Binary files {} and {} differ ({} to {} bytes)",
        side("a/", &path, old, false),
        side("b/", &path, new, false),
        size(shown.entry().old),
        size(shown.entry().new),
    )
}

/// What git has no notation for: directories, fifos, and mode bits but the owner's right to run.
fn unpatchable(path: &Path, entry: &LayerEntry) -> Option<String> {
    let name = quote::name("", path);
    let noun = |node: Option<Node>| match node?.kind {
        Kind::Directory if !entry.holds_changes => Some("directory"),
        Kind::Fifo => Some("fifo"),
        Kind::Special => Some("socket or device"),
        _ => None,
    };
    match (entry.old, entry.new) {
        _ if entry.unexplored => Some(format!("unreadable or too deep to list: {name:.200}")),
        (Some(old), Some(new)) if old.kind == new.kind => {
            let is_usual = |mode| new.kind == Kind::File && matches!(mode, 0o644 | 0o755);
            let (old, new) = (old.mode, new.safe_mode());
            (old != new && !(is_usual(old) && is_usual(new)))
                .then(|| format!("mode {old:04o} to {new:04o}: {name}"))
        }
        (old, new) => {
            let (deleted, added) = (noun(old), noun(new));
            let words = [
                deleted.map(|noun| format!("deleted {noun}")),
                added.map(|noun| format!("new {noun}")),
            ];
            let words: Vec<_> = words.into_iter().flatten().collect();
            (!words.is_empty()).then(|| format!("{}: {name}", words.join(", ")))
        }
    }
}
