//! The host's mounts.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

#[derive(Debug, PartialEq)]
pub(crate) struct HostMount {
    pub parent: u64,
    /// The directory of its file system that it shows.
    pub root: PathBuf,
    pub point: PathBuf,
    pub kind: String,
    pub options: String,
}

pub(crate) struct MountTable(pub Vec<HostMount>);

impl MountTable {
    pub fn read() -> io::Result<MountTable> {
        let mut text = Vec::with_capacity(16 << 10);
        File::open("/proc/self/mountinfo")?.read_to_end(&mut text)?;
        let lines = text.split(|&byte| byte == b'\n');
        Ok(MountTable(lines.filter_map(parse).collect()))
    }

    /// A mount strictly inside `directory`, which is on the mount of this id. The kernel lets no
    /// overlay look beneath one.
    pub fn inside(&self, directory: &Path, id: Option<u64>) -> Option<&Path> {
        // A mount that a later one covers is listed too, but has another parent.
        let mut children = (self.0.iter()).filter(|it| id.is_none_or(|id| id == it.parent));
        let found = children.find(|it| it.point.starts_with(directory) && it.point != directory);
        found.map(|mount| mount.point.as_path())
    }
}

fn parse(line: &[u8]) -> Option<HostMount> {
    let text = |field: &[u8]| String::from_utf8_lossy(field).into_owned();
    let mut fields = line.split(|&byte| byte == b' ');
    let parent = text(fields.nth(1)?).parse().ok()?;
    let (root, point) = (unescape(fields.nth(1)?), unescape(fields.next()?));
    fields.find(|field| *field == b"-")?;
    Some(HostMount {
        parent,
        root,
        point,
        kind: text(fields.next()?),
        options: text(fields.nth(1)?),
    })
}

fn unescape(mut field: &[u8]) -> PathBuf {
    let mut bytes = Vec::with_capacity(field.len());
    loop {
        field = match *field {
            [b'\\', a @ b'0'..=b'3', b, c, ref rest @ ..] => {
                bytes.push((a & 7) << 6 | (b & 7) << 3 | c & 7);
                rest
            }
            [byte, ref rest @ ..] => {
                bytes.push(byte);
                rest
            }
            [] => return OsString::from_vec(bytes).into(),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_line_with_escapes_and_optional_fields() {
        let line = br"36 35 0:3 /in /a\040b\134c rw shared:1 master:2 - cgroup none rw,cpu";
        let expected = HostMount {
            parent: 35,
            root: "/in".into(),
            point: r"/a b\c".into(),
            kind: "cgroup".into(),
            options: "rw,cpu".into(),
        };
        assert_eq!(parse(line), Some(expected));
    }
}
