//! From a source to a stored image. Nothing of it can be used until every digest has matched.

use std::io::{self, BufReader, ErrorKind, Read};
use std::path::Path;

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;
use stockade_policy::SandboxError;

use super::archive::{Counted, Hashed, Source, decompressed};
use super::manifest::{Image, Layer, choose};
use super::unpack::Unpacker;
use super::{FORMAT, ImageInfo, Images, RECORD, ROOT, Record, read};
use crate::base::files::{
    Lock, flush_file_system, make_directory, remove_all, shortage, write_json,
};
use crate::base::os::flush_directory;

pub(super) fn import(
    images: &Images,
    source: &Path,
    name: &str,
    progress: &dyn Fn(u64, u64),
) -> Result<ImageInfo, SandboxError> {
    let directory = images.directory_of(name)?;
    images.places.ensure_state()?;
    images.sweep();
    let unusable = |error| images.places.unusable_state(&error);
    make_directory(&images.directory).map_err(unusable)?;
    let (scratch, _lock) = loop {
        let path = images.passing();
        // Another import's sweep may take it before it is locked.
        match make_directory(&path).and_then(|_| Lock::exclusive(&path)) {
            Ok(Some(lock)) => break (path, lock),
            Err(error) if error.kind() != ErrorKind::NotFound || !images.directory.exists() => {
                return Err(unusable(error));
            }
            _ => {}
        }
    };
    let stored = store(source, name, &scratch, &directory, progress);
    let _ = remove_all(&scratch);
    let action = || format!("import {}", source.display());
    let id = stored.map_err(|error| match shortage(&error) {
        Some(recovery) => SandboxError::setup(action(), error.to_string(), recovery),
        None => SandboxError::invalid_args(
            action(),
            format!("{:.400}", error.to_string()),
            "give a whole OCI layout or `docker save` archive, as `skopeo copy docker://IMAGE oci:DIR` makes",
        ),
    })?;
    read(&directory)?.filter(|it| it.id == id).ok_or_else(|| {
        let recovery = format!("choose another name, or run `stockade image remove {name}` first");
        SandboxError::conflict(
            action(),
            format!("{name} is another image's name"),
            recovery,
        )
    })
}

/// Returns the image's id. What is at `directory` already stays.
fn store(
    source: &Path,
    name: &str,
    scratch: &Path,
    directory: &Path,
    progress: &dyn Fn(u64, u64),
) -> io::Result<String> {
    // A tag may have colons of its own.
    let text = source
        .to_str()
        .filter(|_| !source.exists())
        .unwrap_or_default();
    let mut splits = text
        .match_indices(':')
        .map(|(at, _)| (Path::new(&text[..at]), &text[at + 1..]));
    let tagged = splits.find(|it| it.0.exists());
    let source = Source::open(tagged.map_or(source, |it| it.0), scratch)?;
    let Image {
        id,
        layers,
        env,
        directory: working,
    } = choose(&source, tagged.map(|it| it.1))?;
    if directory.exists() {
        return Ok(id);
    }
    let new = scratch.join("new");
    make_directory(&new)?;
    let mut unpacker = Unpacker::new(&new.join(ROOT))?;
    let sizes = layers.iter().map(|it| Ok(source.file(&it.file)?.limit()));
    let (mut done, total) = (0, sizes.sum::<io::Result<u64>>()?);
    for layer in &layers {
        let file = Counted(source.file(&layer.file)?, |count| {
            done += count;
            progress(done, total);
            Ok(())
        });
        let added = add(&mut unpacker, layer, file);
        added.map_err(|error| crate::base::files::about(&layer.file, error))?;
    }
    let (name, bytes) = (name.into(), unpacker.bytes);
    let image = ImageInfo {
        name,
        id: id.clone(),
        bytes,
        env,
        directory: working,
    };
    flush_file_system(unpacker.tree.root())?;
    write_json(
        &new.join(RECORD),
        &Record {
            version: FORMAT,
            image,
        },
    )?;
    match renameat_with(CWD, &new, CWD, directory, RenameFlags::NOREPLACE) {
        Err(Errno::EXIST) => {}
        renamed => renamed?,
    }
    flush_directory(directory.parent().unwrap_or(directory)).map(|()| id)
}

fn add(unpacker: &mut Unpacker, layer: &Layer, file: impl Read) -> io::Result<()> {
    let mut packed = BufReader::with_capacity(128 << 10, Hashed::new(file));
    let mut plain = Hashed::new(decompressed(&mut packed)?);
    unpacker.add(&mut plain)?;
    plain.expect(&layer.plain_digest)?;
    io::copy(&mut packed, &mut io::sink())?;
    (layer.digest.as_ref()).map_or(Ok(()), |it| packed.into_inner().expect(it))
}
