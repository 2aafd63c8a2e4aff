//! What an apply tells the box whose draft it has applied.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Stamp;
use crate::base::files::{read_json, remove_all};
use crate::base::id::new_id;
use crate::base::paths::children;
use crate::base::stored_path;

const EXTENSION: &str = "applied";

/// The real entry at `path` was made from the upper one. None is a deletion.
#[derive(Debug, Serialize, Deserialize)]
pub struct Handover {
    #[serde(with = "stored_path")]
    pub path: PathBuf,
    pub upper: Option<Stamp>,
    pub real: Option<Stamp>,
}

impl Handover {
    /// Leaves them in the directory of a layer.
    pub fn leave(all: &[Handover], layer: &Path) -> io::Result<()> {
        let file = layer.join(new_id()).with_extension(EXTENSION);
        stockade_sys::files::replace(&file, &serde_json::to_vec(all)?)
    }

    pub fn take_all(layer: &Path) -> io::Result<Vec<Handover>> {
        let mut all = Vec::new();
        for file in children(layer).filter(|it| it.extension().is_some_and(|it| it == EXTENSION)) {
            all.extend(
                read_json::<Vec<Handover>>(&file)
                    .into_iter()
                    .flatten()
                    .flatten(),
            );
            remove_all(&file)?;
        }
        Ok(all)
    }
}
