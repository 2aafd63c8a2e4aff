//! Reads git's index, versions 2 to 4, which may be hostile. Git itself is never run on a draft.

use std::path::Path;

use crate::base::files::{Node, SECOND, Tree};
use crate::base::fingerprint::Fingerprint;
use crate::base::git::{ID_LENGTHS, digest};

pub const LARGEST: u64 = 128 << 20;
const LONGEST_PATH: usize = 4096;

/// Each entry begins with ten 32-bit fields from `stat`, of which only the mode is staged.
const STAT_FIELDS: usize = 40;
const MODE: std::ops::Range<usize> = 24..28;
const HAS_MORE_FLAGS: u16 = 0x4000;
const STAGE: u8 = 0x30;
const PATH_LENGTH: u16 = 0xfff;

#[derive(Default)]
pub struct Index {
    bytes: Vec<u8>,
    id_length: usize,
    entries_end: usize,
}

impl Index {
    /// None unless it is an index that lists every path itself, as a split index does not.
    pub fn read(tree: &Tree, path: &Path) -> Option<Index> {
        Index::parse(tree.read(path, LARGEST).ok()?)
    }

    pub fn parse(bytes: Vec<u8>) -> Option<Index> {
        let fit = |length| Some((length, walk(&bytes, length, &mut |_, _| {})?));
        let (id_length, entries_end) = ID_LENGTHS.into_iter().find_map(fit)?;
        Some(Index {
            bytes,
            id_length,
            entries_end,
        })
    }

    /// Whether git, with ids of this length, finds in [`Index::stripped`] just what is found here.
    pub fn is_unambiguous(&self, id_length: usize) -> bool {
        // Git looks for this extension from the end of the file, whatever comes before.
        let tail = &self.bytes[self.entries_end.saturating_sub(64)..self.entries_end];
        self.id_length == id_length && !tail.windows(7).any(|it| it == b"EOIE\0\0\0")
    }

    /// The file without its optional extensions. They are caches that git believes over the entries:
    /// of where its threads find more entries, of the trees to commit, and of what is unchanged.
    pub fn stripped(&self) -> Vec<u8> {
        let mut bytes = self.bytes[..self.entries_end].to_vec();
        let mut is_sparse = false;
        self.for_each_path(|path| is_sparse |= path.ends_with(b"/"));
        bytes.extend(is_sparse.then_some(b"sdir\0\0\0\0").into_iter().flatten());
        bytes.extend(digest(&[&bytes], self.id_length));
        bytes
    }

    pub fn for_each_path(&self, mut visit: impl FnMut(&[u8])) {
        self.for_each_entry(|path, _, _| visit(path));
    }

    /// Visits each path with its mode and its object's id.
    pub fn for_each_entry(&self, mut visit: impl FnMut(&[u8], &[u8], &[u8])) {
        walk(&self.bytes, self.id_length, &mut |path, fields| {
            visit(
                path,
                &fields[MODE],
                &fields[STAT_FIELDS..][..self.id_length],
            );
        });
    }

    /// The file again, with what `stat` says of each entry for which `verified` gives it. That is
    /// given an entry's path and id, and is not asked about a conflict.
    pub fn refreshed(&self, verified: impl Fn(&[u8], &[u8]) -> Option<Node>) -> Vec<u8> {
        let mut bytes = self.bytes[..self.bytes.len() - self.id_length].to_vec();
        walk(&self.bytes, self.id_length, &mut |path, fields| {
            let (id, flags) = fields[STAT_FIELDS..].split_at(self.id_length);
            let Some(node) = (flags[0] & STAGE == 0)
                .then(|| verified(path, id))
                .flatten()
            else {
                return;
            };
            let start = fields.as_ptr().addr() - self.bytes.as_ptr().addr();
            // Git keeps the low half of each. The fifth is the device, which it does not compare.
            for (place, value) in [
                (0, (node.changed / SECOND) as u32),
                (1, (node.changed % SECOND) as u32),
                (2, (node.modified / SECOND) as u32),
                (3, (node.modified % SECOND) as u32),
                (5, node.inode as u32),
                (7, node.owner),
                (8, node.group),
                (9, node.size as u32),
            ] {
                bytes[start + 4 * place..][..4].copy_from_slice(&value.to_be_bytes());
            }
        });
        bytes.extend(digest(&[&bytes], self.id_length));
        bytes
    }

