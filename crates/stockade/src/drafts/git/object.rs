//! One object, as it is stored loose or in a pack.

use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;

use super::Side;

/// Only commits, tags and trees are read, and none that is honest comes near this.
pub const LARGEST: u64 = 16 << 20;

/// In the order of their numbers in a pack, from 1.
pub const KINDS: [&str; 4] = ["commit", "tree", "blob", "tag"];

pub struct Object {
    pub kind: &'static str,
    pub body: Vec<u8>,
}

pub(super) fn inflate(side: &Side, stored: &[u8], most: u64) -> Option<Vec<u8>> {
    let inflated = decompress_to_vec_zlib_with_limit(stored, most as usize + 1);
    let made = (inflated.as_ref()).map_or_else(|error| error.output.len(), Vec::len);
    side.spend(made as u64)?;
    inflated.ok()
}
