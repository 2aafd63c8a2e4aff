//! The store of images: each is a directory with its unpacked root and a record.
//!
//! An image is built under a name that begins with a dot, and appears by one rename. Whoever uses
//! one shares a lock on it, and one that has a dot and no lock is a leftover.

#[cfg(target_os = "linux")]
mod archive;
#[cfg(target_os = "linux")]
mod documents;
#[cfg(target_os = "linux")]
mod import;
#[cfg(target_os = "linux")]
mod manifest;
#[cfg(target_os = "linux")]
mod unpack;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stockade_policy::SandboxError;

use crate::base::files::{Lock, failed, read_json, remove_all};
use crate::base::id::new_id;
use crate::base::paths::children;
use crate::base::places::Places;

const FORMAT: u32 = 1;
const RECORD: &str = "image.json";
const ROOT: &str = "root";
const LONGEST_NAME: usize = 200;

/// The images that this user has imported.
#[derive(Clone, Debug)]
pub struct Images {
    places: Places,
    directory: PathBuf,
}

/// An imported image.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ImageInfo {
    /// What it was imported as.
    pub name: String,
    /// The digest of its configuration, which names all that it holds.
    pub id: String,
    /// The size of the files in its layers.
    pub bytes: u64,
    /// Its variables, as `NAME=VALUE`.
    pub env: Vec<String>,
    /// Its working directory.
    pub directory: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Record<T> {
    version: u32,
    image: T,
}

/// An image that cannot be removed while this lives.
#[derive(Clone, Debug)]
pub(crate) struct Held {
    pub info: ImageInfo,
    pub root: PathBuf,
    _lock: Arc<Lock>,
}

impl PartialEq for Held {
    fn eq(&self, other: &Held) -> bool {
        self.info == other.info
    }
}

impl Images {
    /// Those in the state directory.
    pub fn open() -> Result<Images, SandboxError> {
        Places::locate().map(|places| Images::in_state(&places))
    }

    pub(crate) fn in_state(places: &Places) -> Images {
        let (places, directory) = (places.clone(), places.state.join("images"));
        Images { places, directory }
    }

    /// Unpacks an OCI layout or a `docker save` archive. `SOURCE:TAG` picks one of several images.
    /// `progress` is told how many bytes of the layers have been read, and how many there are.
    ///
    /// Importing the same image again changes nothing. Another under a taken name is refused.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub fn import(
        &self,
        source: impl AsRef<Path>,
        name: &str,
        progress: impl Fn(u64, u64),
    ) -> Result<ImageInfo, SandboxError> {
        #[cfg(target_os = "linux")]
        return import::import(self, source.as_ref(), name, &progress);
        #[cfg(not(target_os = "linux"))]
        Err(SandboxError::unenforceable(
            "import an image",
            "only Linux can run one",
            "run Stockade in a Linux virtual machine",
        ))
    }

    /// Each image in the order of their names, or why it cannot be read.
    pub fn list(&self) -> Vec<Result<ImageInfo, SandboxError>> {
        let mut all = Vec::from_iter(children(&self.directory).filter(|it| !is_passing(it)));
        all.sort();
        all.iter().flat_map(|it| read(it).transpose()).collect()
    }

    /// Removes an image, unless a run or a box is using it.
    pub fn remove(&self, name: &str) -> Result<(), SandboxError> {
        let (directory, action) = (self.directory_of(name)?, format!("remove image {name}"));
        let lock = Lock::exclusive(&directory).map_err(|it| unreachable(&action, &it))?;
        let Some(_lock) = lock else {
            let recovery = "wait for the run, or stop the box, which `stockade ps` lists";
            return Err(SandboxError::conflict(action, "it is in use", recovery));
        };
        let gone = self.passing();
        let removed = std::fs::rename(&directory, &gone).and_then(|()| remove_all(&gone));
        self.sweep();
        removed.map_err(|error| self.places.unusable_state(&error))
    }

    pub(crate) fn hold(&self, name: &str) -> Result<Held, SandboxError> {
        let (directory, action) = (self.directory_of(name)?, format!("use image {name}"));
        let missing = || unreachable(&action, &ErrorKind::NotFound.into());
        let lock = Lock::shared(&directory).map_err(|it| unreachable(&action, &it))?;
        Ok(Held {
            _lock: lock.ok_or_else(missing)?.into(),
            info: read(&directory)?.ok_or_else(missing)?,
            root: directory.join(ROOT),
        })
    }

    fn directory_of(&self, name: &str) -> Result<PathBuf, SandboxError> {
        let is_plain = |it: char| it.is_ascii_alphanumeric();
        let is_fit = name.len() <= LONGEST_NAME
            && name.starts_with(is_plain)
            && name.chars().all(|it| is_plain(it) || "._-:/@".contains(it));
        match is_fit {
            true => Ok(self.directory.join(name.replace('/', "%"))),
            false => Err(SandboxError::invalid_args(
                format!("name an image '{name:.80}'"),
                "a name has up to 200 letters, digits and . _ - : / @, and begins with one of the first two",
                "give a name such as python:3.12; `stockade image import` gives a file or a layout one",
            )),
        }
    }

    /// A new path for an image that is on its way in or out.
    fn passing(&self) -> PathBuf {
        self.directory.join(format!(".{}", new_id()))
    }

    fn sweep(&self) {
        for path in children(&self.directory).filter(|it| is_passing(it)) {
            if let Ok(Some(_lock)) = Lock::exclusive(&path) {
                let _ = remove_all(&path);
            }
        }
    }
}

fn is_passing(path: &Path) -> bool {
    (path.file_name()).is_some_and(|it| it.as_encoded_bytes().starts_with(b"."))
}

fn unreachable(action: &str, error: &io::Error) -> SandboxError {
    match error.kind() {
        ErrorKind::NotFound => SandboxError::invalid_args(
            action,
            "there is none of that name",
            "see `stockade image list`, or add it with `stockade image import SOURCE NAME`",
        ),
        _ => failed(action, error, "check the state directory"),
    }
}

fn read(directory: &Path) -> Result<Option<ImageInfo>, SandboxError> {
    let action = || format!("read the image in {}", directory.display());
    let damaged = |error: io::Error| failed(action(), &error, "remove it, and import it again");
    match read_json::<Record<serde_json::Value>>(&directory.join(RECORD)).map_err(damaged)? {
        Some(Record {
            version: FORMAT,
            image,
        }) => serde_json::from_value(image).map_err(|it| damaged(it.into())),
        Some(Record { version, .. }) => Err(SandboxError::setup(
            action(),
            format!("it has version {version} of the format"),
            "use the newer Stockade that imported it, or remove it and import it again",
        )),
        None => Ok(None),
    }
}
