//! The files of an image's source, which is a directory or a tar archive, and ways to read them.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Take, Write};
use std::ops::Range;
use std::os::fd::AsFd;
use std::path::{Component, Path, PathBuf};

use ring::digest::{Context, SHA256};

use crate::base::files::{Directory, Tree, about};

pub(super) const MOST_BYTES: u64 = 64 << 30;
const MOST_MEMBERS: usize = 100_000;
/// For the names and attributes of one entry, which `tar` reads into memory.
const LONGEST_HEADER: u64 = 1 << 20;
/// An import leaves this much of the disk free.
const ROOM_LEFT: u64 = 256 << 20;

pub(super) enum Source {
    Directory(Tree),
    Archive(File, HashMap<PathBuf, Range<u64>>),
}

impl Source {
    /// An archive that is compressed, or comes through a pipe, is first copied to `scratch`.
    pub fn open(path: &Path, scratch: &Path) -> io::Result<Source> {
        let mut file = BufReader::new(File::open(path)?);
        let kind = file.get_ref().metadata()?;
        if kind.is_dir() {
            return Ok(Source::Directory(Tree::on(Directory::on(
                file.into_inner().into(),
            ))));
        }
        let mut file = match kind.is_file() && Packing::of(&mut file)? == Packing::None {
            true => file.into_inner(),
            false => {
                let mut copy = File::create_new(scratch.join("archive"))?;
                if copy_carefully(decompressed(file)?.take(MOST_BYTES), &mut copy)? == MOST_BYTES {
                    return Err(too_large());
                }
                copy
            }
        };
        file.rewind()?;
        members(&file).map(|it| Source::Archive(file, it))
    }

    /// Only one may be read at a time.
    pub fn file(&self, name: &Path) -> io::Result<Take<File>> {
        let open = || match self {
            Source::Directory(tree) => {
                let file = tree.file(&inside(name)?)?;
                file.metadata().map(|it| file.take(it.len()))
            }
            Source::Archive(file, members) => {
                let place = members.get(&inside(name)?).ok_or(ErrorKind::NotFound)?;
                let mut file = file.try_clone()?;
                file.seek(SeekFrom::Start(place.start))?;
                Ok(file.take(place.end - place.start))
            }
        };
        open().map_err(|error| about(name, error))
    }
}

fn members(file: &File) -> io::Result<HashMap<PathBuf, Range<u64>>> {
    let (mut members, mut links) = (HashMap::new(), Vec::new());
    let (allowance, length) = (Allowance::default(), file.metadata()?.len());
    let mut archive = tar::Archive::new(allowance.on(file));
    let mut entries = archive.entries_with_seek()?;
    for _ in 0..MOST_MEMBERS {
        let Some(entry) = allowance.next(&mut entries)? else {
            // `docker save` links a layer that an image has twice.
            for (name, target) in links {
                let place = members.get(&target).cloned();
                members.extend(place.map(|it| (name, it)));
            }
            return Ok(members);
        };
        let (name, start) = (inside(&entry.path()?)?, entry.raw_file_position());
        if start.saturating_add(entry.size()) > length {
            return Err(io::Error::other("it is cut short"));
        } else if let Some(target) = entry.link_name()? {
            let target = target.strip_prefix("..").unwrap_or(&target);
            links.push((name, target.to_owned()));
        } else if name.as_os_str().len() < 256 {
            members.insert(name, start..start.saturating_add(entry.size()));
        }
        if links.len() > 1000 {
            break;
        }
    }
    Err(io::Error::other(
        "it has too many files to be an image's archive",
    ))
}

/// An archive's name for something, from the archive's top.
pub(super) fn inside(name: &Path) -> io::Result<PathBuf> {
    let mut path = PathBuf::new();
    for component in name.components() {
        match component {
            Component::Normal(part) => path.push(part),
            Component::ParentDir => return Err(escapes(name)),
            _ => {}
        }
    }
    Ok(path)
}

