//! Which image a source holds for this machine, and its layers.

use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::archive::{Hashed, Source};
use super::documents::{Configuration, Descriptor, Index, Manifest, Platform, Saved};
use crate::base::files::about;
use crate::base::text::some_of;

const LARGEST_DOCUMENT: u64 = 8 << 20;
const MOST_LAYERS: usize = 1000;
const LONGEST_PLACE: usize = 1024;
const DEEPEST_INDEX: usize = 4;

pub(super) struct Image {
    pub id: String,
    pub layers: Vec<Layer>,
    pub env: Vec<String>,
    pub directory: Option<String>,
}

pub(super) struct Layer {
    pub file: PathBuf,
    /// Of the file, where the source gives one, and of the tar archive in it.
    pub digest: Option<String>,
    pub plain_digest: String,
}

/// A file of the source's, and its digest if that is known.
type Blob = (PathBuf, Option<String>);

pub(super) fn choose(source: &Source, tag: Option<&str>) -> io::Result<Image> {
    let (config, layers) = match document(source, &("manifest.json".into(), None)) {
        Ok((saved, _)) => of_saved(saved, tag)?,
        Err(error) if error.kind() == ErrorKind::NotFound => of_layout(source, tag)?,
        Err(error) => return Err(error),
    };
    let (config, id): (Configuration, _) = document(source, &config)?;
    if !config.platform.is_ours() {
        let Platform { os, architecture } = config.platform;
        return Err(io::Error::other(format!(
            "it is for {os:.40} on {architecture:.40}"
        )));
    }
    let plain = config.rootfs.diff_ids;
    if plain.len() != layers.len() || layers.len() > MOST_LAYERS {
        return Err(io::Error::other(
            "its layers are not those of its configuration, or over 1,000",
        ));
    }
    let layer = |((file, digest), plain_digest)| Layer {
        file,
        digest,
        plain_digest,
    };
    let settings = config.config.unwrap_or_default();
    let mut env = settings.env.unwrap_or_default();
    env.retain(|it| it.find('=').is_some_and(|at| at > 0) && !it.contains('\0'));
    let directory = settings.working_dir;
    let home = env.iter().filter(|it| it.starts_with("HOME="));
    if directory
        .iter()
        .chain(home)
        .any(|it| it.len() > LONGEST_PLACE)
    {
        return Err(io::Error::other(
            "its directory or its HOME is past 1,024 bytes",
        ));
    }
    Ok(Image {
        id,
        layers: layers.into_iter().zip(plain).map(layer).collect(),
        env,
        directory: directory.filter(|it| !it.is_empty() && !it.contains('\0')),
    })
}

fn of_saved(all: Vec<Saved>, tag: Option<&str>) -> io::Result<(Blob, Vec<Blob>)> {
    let saved = one_of(all, tag, |it| it.repo_tags.clone().unwrap_or_default())?;
    let name = saved
        .config
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy();
    let digest = format!("sha256:{}", name.trim_start_matches("sha256:"));
    let layers = saved.layers.into_iter().map(|it| (it, None));
    Ok(((saved.config, Some(digest)), layers.collect()))
}

fn of_layout(source: &Source, mut tag: Option<&str>) -> io::Result<(Blob, Vec<Blob>)> {
    let mut next: Blob = ("index.json".into(), None);
    if (source.file(&next.0)).is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        return Err(io::Error::other(
            "it has neither index.json nor manifest.json",
        ));
    }
    for _ in 0..DEEPEST_INDEX {
        let (index, _): (Index, _) = document(source, &next)?;
        let suits = |it: &&Descriptor| it.platform.as_ref().is_none_or(Platform::is_ours);
        let all = Vec::from_iter(index.manifests.iter().filter(suits));
        let chosen = one_of(all, tag.take(), |it| Vec::from_iter(it.tag().cloned()))?;
        next = blob(chosen);
        let kind = &chosen.media_type;
        if !kind.contains(".index.") && !kind.contains(".list.") {
            let (Manifest { config, layers }, _) = document(source, &next)?;
            return Ok((blob(&config), layers.iter().map(blob).collect()));
        }
    }
    Err(io::Error::other("its indexes lie too deep"))
}

fn one_of<T>(
    mut all: Vec<T>,
    tag: Option<&str>,
    tags: impl Fn(&T) -> Vec<String>,
) -> io::Result<T> {
    let known = some_of(all.iter().flat_map(&tags).collect::<Vec<_>>().iter());
    all.retain(|it| tag.is_none_or(|tag| tags(it).iter().any(|it| it == tag)));
    let why = match (all.pop(), tag) {
        (Some(one), _) if all.is_empty() => return Ok(one),
        (Some(_), _) => format!("it has several images, of which SOURCE:TAG picks one: {known}"),
        (None, Some(tag)) => format!("it has no image {tag} for this machine, only: {known}"),
        (None, None) => "it has no image for this machine".into(),
    };
    Err(io::Error::other(why))
}

/// A digest of any other form names no file outside the source, and matches no contents.
fn blob(described: &Descriptor) -> Blob {
    let digest = described.digest.clone();
    (
        Path::new("blobs").join(digest.replace(':', "/")),
        Some(digest),
    )
}

/// A JSON file, and its digest.
fn document<T: DeserializeOwned>(
    source: &Source,
    (name, wanted): &Blob,
) -> io::Result<(T, String)> {
    let (file, mut text) = (source.file(name)?, Vec::new());
    let read = || {
        if file.limit() > LARGEST_DOCUMENT {
            return Err(io::Error::other("it is past the limit of 8 MiB"));
        }
        let mut hashed = Hashed::new(file);
        hashed.read_to_end(&mut text)?;
        let digest = match wanted {
            Some(wanted) => hashed.expect(wanted).map(|()| wanted.clone())?,
            None => hashed.digest(),
        };
        Ok((serde_json::from_slice(&text)?, digest))
    };
    read().map_err(|error| about(name, error))
}
