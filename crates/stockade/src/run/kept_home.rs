//! Keeps the generated files in a named draft's home as the host's settings are now.
//!
//! Set-up leaves whatever is already in a place. So a file that an earlier run was given, and that
//! no command has changed, is removed once the view has another or none.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use stockade_policy::SandboxError;

use crate::base::files::Directory;
use crate::view::{Entry, View};

/// Beside the home, where no command can reach it.
const RECORD: &str = "generated.json";
const LONGEST: u64 = 16 << 20;

/// A digest of each file, by its path in the home.
type Generated = BTreeMap<String, String>;

fn digest(contents: &[u8]) -> String {
    sha1_smol::Sha1::from(contents).digest().to_string()
}

/// `inside` gives the path in `home` of each of the view's files that belongs there.
pub(super) fn remove_stale(
    home: &Path,
    view: &View,
    inside: impl Fn(&Path) -> Option<PathBuf>,
) -> Result<(), SandboxError> {
    let wanted = view.entries.iter().filter_map(|(path, entry)| match entry {
        Entry::File(contents) => Some((inside(path)?.to_str()?.to_owned(), digest(contents))),
        _ => None,
    });
    replace_record(home, wanted.collect()).map_err(|error| {
        let action = format!("renew the settings in {}", home.display());
        let recovery = "check the free space there, and the limit on open files";
        SandboxError::setup(action, error.to_string(), recovery)
    })
}

/// Removes the links that stood in for mounts when a backend with none used this home.
#[cfg(target_os = "linux")]
pub(super) fn remove_stand_ins(home: &Path, view: &View, state: &Path) {
    let remove = |path: &Path| {
        let (parent, name) = locate(home, path.strip_prefix(&view.home).ok()?).ok()?;
        let target = parent.link_target(name).ok()?;
        (target == path || target.starts_with(state)).then(|| parent.remove_all(name))
    };
    (view.entries.iter()).for_each(|(path, _)| drop(remove(path)));
}

fn locate<'a>(home: &Path, path: &'a Path) -> io::Result<(Directory, &'a OsStr)> {
    let mut names = path.iter();
    let name = names.next_back().ok_or(io::ErrorKind::NotFound)?;
    let parent = names.try_fold(Directory::open(home)?, |at, name| at.child(name))?;
    Ok((parent, name))
}

fn replace_record(home: &Path, wanted: Generated) -> io::Result<()> {
    let record = home.with_file_name(RECORD);
    let earlier: Generated = match fs::read(&record) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        bytes => serde_json::from_slice(&bytes.unwrap_or_default()).unwrap_or_default(),
    };
    if earlier == wanted {
        return Ok(());
    }
    for (path, given) in earlier
        .iter()
        .filter(|(path, it)| wanted.get(*path) != Some(it))
    {
        match remove_if_unchanged(home, path.as_ref(), given) {
            Err(error) if crate::base::os::is_shortage(&error) => return Err(error),
            // A command has put something else there.
            _ => {}
        }
    }
    fs::write(record, serde_json::to_vec(&wanted)?)
}

fn remove_if_unchanged(home: &Path, path: &Path, given: &str) -> io::Result<()> {
    let (parent, name) = locate(home, path)?;
    let mut contents = Vec::new();
    (parent.file(name)?.take(LONGEST)).read_to_end(&mut contents)?;
    match digest(&contents) == given {
        true => parent.remove_all(name),
        false => Ok(()),
    }
}
