//! Whether a copy says anything that the real entry does not.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use super::{Layer, LayerEntry};
use crate::base::files::{Kind, Node, Tree, next_data, unless_shortage};
use crate::drafts::git_index::Index;

const CHUNK: u64 = 128 << 10;

impl Layer {
    /// Compares type, mode and contents. What cannot be read counts as different.
    pub fn is_identical(&self, path: &Path, old: Node, new: Node) -> bool {
        self.are_identical(path, old, new).unwrap_or(false)
    }

    pub(super) fn are_identical(&self, path: &Path, old: Node, new: Node) -> io::Result<bool> {
        // Gaining a setuid bit is no change, since it would not be carried over. Losing one is.
        let same_mode = old.safe_mode() == new.safe_mode() && old.mode & !new.mode == 0;
        let same_contents = match new.kind {
            _ if old.kind != new.kind => Ok(false),
            Kind::Symlink => self.same_target(path),
            Kind::File if same_mode && old.size == new.size => self.same_bytes(path, new.size),
            Kind::File => Ok(false),
            _ => Ok(same_mode),
        };
        same_contents.or_else(|error| unless_shortage(error).map(|()| false))
    }

    /// The same for an entry with both sides, where two indexes need only stage the same.
    #[cfg(target_os = "linux")]
    pub fn agrees(&self, entry: &LayerEntry) -> io::Result<bool> {
        let staged = self.staged_in(&self.real, entry);
        if staged.is_some() && staged == self.staged_in(&self.upper, entry) {
            return Ok(true);
        }
        let both = entry.old.zip(entry.new);
        both.map_or(Ok(false), |(old, new)| {
            self.are_identical(&entry.path, old, new)
        })
    }

    /// A fingerprint of what an entry stages, on one side, if it is a git directory's index.
    pub fn staged_in(&self, side: &Tree, entry: &LayerEntry) -> Option<Box<str>> {
        // One that has grown this much stages more, and may be too large to read.
        let is_comparable = entry.new?.size / 2 < entry.old?.size + (64 << 10);
        let is_index = is_comparable
            && entry.path.ends_with("index")
            && self.real.has(&entry.path.with_file_name("HEAD"));
        let index = is_index.then(|| Index::read(side, &entry.path))??;
        Some(index.fingerprint().into())
    }

    /// Whether the upper file at `path` starts with all of the real file at `place`.
    pub fn starts_with_real(&self, path: &Path, place: &Path) -> io::Result<bool> {
        let files = [self.real.file(place)?, self.upper.file(path)?];
        let size = files[0].metadata()?.len();
        self.same_start(files, size)
    }

    fn same_target(&self, path: &Path) -> io::Result<bool> {
        Ok(self.real.link_target(path)? == self.upper.link_target(path)?)
    }

    fn same_bytes(&self, path: &Path, size: u64) -> io::Result<bool> {
        self.same_start([self.real.file(path)?, self.upper.file(path)?], size)
    }

    /// Reads only where one of the two has data, so a hole in both costs nothing.
    fn same_start(&self, files: [File; 2], size: u64) -> io::Result<bool> {
        let mut chunks = [(); 2].map(|()| Vec::with_capacity(size.min(CHUNK) as usize));
        // Looking for a hole can cost as much as the file is long, so each answer is used up first.
        let (mut position, mut data) = (0, [0..CHUNK, 0..CHUNK]);
        while position < size {
            for (file, data) in files.iter().zip(&mut data) {
                if data.end <= position {
                    *data = next_data(file, position, size)?.unwrap_or(size..size);
                }
            }
            position = position.max(data[0].start.min(data[1].start));
            for (mut file, chunk) in files.iter().zip(&mut chunks) {
                chunk.clear();
                file.seek(SeekFrom::Start(position))?;
                file.take(CHUNK.min(size.saturating_sub(position)))
                    .read_to_end(chunk)?;
            }
            if chunks[0] != chunks[1] {
                return Ok(false);
            }
            position = position.saturating_add(CHUNK);
            self.interruption.check()?;
        }
        Ok(true)
    }
}
