//! Git's encoded form of a patch, which carries any bytes in plain letters.

use std::io::{self, Write};

use crate::base::git::Id;

const BASE_85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
const LINE_LENGTHS: &[u8; 52] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const COMPRESSION_LEVEL: u8 = 6;

/// Writes what follows a file's header. None stands for a side on which there is no file.
pub fn write(out: &mut dyn Write, old: Option<&[u8]>, new: Option<&[u8]>) -> io::Result<()> {
    writeln!(out, "index {}..{}", object_id(old), object_id(new))?;
    let new = new.unwrap_or_default();
    writeln!(out, "GIT binary patch\nliteral {}", new.len())?;
    for chunk in miniz_oxide::deflate::compress_to_vec_zlib(new, COMPRESSION_LEVEL)
        .chunks(LINE_LENGTHS.len())
    {
        let mut line = vec![LINE_LENGTHS[chunk.len() - 1]];
        for group in chunk.chunks(4) {
            let value = u32::from_be_bytes(std::array::from_fn(|place| {
                group.get(place).copied().unwrap_or(0)
            }));
            line.extend(
                (0..5)
                    .rev()
                    .map(|place| BASE_85[(value / 85_u32.pow(place) % 85) as usize]),
            );
        }
        line.push(b'\n');
        out.write_all(&line)?;
    }
    writeln!(out)
}

fn object_id(contents: Option<&[u8]>) -> String {
    let Some(contents) = contents else {
        return "0".repeat(40);
    };
    Id::of("blob", contents, sha1_smol::DIGEST_LENGTH).to_string()
}
