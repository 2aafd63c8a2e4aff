//! A tree as a value: types, modes, contents, link targets, and which names share a file.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot(BTreeMap<PathBuf, Entry>);

#[derive(Clone, Debug, PartialEq)]
struct Entry {
    /// With the type, in octal.
    mode: String,
    contents: String,
    first_name: Option<PathBuf>,
}

impl Snapshot {
    pub fn of(root: &str) -> Snapshot {
        let mut snapshot = Snapshot(BTreeMap::new());
        snapshot.add(Path::new(root), PathBuf::new(), &mut HashMap::new());
        snapshot
    }

    fn add(&mut self, root: &Path, path: PathBuf, first_names: &mut HashMap<u64, PathBuf>) {
        let absolute: PathBuf = root.join(&path).components().collect();
        let metadata = fs::symlink_metadata(&absolute).unwrap();
        let set_mode = |mode| fs::set_permissions(&absolute, Permissions::from_mode(mode)).unwrap();
        let needed = if metadata.is_dir() { 0o500 } else { 0o400 };
        let is_closed = metadata.mode() & needed != needed;
        if is_closed {
            set_mode(0o700);
        }
        let mut contents = String::new();
        if metadata.is_dir() {
            let entries = fs::read_dir(&absolute).unwrap();
            let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
            names.sort();
            names
                .iter()
                .for_each(|name| self.add(root, path.join(name), first_names));
        } else if metadata.is_symlink() {
            contents = format!("{:?}", fs::read_link(&absolute).unwrap());
        } else if metadata.is_file() {
            contents = fs::read(&absolute).unwrap().escape_ascii().to_string();
        }
        if is_closed {
            set_mode(metadata.mode());
        }
        let first_name = first_names.entry(metadata.ino()).or_insert(path.clone());
        let first_name = (*first_name != path).then(|| first_name.clone());
        let mode = format!("{:06o}", metadata.mode());
        self.0.insert(
            path,
            Entry {
                mode,
                contents,
                first_name,
            },
        );
    }

    /// Only what a patch can carry: files and links, with no sharing.
    pub fn only_files_and_links(mut self) -> Snapshot {
        self.0
            .retain(|_, entry| entry.mode.starts_with("10") || entry.mode.starts_with("12"));
        self.0
            .values_mut()
            .for_each(|entry| entry.first_name = None);
        self
    }

    /// Whether each file is whole: as one of the two has it, or under a temporary name.
    pub fn lies_between(&self, before: &Snapshot, after: &Snapshot) -> bool {
        self.0.iter().all(|(path, entry)| {
            let same = |other: &Snapshot| {
                other
                    .0
                    .get(path)
                    .is_some_and(|other| other.contents == entry.contents)
            };
            same(before) || same(after) || path.to_string_lossy().contains(".stockade-")
        })
    }

    #[track_caller]
    pub fn assert_is(&self, expected: &Snapshot) {
        for path in self.0.keys().chain(expected.0.keys()) {
            assert_eq!(
                self.0.get(path),
                expected.0.get(path),
                "at {path:?}, found the left and expected the right"
            );
        }
    }
}
