//! Undoes a directory's move that a kill cut short.
//!
//! Init moves a directory of the real tree entry by entry before a command renames it, and leaves
//! notes meanwhile: see `init/relocate.rs`. The command's own call had yet to begin, so everything
//! goes back. Each step here is one rename, and the notes go last, so this too can be cut short.
//!
//! A command can forge the notes. They lead only to a neighbour's name, no link is followed, and
//! nothing is put over an entry that the command could see.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{RenameFlags, XattrFlags, fsetxattr, renameat_with};

use super::{LONGEST_PATH, Layer, LayerEntry};
use crate::base::files::{Kind, Node};

const PREFIX: &str = ".stockade-rename-";
const NAME_NOTE: &str = "name";

/// Init goes no deeper.
const DEEPEST: u32 = 256;

impl Layer {
    /// `entries` are from a scan, which has opened every directory up. Returns whether they are
    /// now out of date.
    pub(super) fn undo_renames(&mut self, entries: &[LayerEntry]) -> io::Result<bool> {
        let mut found = false;
        for aside in entries.iter().rev().filter_map(aside_of) {
            let note = aside.with_extension(NAME_NOTE);
            let name = self.read_note(&note)?;
            let Some(name) = name.filter(|name| name.file_name() == Some(name.as_os_str())) else {
                continue;
            };
            if name.to_string_lossy().starts_with(PREFIX) {
                continue;
            }
            self.put_back(&aside, &aside, &aside.with_file_name(name), 0)?;
            let mode_notes = (0..=DEEPEST).map(|depth| aside.with_extension(depth.to_string()));
            for note in mode_notes.chain([note]) {
                if self.read_note(&note)?.is_some() {
                    self.upper.remove(&note, Kind::Symlink)?;
                }
            }
            found = true;
        }
        Ok(found)
    }

    fn read_note(&self, note: &Path) -> io::Result<Option<PathBuf>> {
        const LONGEST_NAME: u64 = 255;
        let is_note = |node: &Node| node.kind == Kind::Symlink && node.size <= LONGEST_NAME;
        let link = self.upper.node(note)?.filter(is_note);
        link.map(|_| Ok(self.upper.link_target(note)?.into()))
            .transpose()
    }

    fn put_back(&mut self, aside: &Path, from: &Path, to: &Path, depth: u32) -> io::Result<()> {
        self.interruption.check()?;
        let Some(moved) = self.upper.node(from)? else {
            return Ok(());
        };
        match self.upper.node(to)?.map(|present| present.kind) {
            _ if moved.kind == Kind::Special => self.upper.remove(from, Kind::Special),
            // The real directory still shows, and init had only made an empty one to take its place.
            None if !matches!(self.real.node(to), Ok(None)) && !self.shadows(to)? => {
                self.remove_if_empty(from);
                Ok(())
            }
            Some(Kind::Special) if moved.is_directory() => {
                // It lacks what the command had deleted earlier, which must not show through.
                let directory = self.upper.directory(from)?;
                fsetxattr(directory, "user.overlay.opaque", b"y", XattrFlags::empty())?;
                self.rename(from, to, RenameFlags::EXCHANGE)?;
                self.upper.remove(from, Kind::Special)
            }
            None | Some(Kind::Special) => self.rename(from, to, RenameFlags::empty()),
            Some(Kind::Directory) if moved.is_directory() => self.merge(aside, from, to, depth),
            Some(_) => Ok(()),
        }
    }

    /// For a directory that was half moved.
    fn merge(&mut self, aside: &Path, from: &Path, to: &Path, depth: u32) -> io::Result<()> {
        let is_too_long = |path: &Path| path.as_os_str().len() > LONGEST_PATH;
        if depth > DEEPEST || is_too_long(from) || is_too_long(to) || self.is_hidden(to) {
            return Ok(());
        }
        for name in self.upper.names(from)? {
            self.put_back(aside, &from.join(&name), &to.join(&name), depth + 1)?;
        }
        let digit = self.read_note(&aside.with_extension(depth.to_string()))?;
        let digit = digit.and_then(|digit| digit.to_str()?.parse::<u32>().ok());
        if let (Some(digit @ 0..7), Some(widened)) = (digit, self.upper.node(to)?) {
            let mode = widened.mode & !0o700 | digit << 6;
            self.ledger.modes.insert(to.into(), mode);
        }
        self.remove_if_empty(from);
        Ok(())
    }

    fn remove_if_empty(&mut self, directory: &Path) {
        if self.upper.remove(directory, Kind::Directory).is_ok() {
            self.ledger.modes.remove(directory);
        }
    }

    /// The true modes of what is moved go with it.
    fn rename(&mut self, from: &Path, to: &Path, flags: RenameFlags) -> io::Result<()> {
        let ((old, name), (new, new_name)) = (self.upper.locate(from)?, self.upper.locate(to)?);
        renameat_with(old, name, new, new_name, flags)?;
        let modes = &mut self.ledger.modes;
        let beneath = modes.range(from.to_owned()..).map_while(|(path, mode)| {
            let rest = path.strip_prefix(from).ok()?;
            Some((path.clone(), to.iter().chain(rest).collect(), *mode))
        });
        for (old, new, mode) in beneath.collect::<Vec<(_, PathBuf, _)>>() {
            modes.remove(&old);
            modes.insert(new, mode);
        }
        Ok(())
    }
}

/// Where the moved entries are, if this is the note of their directory's name.
fn aside_of(entry: &LayerEntry) -> Option<PathBuf> {
    let number = entry.path.file_stem()?.to_str()?.strip_prefix(PREFIX)?;
    let is_note = number.parse::<u32>().is_ok()
        && entry.path.extension() == Some(OsStr::new(NAME_NOTE))
        && entry.old.is_none();
    is_note.then(|| entry.path.with_extension(""))
}
