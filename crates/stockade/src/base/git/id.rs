//! The ids of git's objects.

use std::fmt;

use sha2::{Digest, Sha256};

pub const ID_LENGTHS: [usize; 2] = [20, 32];

/// An object's SHA-1 or SHA-256. It displays in hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub Vec<u8>);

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
