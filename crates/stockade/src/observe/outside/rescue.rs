//! Keeps copies of the files that a command moved to where they would be lost.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use crate::base::files::{Directory, Node, now};
use crate::base::os::make_private_directories;
use crate::base::paths::{children, is_older_than};
use crate::base::places::Places;

/// For one run.
const MOST_BYTES: u64 = 1 << 30;
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

#[derive(Default)]
pub(super) struct Rescue {
    /// Made for the first file. Each lies beneath it at its whole path.
    top: Option<PathBuf>,
    bytes: u64,
    pub is_partial: bool,
}

impl Rescue {
    /// The command knew the file as `path`.
    pub fn save(&mut self, directory: &Directory, name: &OsStr, path: &Path, node: &Node) {
        self.bytes = self.bytes.saturating_add(node.size);
        self.is_partial |=
            self.bytes > MOST_BYTES || self.copy(directory, name, path, node).is_err();
    }

    fn copy(&mut self, from: &Directory, name: &OsStr, path: &Path, node: &Node) -> io::Result<()> {
        let top = match &self.top {
            Some(top) => top,
            None => self.top.insert(make_top()?),
        };
        let is_name = |part: &Component<'_>| matches!(part, Component::Normal(_));
        let place = top.join(PathBuf::from_iter(path.components().filter(is_name)));
        let parent = place.parent().unwrap_or(top);
        make_private_directories(parent)?;
        Directory::open(parent)?.copy_file(
            name,
            &from.file(name)?,
            node.safe_mode(),
            &mut || Ok(()),
        )
    }

    /// The end of the sentence that names what was discarded.
    pub fn clause(&self) -> String {
        let some = if self.is_partial { "some of " } else { "" };
        self.top.as_ref().map_or(String::new(), |top| {
            format!(
                "; {some}what was moved there stays for a week in {}",
                top.display()
            )
        })
    }
}

/// Makes this run's directory, and removes those that are too old.
fn make_top() -> io::Result<PathBuf> {
    let all = Places::locate()
        .map_err(io::Error::other)?
        .state
        .join("moved");
    for earlier in children(&all).filter(|it| is_older_than(it, KEPT_FOR)) {
        let _ = fs::remove_dir_all(earlier);
    }
    let top = all.join(format!("{:x}", now()));
    make_private_directories(&top).map(|()| top)
}
