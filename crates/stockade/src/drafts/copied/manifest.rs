//! What each entry of a copy is a copy of.
//!
//! A record says that the entry with one stamp equals the source with another. No program can set
//! a change time, so that stays true whatever happens to either side, and a manifest is never wrong
//! for being old.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use crate::base::files::{Directory, Kind, Nanos, Node, next_data};
use crate::base::os::from_bytes;

/// How far beneath its root an entry may be.
pub const MOST_LEVELS: usize = 128;

/// The digest of a file that was carried while it had a writer, and so never passes for intact.
pub const UNSETTLED: u64 = u64::MAX;

const HEADER: &[u8] = b"stockade copy 1\n";
const KINDS: [Kind; 5] = [
    Kind::File,
    Kind::Directory,
    Kind::Symlink,
    Kind::Fifo,
    Kind::Special,
];
const ORIGINS: [Origin; 4] = [Origin::Real, Origin::Draft, Origin::StandIn, Origin::Root];

pub type Records = BTreeMap<OsString, Record>;

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub origin: Origin,
    pub source: Stamp,
    /// Whether the same source stamp is sure to mean the same copy next time.
    pub is_lasting: bool,
    pub copy: Stamp,
    pub digest: u64,
    pub children: Records,
}

impl Record {
    /// For an entry of the copy that is its own source.
    pub fn of_draft(found: Node, digest: u64) -> Record {
        Record {
            origin: Origin::Draft,
            source: found.into(),
            is_lasting: false,
            copy: found.into(),
            digest,
            children: Records::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    Real,
    Draft,
    /// It marks the place of something that is granted in another way.
    StandIn,
    /// It is the top of another copied tree.
    Root,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    pub kind: Kind,
    pub mode: u32,
    pub inode: u64,
    size: u64,
    modified: Nanos,
    pub changed: Nanos,
}

impl From<Node> for Stamp {
    fn from(node: Node) -> Stamp {
        Stamp {
            kind: node.kind,
            mode: node.mode,
            inode: node.inode,
            size: node.size,
            modified: node.modified,
            changed: node.changed,
        }
    }
}

/// How a file of the copy is known to be untouched.
#[derive(Clone, Copy, PartialEq)]
pub enum Check {
    Stamp,
    StampAndContents,
}

impl Check {
    pub fn for_files_in(directory: &Directory) -> Check {
        match directory.times_miss_writes() {
            true => Check::StampAndContents,
            false => Check::Stamp,
        }
    }

    /// Zero where the stamp is enough, and for what cannot be read without changing the stamp.
    pub fn digest(self, directory: &Directory, name: &OsStr, node: Node) -> u64 {
        let read = || -> io::Result<u64> {
            let (mut file, mut hasher) = (directory.file(name)?, DefaultHasher::new());
            let (mut chunk, mut position) = (Vec::new(), 0);
            while let Some(data) = next_data(&file, position, node.size)? {
                hasher.write_u64(file.seek(SeekFrom::Start(data.start))?);
                let mut stretch = (&file).take(data.end - data.start);
                while (&mut stretch).take(64 << 10).read_to_end(&mut chunk)? > 0 {
                    hasher.write(&chunk);
                    chunk.clear();
                }
                position = data.end;
            }
            Ok(hasher.finish())
        };
        let is_needed = self == Check::StampAndContents && node.kind == Kind::File;
        is_needed.then(read).and_then(Result::ok).unwrap_or(0)
    }

    pub fn is_intact(self, directory: &Directory, name: &OsStr, node: Node, was: &Record) -> bool {
        // On Windows, opening the copy to a sandbox gives every file a new change time.
        let changed = if cfg!(windows) {
            was.copy.changed
        } else {
            node.changed
        };
        was.copy == Node { changed, ..node }.into()
            && was.digest == self.digest(directory, name, node)
    }
}

/// None if it is missing or damaged, and then nothing in the copy is trusted.
pub fn read(path: &Path) -> Option<Record> {
    let bytes = fs::read(path).ok()?;
    let mut rest = bytes.strip_prefix(HEADER)?;
    take_record(&mut rest, 0).filter(|_| rest.is_empty())
}

pub fn write(path: &Path, record: &Record) -> io::Result<()> {
    let mut bytes = HEADER.to_vec();
    put_record(&mut bytes, record);
    // Writing over the old one would make the file system flush it.
    let _ = fs::remove_file(path);
    fs::write(path, bytes)
}

fn put_record(bytes: &mut Vec<u8>, record: &Record) {
    bytes.extend([code_of(&ORIGINS, record.origin), record.is_lasting.into()]);
    for stamp in [record.source, record.copy] {
        bytes.push(code_of(&KINDS, stamp.kind));
        bytes.extend(stamp.mode.to_le_bytes());
        bytes.extend(stamp.inode.to_le_bytes());
        bytes.extend(stamp.size.to_le_bytes());
        bytes.extend(stamp.modified.to_le_bytes());
        bytes.extend(stamp.changed.to_le_bytes());
    }
    bytes.extend(record.digest.to_le_bytes());
    bytes.extend((record.children.len() as u32).to_le_bytes());
    for (name, child) in &record.children {
        bytes.extend(name.as_encoded_bytes());
        bytes.push(0);
        put_record(bytes, child);
    }
}

fn code_of<T: PartialEq>(all: &[T], one: T) -> u8 {
    all.iter().take_while(|other| **other != one).count() as u8
}

fn take_record(rest: &mut &[u8], depth: usize) -> Option<Record> {
    let [origin, is_lasting] = take(rest).filter(|_| depth <= MOST_LEVELS)?;
    let (source, copy) = (take_stamp(rest)?, take_stamp(rest)?);
    let digest = u64::from_le_bytes(take(rest)?);
    let children = (0..u32::from_le_bytes(take(rest)?)).map(|_| {
        let length = rest.iter().position(|byte| *byte == 0)?;
        let name = from_bytes(&rest.split_off(..=length)?[..length]).into_owned();
        Some((name, take_record(rest, depth + 1)?))
    });
    Some(Record {
        origin: *ORIGINS.get(usize::from(origin))?,
        is_lasting: is_lasting == 1,
        children: children.collect::<Option<_>>()?,
        source,
        copy,
        digest,
    })
}

fn take_stamp(rest: &mut &[u8]) -> Option<Stamp> {
    Some(Stamp {
        kind: *KINDS.get(usize::from(u8::from_le_bytes(take(rest)?)))?,
        mode: u32::from_le_bytes(take(rest)?),
        inode: u64::from_le_bytes(take(rest)?),
        size: u64::from_le_bytes(take(rest)?),
        modified: Nanos::from_le_bytes(take(rest)?),
        changed: Nanos::from_le_bytes(take(rest)?),
    })
}

fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}
