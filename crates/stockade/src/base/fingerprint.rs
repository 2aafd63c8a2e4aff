//! Hashes that are stored, and so must be the same in every version.

use std::fmt;
use std::path::Path;

/// A 128-bit FNV-1a hash, which unlike the standard library's never changes.
pub struct Fingerprint(u128);

impl Default for Fingerprint {
    fn default() -> Self {
        Fingerprint(0x6c62272e07bb014262b821756295c58d)
    }
}

impl Fingerprint {
    pub fn add(&mut self, bytes: &[u8]) {
        const PRIME: u128 = 0x0000000001000000000000000000013b;
        for byte in bytes {
            self.0 = (self.0 ^ u128::from(*byte)).wrapping_mul(PRIME);
        }
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

/// A file name that stands for a path.
pub fn key_of(path: &Path) -> String {
    let mut fingerprint = Fingerprint::default();
    fingerprint.add(path.as_os_str().as_encoded_bytes());
    fingerprint.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_part_of_the_stored_format() {
        assert_eq!(key_of(Path::new("a")), "d228cb696f1a8caf78912b704e4a8964");
    }
}
