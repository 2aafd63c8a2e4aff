//! A git directory's objects, loose and packed.

use std::path::{Path, PathBuf};

use super::Side;
use super::object::{KINDS, LARGEST, Object, inflate};
use super::pack::Pack;
use crate::base::git::Id;

#[derive(PartialEq)]
pub struct TreeEntry {
    pub name: Vec<u8>,
    pub mode: u32,
    pub id: Id,
}

pub struct Objects<'a> {
    side: &'a Side<'a>,
    directory: PathBuf,
    /// Each pack's index.
    packs: Vec<PathBuf>,
}

impl<'a> Objects<'a> {
    pub fn of(side: &'a Side, git_directory: &Path) -> Self {
        let directory = git_directory.join("objects");
        let packs = directory.join("pack");
        let files = side.names(&packs).into_iter().map(|name| packs.join(name));
        let packs = files.filter(|file| file.extension().is_some_and(|it| it == "idx"));
        Objects {
            side,
            packs: packs.collect(),
            directory,
        }
    }

    pub fn has(&self, id: &Id) -> bool {
        self.side.node(&self.loose_path(id)).is_some() || self.find_packed(id).is_some()
    }

    /// Checks the hash, so that a draft cannot pass one object off as another.
    pub(super) fn read(&self, id: &Id) -> Option<Object> {
        let object = match self.find_packed(id) {
            Some((pack, offset)) => pack.object_at(offset)?,
            None => self.read_loose(id)?,
        };
        (Id::of(object.kind, &object.body, id.0.len()) == *id).then_some(object)
    }

    /// Whether a tree has anything at a path, which is spelt with slashes. None if it is unreadable.
    pub fn tree_holds(&self, tree: &Id, path: &[u8]) -> Option<bool> {
        let mut id = tree.clone();
        for name in path.split(|byte| *byte == b'/') {
            match self.tree(&id)?.into_iter().find(|entry| entry.name == name) {
                Some(entry) => id = entry.id,
                None => return Some(false),
            }
        }
        Some(true)
    }

    pub(super) fn tree(&self, id: &Id) -> Option<Vec<TreeEntry>> {
        let tree = self.read(id).filter(|object| object.kind == "tree")?;
        // Each entry is `MODE NAME`, a zero and an id.
        let (mut rest, mut entries) = (&tree.body[..], Vec::new());
        while !rest.is_empty() {
            let label = rest.split_off(..rest.iter().position(|byte| *byte == 0)?)?;
            let mut words = label.splitn(2, |byte| *byte == b' ');
            entries.push(TreeEntry {
                mode: u32::from_str_radix(str::from_utf8(words.next()?).ok()?, 8).ok()?,
                name: words.next()?.into(),
                id: Id::from_bytes(&rest.split_off(..=id.0.len())?[1..]),
            });
        }
        Some(entries)
    }

    pub(super) fn spend(&self, bytes: usize) -> Option<()> {
        self.side.spend(bytes as u64)
    }

    fn loose_path(&self, id: &Id) -> PathBuf {
        let hex = id.to_string();
        self.directory.join(&hex[..2]).join(&hex[2..])
    }

    fn read_loose(&self, id: &Id) -> Option<Object> {
        let stored = self.side.read(&self.loose_path(id), LARGEST)?;
        let mut header = inflate(self.side, &stored, LARGEST)?;
        let body = header.split_off(header.iter().position(|byte| *byte == 0)? + 1);
        let is_named = |kind: &&str| header.starts_with(kind.as_bytes());
        let kind = KINDS.into_iter().find(is_named)?;
        Some(Object { kind, body })
    }

    fn find_packed(&self, id: &Id) -> Option<(Pack<'a>, u64)> {
        self.packs.iter().find_map(|index| {
            let pack = Pack::open(self.side, index, id.0.len())?;
            let offset = pack.offset_of(&id.0)?;
            Some((pack, offset))
        })
    }
}
