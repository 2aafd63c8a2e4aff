//! A trust store in the JKS format, which every Java reads.

use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};

const MAGIC_AND_VERSION: [u8; 8] = [0xfe, 0xed, 0xfe, 0xed, 0, 0, 0, 2];
const TRUSTED_CERTIFICATE: u32 = 2;
/// That of every JDK's own store. It guards nothing.
const PASSWORD: &str = "changeit";
const SALT: &[u8] = b"Mighty Aphrodite";

pub(super) fn store(certificates: &[&[u8]]) -> Vec<u8> {
    let text = |it: &str| [&(it.len() as u16).to_be_bytes()[..], it.as_bytes()].concat();
    let mut bytes = Vec::from(MAGIC_AND_VERSION);
    bytes.extend((certificates.len() as u32).to_be_bytes());
    for (index, certificate) in certificates.iter().enumerate() {
        bytes.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        bytes.extend(text(&format!("authority-{index}")));
        // When it was added.
        bytes.extend(0u64.to_be_bytes());
        bytes.extend(text("X.509"));
        bytes.extend((certificate.len() as u32).to_be_bytes());
        bytes.extend(*certificate);
    }
    let password = Vec::from_iter(PASSWORD.encode_utf16().flat_map(u16::to_be_bytes));
    let mut digest = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    [&password, SALT, &bytes]
        .into_iter()
        .for_each(|it| digest.update(it));
    bytes.extend(digest.finish().as_ref());
    bytes
}
