//! CPython 3.14 for WASI, as `build.rs` found it.

use std::io::Read;
use std::path::Path;

use ruzstd::decoding::StreamingDecoder;
use wasmtime::Result;

macro_rules! compressed {
    ($name:literal) => {
        include_bytes!(concat!(env!("CPYTHON_DIR"), "/", $name, ".zst"))
    };
}

/// Each after those that it needs.
static LIBRARIES: [&[u8]; 5] = [
    compressed!("libc.so"),
    compressed!("libwasi-emulated-getpid.so"),
    compressed!("libwasi-emulated-process-clocks.so"),
    compressed!("libwasi-emulated-signal.so"),
    compressed!("libpython3.14.so"),
];

static STANDARD_LIBRARY: &[u8] = compressed!("python-lib.tar");

/// The shared libraries of the interpreter, in the order in which they are initialised.
pub fn libraries() -> Result<Vec<Vec<u8>>> {
    LIBRARIES.into_iter().map(decompress).collect()
}

pub fn unpack_standard_library(directory: &Path) -> Result<()> {
    let archive = decompress(STANDARD_LIBRARY)?;
    Ok(tar::Archive::new(archive.as_slice()).unpack(directory)?)
}

fn decompress(compressed: &[u8]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    StreamingDecoder::new(compressed)?.read_to_end(&mut bytes)?;
    Ok(bytes)
}
