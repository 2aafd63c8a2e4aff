//! Paths and names, in the same way on every system.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::io;
use std::path::{Component, Path, PathBuf};

pub trait RealPath {
    /// `canonicalize`, but on Windows as people and programs spell a path, with no `\\?\`.
    fn real_path(&self) -> io::Result<PathBuf>;
}

impl RealPath for Path {
    fn real_path(&self) -> io::Result<PathBuf> {
        self.canonicalize().map(plain)
    }
}

/// An absolute path with links resolved in the part of it that exists.
pub fn real_path_of(path: &Path) -> PathBuf {
    let existing = |ancestor| {
        Some((
            Path::real_path(ancestor).ok()?,
            path.strip_prefix(ancestor).ok()?,
        ))
    };
    let Some((mut resolved, rest)) = path.ancestors().find_map(existing) else {
        return path.to_owned();
    };
    for component in rest.components() {
        match component {
            Component::ParentDir => _ = resolved.pop(),
            name => resolved.push(name),
        }
    }
    resolved
}

/// Takes the `\\?\` off a path on a drive or a share.
pub fn plain(path: PathBuf) -> PathBuf {
    let bytes = path.as_os_str().as_encoded_bytes();
    match bytes.strip_prefix(br"\\?\").filter(|_| cfg!(windows)) {
        Some(rest @ [_, b':', ..]) => from_bytes(rest).into_owned().into(),
        Some([b'U', b'N', b'C', rest @ ..]) => {
            from_bytes(&[br"\", rest].concat()).into_owned().into()
        }
        _ => path,
    }
}

/// A path's bytes as git spells them, with `/` between the names.
pub fn slashed(path: &Path) -> Cow<'_, [u8]> {
    let bytes = path.as_os_str().as_encoded_bytes();
    let slash = |&byte: &u8| if byte == b'\\' { b'/' } else { byte };
    match cfg!(windows) {
        true => bytes.iter().map(slash).collect(),
        false => bytes.into(),
    }
}

/// Undoes `OsStr::as_encoded_bytes`.
#[cfg(unix)]
pub fn from_bytes(bytes: &[u8]) -> Cow<'_, OsStr> {
    <OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into()
}

/// Undoes `OsStr::as_encoded_bytes`. A byte that could not have come from there becomes U+FFFD.
#[cfg(windows)]
pub fn from_bytes(mut bytes: &[u8]) -> Cow<'_, OsStr> {
    if let Ok(text) = str::from_utf8(bytes) {
        return OsStr::new(text).into();
    }
    let mut units = Vec::new();
    while let Some(chunk) = bytes.utf8_chunks().next() {
        units.extend(chunk.valid().encode_utf16());
        bytes = match &bytes[chunk.valid().len()..] {
            // Half of a surrogate pair, which a name may hold.
            [0xed, high @ 0xa0..=0xbf, low @ 0x80..=0xbf, rest @ ..] => {
                units.push(0xd000 | u16::from(high & 0x3f) << 6 | u16::from(low & 0x3f));
                rest
            }
            [_, rest @ ..] => {
                units.push(0xfffd);
                rest
            }
            [] => break,
        };
    }
    <std::ffi::OsString as std::os::windows::ffi::OsStringExt>::from_wide(&units).into()
}
