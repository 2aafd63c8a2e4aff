//! A trust store in the JKS format, which every Java reads.

use std::io::{self, BufWriter, Write};

use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};

const MAGIC_AND_VERSION: [u8; 8] = [0xfe, 0xed, 0xfe, 0xed, 0, 0, 0, 2];
const TRUSTED_CERTIFICATE: u32 = 2;
/// That of every JDK's own store. It guards nothing.
const PASSWORD: &str = "changeit";
const SALT: &[u8] = b"Mighty Aphrodite";

pub(super) fn write(file: impl Write, certificates: &[Vec<u8>]) -> io::Result<()> {
    let (mut file, mut digest) = (
        BufWriter::with_capacity(32 << 10, file),
        Context::new(&SHA1_FOR_LEGACY_USE_ONLY),
    );
    digest.update(&Vec::from_iter(
        PASSWORD.encode_utf16().flat_map(u16::to_be_bytes),
    ));
    digest.update(SALT);
    let mut put = |parts: &[&[u8]]| {
        parts
            .iter()
            .inspect(|it| digest.update(it))
            .try_for_each(|it| file.write_all(it))
    };
    let text = |it: &str| [&(it.len() as u16).to_be_bytes()[..], it.as_bytes()].concat();
    let count = |it: usize| (it as u32).to_be_bytes();
    put(&[&MAGIC_AND_VERSION, &count(certificates.len())])?;
    for (index, certificate) in certificates.iter().enumerate() {
        let (alias, time_added) = (text(&format!("authority-{index}")), [0; 8]);
        put(&[&TRUSTED_CERTIFICATE.to_be_bytes(), &alias, &time_added])?;
        put(&[&text("X.509"), &count(certificate.len()), certificate])?;
    }
    file.write_all(digest.finish().as_ref())?;
    file.flush()
}
