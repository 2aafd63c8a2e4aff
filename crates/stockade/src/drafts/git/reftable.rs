//! Refs in the reftable format: a stack of tables, in which later records replace earlier ones.

use std::path::Path;

use super::target::{LONGEST_LIST, Refs, text_of};
use super::{Side, Target};
use crate::base::git::Id;
use crate::base::os::from_bytes;
use crate::drafts::git_index::variable_number;

/// None if the repository keeps its refs in files.
pub fn read(side: &Side, directory: &Path) -> Option<Refs> {
    let list = side.read(&directory.join("tables.list"), LONGEST_LIST)?;
    let mut refs = Refs::new();
    let names = list.split(|byte| *byte == b'\n');
    for name in names.filter(|name| !name.is_empty()) {
        let table = side.read(&directory.join(from_bytes(name)), LONGEST_LIST);
        if (table.and_then(|table| add_table(side, &table, &mut refs))).is_none() {
            refs.insert("HEAD".into(), Target::Unreadable);
        }
    }
    Some(refs)
}

fn add_table(side: &Side, table: &[u8], refs: &mut Refs) -> Option<()> {
    let (mut at, id_length) = match table.strip_prefix(b"REFT")?.first()? {
        1 => (24, 20),
        2 if table.get(24..28)? == b"s256" => (28, 32),
        2 => (28, 20),
        _ => return None,
    };
    // The first block's length counts the file's header.
    let mut start = 0;
    while let Some(&[b'r', high, middle, low]) = table.get(at..at + 4) {
        let end = start + u32::from_be_bytes([0, high, middle, low]) as usize;
        // A block ends with a list of three-byte offsets, and their count.
        let (block, count) = table.get(at + 4..end)?.split_last_chunk()?;
        let offsets = 3 * usize::from(u16::from_be_bytes(*count));
        let records = &block[..block.len().checked_sub(offsets)?];
        add_records(side, records, id_length, refs)?;
        start = end + table[end..].iter().take_while(|byte| **byte == 0).count();
        at = start;
    }
    Some(())
}

fn add_records(side: &Side, mut rest: &[u8], id_length: usize, refs: &mut Refs) -> Option<()> {
    let mut name = Vec::new();
    while !rest.is_empty() {
        name.truncate(variable_number(&mut rest)?);
        let length_and_kind = variable_number(&mut rest)?;
        name.extend_from_slice(rest.split_off(..length_and_kind >> 3)?);
        side.spend(name.len() as u64)?;
        let _update = variable_number(&mut rest)?;
        match length_and_kind & 7 {
            0 => refs.remove(&text_of(&name)),
            // A tag's id is followed by that of its commit.
            count @ (1 | 2) => {
                let id = Id(rest.split_off(..count * id_length)?[..id_length].to_vec());
                refs.insert(text_of(&name), Target::Object(id))
            }
            3 => {
                let length = variable_number(&mut rest)?;
                let target = text_of(rest.split_off(..length)?);
                refs.insert(text_of(&name), Target::Symbolic(target))
            }
            _ => return None,
        };
    }
    Some(())
}
