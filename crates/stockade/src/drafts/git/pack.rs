//! One pack and its version 2 index, as gitformat-pack(5) describes them.

use std::cmp::Ordering;
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::Side;
use super::object::{KINDS, LARGEST, Object, inflate};
use crate::base::files::read_at_most;
use crate::drafts::git_index::variable_number;

const INDEX_HEADER: &[u8] = b"\xfftOc\0\0\0\x02";
const FAN_OUT: u64 = INDEX_HEADER.len() as u64;
const IDS: u64 = FAN_OUT + 256 * 4;
const IS_LARGE_OFFSET: u64 = 1 << 31;

const DELTA_BY_OFFSET: u8 = 6;
const DELTA_BY_ID: u8 = 7;

/// Git's own limit.
const LONGEST_CHAIN: usize = 4095;

/// Enough for an entry's type, size and base.
const LONGEST_HEADER: u64 = 64;

pub struct Pack<'a> {
    side: &'a Side<'a>,
    index: File,
    path: PathBuf,
    id_length: u64,
}

impl<'a> Pack<'a> {
    pub fn open(side: &'a Side, index: &Path, id_length: usize) -> Option<Self> {
        let pack = Pack {
            side,
            index: side.file(index)?,
            path: index.with_extension("pack"),
            id_length: id_length as u64,
        };
        (pack.read(&pack.index, 0, FAN_OUT)? == INDEX_HEADER).then_some(pack)
    }

    pub fn offset_of(&self, id: &[u8]) -> Option<u64> {
        let up_to = |first: u8| self.number(FAN_OUT + 4 * u64::from(first), 4);
        let first = *id.first()?;
        let (mut low, mut high) = (first.checked_sub(1).map_or(Some(0), up_to)?, up_to(first)?);
        let position = loop {
            let middle = (low < high).then_some(low.midpoint(high))?;
            let found = self.read(&self.index, IDS + middle * self.id_length, self.id_length)?;
            match found[..].cmp(id) {
                Ordering::Less => low = middle + 1,
                Ordering::Greater => high = middle,
                Ordering::Equal => break middle,
            }
        };
        // After the ids come their checksums, their offsets, and the offsets that need 64 bits.
        let count = up_to(u8::MAX)?;
        let offsets = IDS + count * (self.id_length + 4);
        match self.number(offsets + 4 * position, 4)? {
            small if small < IS_LARGE_OFFSET => Some(small),
            large => self.number(offsets + 4 * count + 8 * (large - IS_LARGE_OFFSET), 8),
        }
    }

    pub fn object_at(&self, mut offset: u64) -> Option<Object> {
        let file = self.side.file(&self.path)?;
        // Each delta's place and size, so that no more than one is in memory at a time.
        let mut deltas = Vec::new();
        let (kind, mut body) = loop {
            let header = self.read(&file, offset, LONGEST_HEADER)?;
            let mut rest = &header[..];
            let first = *rest.split_off_first()?;
            let high = if first < 0x80 { 0 } else { size(&mut rest)? };
            let (kind, size) = (first >> 4 & 7, high << 4 | u64::from(first & 0xf));
            let base = match kind {
                DELTA_BY_OFFSET => Some(offset.checked_sub(variable_number(&mut rest)? as u64)?),
                DELTA_BY_ID => Some(self.offset_of(rest.split_off(..self.id_length as usize)?)?),
                _ => None,
            };
            let start = offset.checked_add((header.len() - rest.len()) as u64)?;
            let Some(base) = base else {
                let kind = *KINDS.get(usize::from(kind).checked_sub(1)?)?;
                break (kind, self.contents(&file, start, size)?);
            };
            offset = (deltas.len() < LONGEST_CHAIN).then_some(base)?;
            deltas.push((start, size));
        };
        for (start, size) in deltas.into_iter().rev() {
            body = patched(&body, &self.contents(&file, start, size)?)?;
            self.side.spend(body.len() as u64)?;
        }
        Some(Object { kind, body })
    }

    /// The stored length is not recorded, but deflating adds little at worst.
    fn contents(&self, file: &File, start: u64, size: u64) -> Option<Vec<u8>> {
        let most_stored = (size <= LARGEST).then(|| size + size / 4 + 256)?;
        inflate(self.side, &self.read(file, start, most_stored)?, size)
    }

    fn number(&self, at: u64, length: u64) -> Option<u64> {
        let bytes = self.read(&self.index, at, length)?;
        let append = |number, byte: &u8| number << 8 | u64::from(*byte);
        (bytes.len() as u64 == length).then(|| bytes.iter().fold(0, append))
    }

    fn read(&self, mut file: &File, at: u64, most: u64) -> Option<Vec<u8>> {
        self.side.spend(most)?;
        file.seek(SeekFrom::Start(at)).ok()?;
        read_at_most(file, most).ok()
    }
}

/// Seven bits a byte, lowest first. Nothing that is read here needs more than four bytes.
fn size(rest: &mut &[u8]) -> Option<u64> {
    let length = rest.iter().take(4).position(|byte| *byte < 0x80)?;
    let bytes = rest.split_off(..=length)?.iter().rev();
    Some(bytes.fold(0, |size, byte| size << 7 | u64::from(byte & 0x7f)))
}

/// A delta is two sizes, and then instructions to copy from the base or to insert.
fn patched(base: &[u8], mut delta: &[u8]) -> Option<Vec<u8>> {
    size(&mut delta).filter(|size| *size == base.len() as u64)?;
    let length = size(&mut delta).filter(|size| *size <= LARGEST)? as usize;
    let mut result = Vec::new();
    while let Some(&instruction) = delta.split_off_first() {
        let piece = if instruction < 0x80 {
            delta.split_off(..usize::from(instruction))?
        } else {
            // Its bits say which bytes of a four-byte offset and a three-byte length follow.
            let mut fields = [0; 8];
            for bit in (0..7).filter(|bit| instruction >> bit & 1 == 1) {
                fields[bit] = *delta.split_off_first()?;
            }
            let fields = u64::from_le_bytes(fields);
            let copied = match fields >> 32 {
                0 => 0x10000,
                copied => copied as usize,
            };
            base.get(fields as u32 as usize..)?.get(..copied)?
        };
        result.extend_from_slice((result.len() + piece.len() <= length).then_some(piece)?);
    }
    (result.len() == length).then_some(result)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_delta_copies_and_inserts_within_its_sizes() {
        let delta = b"\x05\x05\x91\x01\x03\x02!!";
        assert_eq!(patched(b"hello", delta).unwrap(), b"ell!!");
        assert_eq!(patched(b"hell", delta), None);
        assert_eq!(patched(b"hello", b"\x05\x05\x91\x04\x05"), None);
        assert_eq!(patched(b"hello", b"\x05\xff\xff\xff\x7f\x90\x05"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]
        #[test]
        fn any_delta_gives_its_stated_size_or_nothing(size in 0..8_u8, rest: Vec<u8>) {
            let result = patched(b"hello", &[&[5, size], &rest[..]].concat());
            prop_assert!(result.is_none_or(|result| result.len() == usize::from(size)));
        }
    }
}
