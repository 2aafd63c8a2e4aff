//! The helper's bytes, and the copy of them that `stockade setup` installs.
//!
//! AppArmor chooses a profile by a program's path, and a memfd has none.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, Mode, OFlags};

/// Holds one file for each build of the helper, so that several versions can be in use.
pub const DIRECTORY: &str = "/usr/local/libexec/stockade";
/// How the name of each starts.
pub const PREFIX: &str = "init-";

/// The mark, a hash in 16 hexadecimal digits, the length in 8, and then the helper. With the frame
/// it can be found in any program that has the library.
static FRAMED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/framed"));
const MARK: &[u8] = b"stockade-helper:";

/// One build of the helper.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HelperFile<'a> {
    /// Only names the file: the contents are compared before it is used.
    hash: u64,
    pub bytes: &'a [u8],
}

impl<'a> HelperFile<'a> {
    /// The one that this library starts.
    pub fn own() -> io::Result<Self> {
        // The optimiser must not drop the frame.
        let own = Self::unframe(std::hint::black_box(FRAMED));
        own.ok_or_else(|| io::Error::other("the embedded helper is damaged"))
    }

    /// The one in the bytes of a program or a shared library.
    pub fn find_in(program: &'a [u8]) -> Option<Self> {
        (0..program.len()).find_map(|start| Self::unframe(&program[start..]))
    }

    fn unframe(framed: &'a [u8]) -> Option<Self> {
        let number = |digits| u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
        let (hash, rest) = framed.strip_prefix(MARK)?.split_at_checked(16)?;
        let (length, rest) = rest.split_at_checked(8)?;
        let (hash, bytes) = (number(hash)?, rest.get(..number(length)? as usize)?);
        (bytes.starts_with(b"\x7fELF")).then_some(HelperFile { hash, bytes })
    }

    /// Where it is installed.
    pub fn path(&self) -> PathBuf {
        Path::new(DIRECTORY).join(format!("{PREFIX}{:016x}", self.hash))
    }

    /// The installed copy, if it is identical, can be executed, and only root can change it.
    pub(crate) fn open_installed(&self) -> Option<File> {
        // Root needs no profile, and its command might write to the file through /proc/self/exe.
        if rustix::process::geteuid().is_root() {
            return None;
        }
        let path = self.path();
        let flags = OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        let opened = rustix::fs::open(&path, flags, Mode::empty()).ok()?;
        // This fails on a `noexec` mount too.
        rustix::fs::access(&path, Access::EXEC_OK).ok()?;
        // Starting the helper replaces the three lowest descriptors.
        let mut file = File::from(rustix::io::fcntl_dupfd_cloexec(opened, 3).ok()?);
        let status = file.metadata().ok()?;
        let is_protected = status.is_file() && status.uid() == 0 && status.mode() & 0o6022 == 0;
        if !is_protected || status.len() != self.bytes.len() as u64 {
            return None;
        }
        let mut contents = vec![0; self.bytes.len()];
        file.read_exact(&mut contents).ok()?;
        (contents == self.bytes).then_some(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_helper_is_found_past_a_bare_mark_and_only_if_it_is_whole() {
        let program = [b"before", MARK, FRAMED, b"after"].concat();
        assert_eq!(HelperFile::find_in(&program), HelperFile::own().ok());
        for length in [0, MARK.len(), MARK.len() + 20, FRAMED.len() - 1] {
            assert_eq!(HelperFile::find_in(&FRAMED[..length]), None);
        }
    }
}
