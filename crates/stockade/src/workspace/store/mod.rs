//! The state directory. `docs/drafts.md` describes its format.

mod draft;
mod runs;
mod shelf;
pub mod stored_path;

use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub use draft::{FORMAT, Record, StoredDraft};
pub use runs::{RunDirectory, sweep};
pub use shelf::{Shelf, UNNAMED_DRAFTS_KEPT};

/// Forty random bits, in letters and digits that are hard to misread.
pub fn new_id() -> String {
    const SYMBOLS: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
    let bits = RandomState::new().hash_one((std::process::id(), super::files::now()));
    let symbol = |place| char::from(SYMBOLS[(bits >> (5 * place)) as usize % 32]);
    (0..8).map(symbol).collect()
}

/// A directory name that stands for a path: its 128-bit FNV-1a hash, which never changes.
pub fn key_of(path: &Path) -> String {
    const OFFSET: u128 = 0x6c62272e07bb014262b821756295c58d;
    const PRIME: u128 = 0x0000000001000000000000000000013b;
    let step = |hash: u128, byte: &u8| (hash ^ u128::from(*byte)).wrapping_mul(PRIME);
    format!(
        "{:032x}",
        path.as_os_str().as_bytes().iter().fold(OFFSET, step)
    )
}

/// The directory, within a draft or a run, of a root whose changes count.
pub fn tree_directory(root: &Path) -> String {
    format!("tree-{}", key_of(root))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_part_of_the_stored_format() {
        assert_eq!(key_of(Path::new("a")), "d228cb696f1a8caf78912b704e4a8964");
    }
}
