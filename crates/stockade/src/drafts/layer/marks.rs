//! Which entries of an upper directory only repeat the real tree, while host edits are followed.
//!
//! The file is a log with one JSON line for each change of a mark, so that a kill loses none.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Stamp;
use crate::base::files::{Kind, Nanos, Node};
use crate::base::stored_path;

const FILE: &str = "followed.jsonl";
const SPARE_LINES: usize = 4096;

/// The name under which a host's file is written before it takes its place.
pub const MIRRORING: &str = ".stockade-mirror";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    /// The upper entry with this stamp was equal to the real one.
    Copy(Stamp),
    /// A copy with this mode, size and time is taking the place of any that `was` there. Its stamp
    /// is known only afterwards, and a kill may come first.
    Coming {
        was: Option<Stamp>,
        look: (u32, u64, Nanos),
    },
    /// The real tree had nothing here, so a whiteout deletes nothing.
    Absent,
    /// The real directory had this mode. A whole one is opaque, and holds a copy of each entry that
    /// has a mark. Its other entries are not deleted: they have yet to be followed.
    Directory { mode: u32, is_whole: bool },
    /// A whole one is being made. It is a whiteout first, and then has another mode for a moment.
    ComingDirectory,
    /// Commands know of the real entry, and have a version of their own.
    Seen,
}

#[derive(Serialize, Deserialize)]
struct Line(#[serde(with = "stored_path")] PathBuf, Option<Mark>);

#[derive(Debug, Default)]
pub struct Marks {
    all: BTreeMap<PathBuf, Mark>,
    /// The size of the marked copies.
    pub bytes: u64,
    file: PathBuf,
    /// None until the file is known to end with a whole line.
    log: Option<File>,
    lines: usize,
}

impl Marks {
    /// Those of the layer in `directory`. A line that was cut short is passed over.
    pub fn read(directory: &Path) -> io::Result<Marks> {
        let file = directory.join(FILE);
        let text = match fs::read(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            text => text?,
        };
        let mut marks = Marks {
            file,
            ..Marks::default()
        };
        let lines = text.split(|byte| *byte == b'\n');
        for Line(path, mark) in lines.flat_map(serde_json::from_slice) {
            marks.remember(path, mark);
        }
        Ok(marks)
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn get(&self, path: &Path) -> Option<&Mark> {
        self.all.get(path)
    }

    /// Each directory comes before its contents.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&PathBuf, &Mark)> {
        self.all.iter()
    }

    pub fn has_directory(&self, path: &Path) -> bool {
        matches!(
            self.get(path),
            Some(Mark::Directory { .. } | Mark::ComingDirectory)
        )
    }

    pub fn is_whole(&self, directory: &Path) -> bool {
        matches!(
            self.get(directory),
            Some(Mark::Directory { is_whole: true, .. } | Mark::ComingDirectory)
        )
    }

    /// Whether commands have been shown a real entry at `path`.
    pub fn was_given(&self, path: &Path) -> bool {
        self.get(path).is_some_and(|mark| *mark != Mark::Absent)
    }

    /// Whether this upper entry is as it was when it was marked. None stands for a whiteout.
    pub fn describe(&self, path: &Path, upper: Option<Node>) -> bool {
        match (self.get(path), upper.filter(|it| it.kind != Kind::Special)) {
            (Some(Mark::Copy(stamp)), Some(node)) => *stamp == Stamp::of(node),
            (Some(Mark::Coming { was, look }), Some(it)) if !it.is_directory() => {
                (it.mode, it.size, it.modified) == *look || *was == Some(Stamp::of(it))
            }
            (Some(Mark::Directory { mode, .. }), Some(it)) => it.is_directory() && it.mode == *mode,
            (Some(Mark::ComingDirectory), Some(it)) => it.is_directory(),
            (Some(Mark::Absent | Mark::ComingDirectory), None) => true,
            _ => false,
        }
    }

    pub fn set(&mut self, path: &Path, mark: Option<Mark>) -> io::Result<()> {
        if self.get(path) == mark.as_ref() {
            return Ok(());
        }
        self.remember(path.into(), mark.clone());
        self.lines += 1;
        let is_short = self.lines < 2 * self.all.len() + SPARE_LINES;
        let Some(mut log) = self.log.take().filter(|_| is_short) else {
            return self.write_anew();
        };
        log.write_all(&line(path, mark)?)?;
        self.log = Some(log);
        Ok(())
    }

    /// Removes the marks strictly beneath `directory`.
    pub fn clear_beneath(&mut self, directory: &Path) -> io::Result<()> {
        let onward = self.all.range(directory.to_owned()..).map(|(path, _)| path);
        let beneath = onward.take_while(|path| path.starts_with(directory));
        let beneath = Vec::from_iter(beneath.filter(|path| *path != directory).cloned());
        beneath.iter().try_for_each(|path| self.set(path, None))
    }

    pub fn remove_file(self) -> io::Result<()> {
        fs::remove_file(self.file)
    }

    fn remember(&mut self, path: PathBuf, mark: Option<Mark>) {
        let size = |mark: Option<&Mark>| match mark {
            Some(Mark::Copy(stamp)) => stamp.size(),
            _ => 0,
        };
        let others = self.bytes.saturating_sub(size(self.get(&path)));
        self.bytes = others.saturating_add(size(mark.as_ref()));
        match mark {
            Some(mark) => self.all.insert(path, mark),
            None => self.all.remove(&path),
        };
    }

    fn write_anew(&mut self) -> io::Result<()> {
        let lines = self.iter().map(|(path, it)| line(path, Some(it.clone())));
        let text = lines.collect::<io::Result<Vec<_>>>()?.concat();
        stockade_sys::files::replace(&self.file, &text)?;
        self.log = Some(File::options().append(true).open(&self.file)?);
        self.lines = self.all.len();
        Ok(())
    }
}

fn line(path: &Path, mark: Option<Mark>) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(&Line(path.into(), mark))?;
    line.push(b'\n');
    Ok(line)
}