pub(super) fn escapes(name: &Path) -> io::Error {
    io::Error::other(format!(
        "{:.200} leads out of the image",
        name.to_string_lossy()
    ))
}

pub(super) fn too_large() -> io::Error {
    io::Error::other(format!("it is past the limit of {} GiB", MOST_BYTES >> 30))
}

pub(super) fn expect_room(on: impl AsFd) -> io::Result<()> {
    let disk = rustix::fs::fstatvfs(on)?;
    let has_room = disk.f_bavail.saturating_mul(disk.f_frsize) >= ROOM_LEFT;
    has_room.then_some(()).ok_or(ErrorKind::StorageFull.into())
}

/// Stops before the disk is full.
pub(super) fn copy_carefully(mut from: impl Read, to: &mut File) -> io::Result<u64> {
    const STRIDE: u64 = 32 << 20;
    let (mut total, mut buffered) = (0, io::BufWriter::with_capacity(64 << 10, to));
    loop {
        expect_room(buffered.get_ref())?;
        let count = io::copy(&mut from.by_ref().take(STRIDE), &mut buffered)?;
        total += count;
        if count < STRIDE {
            return buffered.flush().map(|()| total);
        }
    }
}

#[derive(PartialEq)]
enum Packing {
    None,
    Gzip,
    Zstd,
}

impl Packing {
    /// `docker save` gives its layers no media type.
    fn of(stream: &mut impl BufRead) -> io::Result<Packing> {
        Ok(match stream.fill_buf()? {
            [0x1f, 0x8b, ..] => Packing::Gzip,
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Packing::Zstd,
            _ => Packing::None,
        })
    }
}

pub(super) fn decompressed<'a>(mut stream: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match Packing::of(&mut stream)? {
        Packing::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(stream)),
        Packing::Zstd => Box::new(zstd::Decoder::with_buffer(stream)?),
        Packing::None => Box::new(stream),
    })
}

/// Tells of each read, and fails with what it tells.
pub(super) struct Counted<R, F>(pub R, pub F);

impl<R: Read, F: FnMut(u64) -> io::Result<()>> Read for Counted<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        (self.1)(count as u64).map(|()| count)
    }
}

impl<R: Seek, F> Seek for Counted<R, F> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}

/// How much more may be read of a tar archive before its next entry is whole.
#[derive(Default)]
pub(super) struct Allowance(std::cell::Cell<Option<u64>>);

impl Allowance {
    pub fn on<R>(&self, stream: R) -> Counted<R, impl FnMut(u64) -> io::Result<()>> {
        Counted(stream, |count| {
            let left = self.0.get().map(|it| it.checked_sub(count));
            let too_long = || io::Error::other("an entry's header is past the limit of 1 MiB");
            self.0
                .set(left.map(|it| it.ok_or_else(too_long)).transpose()?);
            Ok(())
        })
    }

    pub fn next<T>(
        &self,
        entries: &mut impl Iterator<Item = io::Result<T>>,
    ) -> io::Result<Option<T>> {
        self.0.set(Some(LONGEST_HEADER));
        let entry = entries.next().transpose();
        self.0.set(None);
        entry
    }
}

pub(super) struct Hashed<R>(R, Context);

impl<R> Hashed<R> {
    pub fn new(stream: R) -> Self {
        Hashed(stream, Context::new(&SHA256))
    }

    pub fn digest(self) -> String {
        let sum = self.1.finish();
        let digits = sum.as_ref().iter().map(|it| format!("{it:02x}"));
        format!("sha256:{}", String::from_iter(digits))
    }

    pub fn expect(self, wanted: &str) -> io::Result<()> {
        let wrong = || io::Error::other(format!("it does not have the digest {wanted:.80}"));
        (self.digest() == wanted).then_some(()).ok_or_else(wrong)
    }
}

impl<R: Read> Read for Hashed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.update(&buffer[..count]);
        Ok(count)
    }
}
