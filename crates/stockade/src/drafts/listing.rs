//! What is said of each draft in a list.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Serialize, Serializer};
use stockade_policy::SandboxError;

use super::store::{Holds, Record};
use crate::base::files::{Kind, Tree};

/// One draft of a workspace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DraftInfo {
    /// Its name, or the id of an unnamed draft.
    #[serde(rename = "draft")]
    pub name: String,
    /// Whether it was given a name, and so is never removed unasked.
    pub named: bool,
    /// How long ago its latest run ended. JSON has whole seconds, as `age_seconds`.
    #[serde(rename = "age_seconds", serialize_with = "seconds")]
    pub age: Option<Duration>,
    /// The bytes in its files, toolchain caches included.
    pub size_bytes: u64,
    /// The program and arguments of its latest run.
    pub command: Vec<String>,
    /// Whether it is an unnamed draft of nothing but git-ignored files and caches.
    pub only_ignored: bool,
    /// Whether it is an unnamed draft whose run was killed with Stockade, and so may be incomplete.
    pub cut_off: bool,
    /// Why this version of Stockade cannot use it, if it cannot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unreadable: Option<String>,
}

impl DraftInfo {
    pub(super) fn of(
        store: &Path,
        name: String,
        record: Result<Record, SandboxError>,
    ) -> DraftInfo {
        let age = |record: &Record| {
            let finished =
                SystemTime::UNIX_EPOCH + Duration::from_nanos(record.finished.unsigned_abs());
            finished.elapsed().unwrap_or_default()
        };
        DraftInfo {
            size_bytes: size_of(&store.join(&name)),
            name,
            named: record.as_ref().is_ok_and(|record| record.named),
            only_ignored: record.as_ref().is_ok_and(|it| it.holds != Holds::Edits),
            cut_off: record.as_ref().is_ok_and(|record| record.cut_off),
            age: record.as_ref().ok().map(age),
            unreadable: record.as_ref().err().map(ToString::to_string),
            command: record.map(|record| record.command).unwrap_or_default(),
        }
    }
}

/// A run may be writing meanwhile, so whatever cannot be read is passed over.
fn size_of(draft: &Path) -> u64 {
    let Ok(tree) = Tree::open(draft) else {
        return 0;
    };
    let (mut pending, mut size) = (vec![PathBuf::new()], 0_u64);
    while let Some(path) = pending.pop() {
        match tree.node(&path).ok().flatten() {
            Some(node) if node.kind == Kind::File => size = size.saturating_add(node.size),
            Some(node)
                if node.is_directory()
                    && path.as_os_str().len() < 2 * super::layer::LONGEST_PATH =>
            {
                let names = tree.names(&path).unwrap_or_default();
                pending.extend(names.iter().map(|name| path.join(name)));
            }
            _ => {}
        }
    }
    size
}

fn seconds<S: Serializer>(age: &Option<Duration>, serializer: S) -> Result<S::Ok, S::Error> {
    age.map(|age| age.as_secs()).serialize(serializer)
}
