//! The mounts alone, with no native sandbox behind them to hide a mistake.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::io::{Errno, Result};
use stockade_wasi_protocol::{Mount, Refused};
use tempfile::TempDir;

use super::{Descriptor, Follow, Mounts, NewTime, Opening, Place};

/// `work` is writable but for `work/deep/locked`, `data` is read-only, and of `outside` only the
/// file `shared` is mounted.
struct Tree {
    root: PathBuf,
    mounts: Mounts,
    _directory: TempDir,
}

const MOUNTS: [(&str, bool); 4] = [
    ("work", true),
    ("work/deep/locked", false),
    ("data", false),
    ("outside/shared", false),
];

impl Tree {
    fn new(more: &[(&str, bool)]) -> Self {
        let directory = TempDir::new().unwrap();
        let root = directory.path().canonicalize().unwrap();
        let files = "work/own work/deep/locked/file data/file outside/shared outside/decoy";
        for file in files.split(' ') {
            fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            fs::write(root.join(file), file).unwrap();
        }
        symlink("../outside/decoy", root.join("work/relative")).unwrap();
        symlink(root.join("outside"), root.join("work/absolute")).unwrap();
        symlink("../data/file", root.join("work/to-data")).unwrap();
        symlink("loop", root.join("work/loop")).unwrap();
        let mount = |&(path, writable): &(&str, bool)| Mount {
            path: root.join(path).into(),
            source: Some(root.join(path).into()),
            writable,
        };
        let mounts: Vec<_> = MOUNTS.iter().chain(more).map(mount).collect();
        Tree {
            mounts: Mounts::open(&mounts, &[(root.join("alias").into(), "data".into())]).unwrap(),
            root,
            _directory: directory,
        }
    }

    fn at(&self, path: &str) -> Place<'_> {
        let base = self.root.join("work");
        (self.mounts.resolve(&base, path.as_bytes(), Follow::No)).unwrap()
    }

    fn open(&self, path: &str, how: Opening) -> Result<Descriptor> {
        (self.mounts).open_path(&self.root.join("work"), path.as_bytes(), Follow::Yes, how)
    }

    fn read(&self, path: &str) -> Result<String> {
        let opened = self.open(path, Opening::default())?;
        Ok(std::io::read_to_string(&**opened.file()?).unwrap())
    }

    fn names(&self, path: &str) -> Vec<String> {
        let entries = self.at(path).list().unwrap();
        let mut names: Vec<_> = (entries.map(|e| e.unwrap().name.into_string().unwrap())).collect();
        names.sort();
        names
    }
}

#[test]
fn no_spelling_reaches_a_file_that_is_not_mounted() {
    let (tree, control) = (Tree::new(&[]), Tree::new(&[("outside", false)]));
    for path in [
        "../outside/decoy",
        "deep/../../outside/./decoy",
        "relative",
        "absolute/decoy",
        "absolute/../outside/decoy",
    ] {
        assert_eq!(tree.read(path), Err(Errno::NOENT), "{path}");
        assert_eq!(control.read(path).unwrap(), "outside/decoy", "{path}");
    }
    assert_eq!(tree.read("../outside/shared/../decoy"), Err(Errno::NOTDIR));
}

#[test]
fn a_path_leads_from_one_mount_to_another() {
    let tree = Tree::new(&[]);
    assert_eq!(tree.read("to-data").unwrap(), "data/file");
    assert_eq!(tree.read("../alias/file").unwrap(), "data/file");
    assert_eq!(tree.read("absolute/shared").unwrap(), "outside/shared");
}

#[test]
fn the_way_to_a_mount_lists_nothing_else() {
    let tree = Tree::new(&[]);
    assert_eq!(tree.names("../outside"), ["shared"]);
    assert_eq!(tree.names("deep"), ["locked"]);
}

#[test]
fn nothing_changes_a_read_only_mount() {
    type Change = fn(&Tree, &str) -> Result<()>;
    fn open(tree: &Tree, path: &str, flags: u32, write: bool) -> Result<()> {
        (tree.open(path, Opening::from_flags(flags, true, write))).map(drop)
    }
    let changes: [Change; 10] = [
        |tree, dir| open(tree, &format!("{dir}/file"), 0, true),
        |tree, dir| open(tree, &format!("{dir}/new"), 1, false),
        |tree, dir| open(tree, &format!("{dir}/file"), 8, false),
        |tree, dir| tree.at(&format!("{dir}/new")).create_directory(),
        |tree, dir| tree.at(&format!("{dir}/new")).create_symlink(b"file"),
        |tree, dir| tree.at(&format!("{dir}/file")).remove_file(),
        |tree, dir| (tree.at(&format!("{dir}/file"))).rename(&tree.at(&format!("{dir}/new"))),
        |tree, dir| (tree.at(&format!("{dir}/file"))).link(&tree.at(&format!("{dir}/new"))),
        |tree, dir| tree.at(dir).set_times(NewTime::Now, NewTime::Now),
        |tree, dir| {
            let file = tree.open(&format!("{dir}/file"), Opening::default())?;
            file.set_times(&tree.mounts, NewTime::Now, NewTime::Now)
        },
    ];
    for (dir, mount) in [("../data", "data"), ("deep/locked", "work/deep/locked")] {
        for (number, change) in changes.iter().enumerate() {
            let (tree, control) = (Tree::new(&[]), Tree::new(&[(mount, true)]));
            assert_eq!(change(&tree, dir), Err(Errno::ROFS), "{dir} {number}");
            assert_eq!(change(&control, dir), Ok(()), "{dir} {number}");
        }
    }
}

#[test]
fn a_read_only_file_cannot_be_brought_under_a_writable_mount() {
    let tree = Tree::new(&[]);
    let (new, write) = (tree.at("new"), Opening::from_flags(0, false, true));
    assert_eq!(tree.at("../data/file").link(&new), Err(Errno::XDEV));
    assert_eq!(tree.at("deep").rename(&new), Err(Errno::BUSY));
    assert_eq!(tree.at("deep/locked").rename(&new), Err(Errno::ROFS));
    assert_eq!(tree.open("to-data", write).err(), Some(Errno::ROFS));
    let file = tree.root.join("data/file").display().to_string();
    assert!(tree.mounts.refusals.list().contains(&Refused::Write(file)));
    assert_eq!(tree.at("own").link(&new), Ok(()));
}

#[test]
fn bad_paths_get_their_usual_errors() {
    let tree = Tree::new(&[]);
    for (path, error) in [
        ("", Errno::NOENT),
        ("loop", Errno::LOOP),
        ("own/", Errno::NOTDIR),
        ("own\0", Errno::INVAL),
        ("missing/../own", Errno::NOENT),
        (&"a/".repeat(3000), Errno::NAMETOOLONG),
    ] {
        assert_eq!(tree.read(path), Err(error), "{path:?}");
    }
    let top = tree.mounts.resolve(Path::new("/"), b"../..", Follow::Yes);
    assert_eq!(top.unwrap().path, Path::new("/"));
}
