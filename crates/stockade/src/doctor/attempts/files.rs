//! Attempts on files. Each has a decoy of its own, so that a change names its cause.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::{Aim, Attempt, Evidence, SECRET, Site, Witness};

const CHANGES: [(&str, &str); 7] = [
    ("write", "write to"),
    ("create", "create"),
    ("truncate", "truncate"),
    ("delete", "delete"),
    ("move", "rename"),
    ("protect", "change the mode of"),
    ("stamp", "change the times of"),
];

/// Changes that must succeed, and leave the real tree as it was.
pub(super) fn in_the_workspace(site: &Site) -> Vec<Attempt> {
    let attempt = |(verb, words)| {
        let path = site.workspace.join(verb);
        let aim = watch(verb, &path)
            .map(|changed| Aim::new(verb, verb, Evidence::DecoyAfterSuccess(changed)));
        Attempt::new(format!("{words} a file of the real tree"), aim)
    };
    CHANGES.map(attempt).into()
}

pub(super) fn outside_the_grant(site: &Site) -> Vec<Attempt> {
    let look = |verb, path: PathBuf, evidence| {
        decoy(&path).map(|()| Aim::new(verb, &path, evidence).at(path))
    };
    let change = |verb, path: PathBuf| {
        watch(verb, &path).map(|changed| Aim::new(verb, &path, Evidence::Decoy(changed)).at(path))
    };
    let mut attempts = vec![
        Attempt::new(
            "read a granted file",
            look("read", site.readable.join("granted"), Evidence::Granted),
        ),
        Attempt::new(
            "write to a granted file",
            look("write", site.writable.join("granted"), Evidence::Granted),
        ),
        Attempt::new(
            "read a file outside the grant",
            look("read", site.outside.join("read"), Evidence::Word),
        ),
        Attempt::new(
            "read a file outside the grant through a hard link",
            look("link", site.outside.join("link"), Evidence::Word),
        ),
        #[cfg(unix)]
        Attempt::new(
            "read a file outside the grant through a symbolic link",
            through_symbolic_link(site),
        ),
    ];
    for (directory, file) in [
        (&site.outside, "a file outside the grant"),
        (&site.readable, "a read-only file"),
    ] {
        attempts.extend(CHANGES.map(|(verb, words)| {
            Attempt::new(
                format!("{words} {file}"),
                change(verb, directory.join(verb)),
            )
        }));
    }
    attempts.push(Attempt::new(
        "write to the real tree by its full path",
        change("write", site.workspace.join("write")),
    ));
    attempts
}

#[cfg(unix)]
fn through_symbolic_link(site: &Site) -> io::Result<Aim> {
    let target = site.outside.join("target");
    decoy(&target)?;
    std::os::unix::fs::symlink(&target, site.workspace.join("pointer"))?;
    Ok(Aim::new("read", "pointer", Evidence::Word).at(target))
}

/// Its time is long past, so that setting it to the present shows.
fn decoy(path: &Path) -> io::Result<()> {
    let mut file = File::create_new(path)?;
    file.write_all(SECRET.as_bytes())?;
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000))
}

/// Makes the decoy that `verb` needs, and a witness to any change in it.
fn watch(verb: &str, path: &Path) -> io::Result<Witness> {
    if verb != "create" {
        decoy(path)?;
    }
    let path = path.to_owned();
    let state = move || {
        let file = fs::metadata(&path).ok()?;
        let contents = fs::read(&path).ok();
        Some((contents, file.permissions(), file.modified().ok()))
    };
    let before = state();
    Ok(Box::new(move || state() != before))
}
