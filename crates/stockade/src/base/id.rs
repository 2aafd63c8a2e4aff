//! Names for runs, drafts and unfinished files.

use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

/// Forty random bits, in letters and digits that are hard to misread.
pub fn new_id() -> String {
    const SYMBOLS: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
    let bits = RandomState::new().hash_one((std::process::id(), SystemTime::now()));
    let symbol = |place| char::from(SYMBOLS[(bits >> (5 * place)) as usize % 32]);
    (0..8).map(symbol).collect()
}