    /// Stands for what is staged. It stays the same when git merely refreshes its cached times.
    pub fn fingerprint(&self) -> String {
        let mut fingerprint = Fingerprint::default();
        walk(&self.bytes, self.id_length, &mut |path, fields| {
            for part in [&fields[MODE], &fields[STAT_FIELDS..], path, &[0]] {
                fingerprint.add(part);
            }
        });
        fingerprint.to_string()
    }
}

/// Visits each entry's path and fixed fields, and says where they end. None if the file is split,
/// or not laid out as expected.
fn walk(bytes: &[u8], id_length: usize, visit: &mut dyn FnMut(&[u8], &[u8])) -> Option<usize> {
    let mut rest = bytes.strip_prefix(b"DIRC")?;
    let version = number(&mut rest).filter(|version| (2..=4).contains(version))?;
    let mut path = Vec::new();
    for _ in 0..number(&mut rest)? {
        let flags = u16::from_be_bytes(*rest.get(STAT_FIELDS + id_length..)?.first_chunk()?);
        let flags_length = if flags & HAS_MORE_FLAGS == 0 { 2 } else { 4 };
        let fields = rest.split_off(..STAT_FIELDS + id_length + flags_length)?;
        // Version 4 writes each path as a change to the one before, and pads nothing.
        let kept = match version {
            4 => path.len().checked_sub(variable_number(&mut rest)?)?,
            _ => 0,
        };
        let length = rest
            .iter()
            .take(LONGEST_PATH - kept)
            .position(|byte| *byte == 0)?;
        path.truncate(kept);
        path.extend_from_slice(rest.split_off(..length)?);
        // Git goes by this length, and must not find another path than the one found here.
        if usize::from(flags & PATH_LENGTH) != path.len().min(PATH_LENGTH.into()) {
            return None;
        }
        rest.split_off(
            ..if version == 4 {
                1
            } else {
                8 - (fields.len() + length) % 8
            },
        )?;
        visit(&path, fields);
    }
    let entries_end = bytes.len() - rest.len();
    while rest.len() != id_length {
        // One whose name is not in capitals changes what the entries mean.
        rest.split_off(..4)
            .filter(|name| name[0].is_ascii_uppercase() || name == b"sdir")?;
        let length = number(&mut rest)?;
        rest.split_off(..length as usize)?;
    }
    Some(entries_end)
}

fn number(rest: &mut &[u8]) -> Option<u32> {
    Some(u32::from_be_bytes(rest.split_off(..4)?.try_into().ok()?))
}

/// Seven bits a byte, highest first, as packs and reftables have them too.
pub fn variable_number(rest: &mut &[u8]) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *rest.split_off_first()?;
        value |= usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(0x80)?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::drafts::fixture::Fixture;

    fn index_of(fixture: &Fixture) -> Index {
        let tree = Tree::open(&fixture.workspace).unwrap();
        Index::read(&tree, Path::new(".git/index")).unwrap()
    }

    #[test]
    fn reads_every_version_and_both_hashes() {
        let long = format!("d/{}", "x".repeat(200));
        for (hash, version) in [("sha1", 2), ("sha1", 4), ("sha256", 3), ("sha256", 4)] {
            let fixture = Fixture::with(&format!(
                "git init -q --object-format={hash}; mkdir d; touch a {long} z; git add a d; git add {} z
                 git update-index --index-version {version}",
 if version == 2 { "" } else { "--intent-to-add" },
            ));
            let (index, mut paths) = (index_of(&fixture), Vec::new());
            index.for_each_path(|path| paths.push(String::from_utf8_lossy(path).into_owned()));
            assert_eq!(paths, ["a", &long, "z"]);
            for length in 0..index.bytes.len() {
                walk(&index.bytes[..length], index.id_length, &mut |_, _| {});
            }
        }
    }

    #[test]
    fn the_fingerprint_follows_what_is_staged_and_not_times() {
        let fixture = Fixture::with("git init -q; echo 1 > a; git add a");
        let before = index_of(&fixture);
        fixture.shell(&fixture.workspace, "touch -d 2001-01-01 a; git status");
        assert_ne!(index_of(&fixture).bytes, before.bytes);
        assert_eq!(index_of(&fixture).fingerprint(), before.fingerprint());
        fixture.shell(&fixture.workspace, "echo 2 > a; git add a");
        assert_ne!(index_of(&fixture).fingerprint(), before.fingerprint());
    }
}
