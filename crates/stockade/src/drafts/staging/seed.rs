//! Copies entries into an upper directory before the run, in overlayfs's stead.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs;

use super::unmapped::{MOST_FOUND, is_unmapped};
use crate::base::files::{CLOCK_LAG, Kind, Node, copy_bytes, now, permissions, set_modified};
use crate::drafts::layer::Layer;

const MOST_BYTES: u64 = 256 << 20;

/// Copies what it can. Returns the copies as it left them, and whether its limits let it finish.
pub fn seed(layer: &Layer, paths: &[PathBuf]) -> (HashMap<PathBuf, Node>, bool) {
    let mut seeder = Seeder {
        layer,
        made: Vec::new(),
    };
    let (mut bytes_left, mut is_whole) = (MOST_BYTES, paths.len() < MOST_FOUND);
    for path in paths.iter().filter(|path| !layer.is_hidden(path)) {
        let Ok(Some(real)) = layer.real.node(path) else {
            continue;
        };
        if real.size > bytes_left && !real.is_directory() {
            is_whole = false;
        } else if (real.is_directory() || is_unmapped(real)) && seeder.place(path, real).is_ok() {
            bytes_left = bytes_left.saturating_sub(real.size);
        }
    }
    let mut seeded = HashMap::new();
    for (path, real) in seeder.made.into_iter().rev() {
        if real.is_directory() {
            let directory = layer.upper.directory(&path);
            let _ = directory.and_then(|it| set_modified(&*it, real.modified));
            let _ = layer.upper.set_mode(&path, real.kind, real.mode);
        }
        // A write within the same tick of the file clock could leave a copy's times as they were.
        let is_telling = real.is_directory() || real.modified < now() - CLOCK_LAG;
        if let (Ok(Some(copy)), true) = (layer.upper.node(&path), is_telling) {
            seeded.insert(path, copy);
        }
    }
    (seeded, is_whole)
}

struct Seeder<'a> {
    layer: &'a Layer,
    made: Vec<(PathBuf, Node)>,
}

impl Seeder<'_> {
    /// Fails if a named draft has already deleted or replaced the path or a directory above it.
    fn place(&mut self, path: &Path, real: Node) -> io::Result<()> {
        let above = Vec::from_iter(path.ancestors().skip(1));
        for directory in above.into_iter().rev().skip(1) {
            if self.layer.upper.node(directory)?.is_none() {
                let real = self.layer.real.node(directory)?;
                self.copy(directory, real.ok_or(io::ErrorKind::NotFound)?)?;
            } else if self.layer.is_opaque(directory)? {
                return Err(io::ErrorKind::AlreadyExists.into());
            }
        }
        self.copy(path, real)
    }

    fn copy(&mut self, path: &Path, real: Node) -> io::Result<()> {
        let (parent, name) = self.layer.upper.locate(path)?;
        match real.kind {
            Kind::Directory => parent.make_directory(name)?,
            Kind::Symlink => parent.make_link(name, self.layer.real.link_target(path)?.as_ref())?,
            Kind::File => {
                let original = self.layer.real.file(path)?;
                let copy = parent.create(name)?;
                let filled =
                    copy_bytes(&original, &copy, real.size, &mut || Ok(())).and_then(|()| {
                        fs::fchmod(&copy, permissions(real.mode))?;
                        set_modified(&copy, real.modified)
                    });
                filled.inspect_err(|_| _ = self.layer.upper.remove(path, Kind::File))?;
            }
            Kind::Fifo | Kind::Special => return Ok(()),
        }
        self.made.push((path.to_owned(), real));
        Ok(())
    }
}
