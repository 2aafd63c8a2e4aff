//! A git directory's objects, loose and packed.

use std::fmt;
use std::path::{Path, PathBuf};

use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;
use sha2::{Digest, Sha256};

use super::Side;
use super::pack::Pack;

/// Only commits, tags and trees are read, and none that is honest comes near this.
pub const LARGEST: u64 = 16 << 20;

pub const ID_LENGTHS: [usize; 2] = [20, 32];

/// An object's SHA-1 or SHA-256. It displays in hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub(super) Vec<u8>);

impl Id {
    pub fn parse(hex: &[u8]) -> Option<Id> {
        let digit = |byte: u8| Some(char::from(byte).to_digit(16)? as u8);
        let byte = |pair: &[u8]| Some(digit(pair[0])? << 4 | digit(*pair.get(1)?)?);
        let fits = ID_LENGTHS.contains(&(hex.len() / 2));
        fits.then(|| hex.chunks(2).map(byte).collect::<Option<_>>().map(Id))?
    }

    /// The id, of this many bytes, that an object has.
    pub fn of(kind: &str, body: &[u8], length: usize) -> Id {
        Id(digest(
            &[format!("{kind} {}\0", body.len()).as_bytes(), body],
            length,
        ))
    }

    pub fn from_bytes(bytes: &[u8]) -> Id {
        Id(bytes.into())
    }

    pub fn is_blob(&self, contents: &[u8]) -> bool {
        *self == Id::of("blob", contents, self.0.len())
    }
}

/// The hash of this many bytes, over pieces in order.
pub fn digest(pieces: &[&[u8]], length: usize) -> Vec<u8> {
    if length == sha1_smol::DIGEST_LENGTH {
        let mut hash = sha1_smol::Sha1::new();
        pieces.iter().for_each(|piece| hash.update(piece));
        return hash.digest().bytes().into();
    }
    let hash = pieces.iter().fold(Sha256::new(), Sha256::chain_update);
    hash.finalize().to_vec()
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hex: String = self.0.iter().map(|byte| format!("{byte:02x}")).collect();
        f.pad(&hex)
    }
}

/// In the order of their numbers in a pack, from 1.
pub const KINDS: [&str; 4] = ["commit", "tree", "blob", "tag"];

pub struct Object {
    pub kind: &'static str,
    pub body: Vec<u8>,
}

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

pub(super) fn inflate(side: &Side, stored: &[u8], most: u64) -> Option<Vec<u8>> {
    let inflated = decompress_to_vec_zlib_with_limit(stored, most as usize + 1);
    let made = (inflated.as_ref()).map_or_else(|error| error.output.len(), Vec::len);
    side.spend(made as u64)?;
    inflated.ok()
}
