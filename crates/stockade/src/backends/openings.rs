//! A view as the parts of the host that are opened to the command.
//!
//! A rule covers all that is beneath its path. So whatever must stay closed inside an opening is a
//! hole, which a backend's rules go around.

use std::path::{Path, PathBuf};

use crate::view::{Entry, View};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Access {
    Read,
    /// The real tree behind a copy, which scripts and settings may name by its own path.
    ReadOriginal,
    Write,
    Connect,
}

#[derive(Debug, PartialEq)]
pub(super) struct Opening {
    pub path: PathBuf,
    pub access: Access,
    pub holes: Vec<PathBuf>,
}

pub(super) fn of(view: &View) -> Vec<Opening> {
    let opening = |(path, entry): (&Path, &Entry)| {
        let access = match entry {
            Entry::System | Entry::Read | Entry::Toolchain => Access::Read,
            Entry::Copy => Access::ReadOriginal,
            Entry::Write => Access::Write,
            Entry::Socket => Access::Connect,
            Entry::Private(_) | Entry::File(_) | Entry::Alias(_) | Entry::Link(_) => return None,
        };
        let is_narrower = |entry: &Entry| match entry {
            Entry::Private(_) => true,
            Entry::System | Entry::Read | Entry::Toolchain | Entry::Copy => access == Access::Write,
            Entry::Write | Entry::Socket | Entry::File(_) | Entry::Alias(_) | Entry::Link(_) => {
                false
            }
        };
        let narrower = view.entries.beneath(path);
        let narrower = narrower.filter_map(|(path, entry)| is_narrower(entry).then_some(path));
        let hidden = view.hidden.iter().filter(|it| it.starts_with(path));
        let holes = narrower.map(Path::to_owned).chain(hidden.cloned());
        Some(Opening {
            path: path.into(),
            access,
            holes: holes.collect(),
        })
    };
    view.entries.iter().filter_map(opening).collect()
}

/// The same with the real tree behind each copy closed, so that no command takes it for the copy.
#[cfg(target_os = "linux")]
pub(super) fn without_originals(view: &View) -> Vec<Opening> {
    let is_original = |it: &Opening| it.access == Access::ReadOriginal;
    let (originals, mut rest): (Vec<_>, Vec<_>) = of(view).into_iter().partition(is_original);
    for opening in rest.iter_mut().filter(|it| it.access == Access::Read) {
        let beneath = originals
            .iter()
            .filter(|it| it.path.starts_with(&opening.path));
        opening.holes.extend(beneath.map(|it| it.path.clone()));
    }
    rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_narrower_than_its_opening_is_a_hole_in_it() {
        let mut view = View::default();
        for (path, entry) in [
            ("/opt", Entry::System),
            ("/opt/home", Entry::Private(0o700)),
            ("/opt/home/tree", Entry::Copy),
            ("/opt/out", Entry::Write),
            ("/opt/out/hooks", Entry::Read),
            ("/tmp", Entry::Private(0o1777)),
        ] {
            view.entries.set(path, entry);
        }
        view.hidden.insert("/opt/home/tree/.env".into());
        let found = of(&view);
        let holes = |path: &str| {
            let opening = found.iter().find(|it| it.path == Path::new(path));
            opening.map(|it| Vec::from_iter(it.holes.iter().flat_map(|hole| hole.to_str())))
        };
        assert_eq!(holes("/opt").unwrap(), ["/opt/home", "/opt/home/tree/.env"]);
        assert_eq!(holes("/opt/home/tree").unwrap(), ["/opt/home/tree/.env"]);
        assert_eq!(holes("/opt/out").unwrap(), ["/opt/out/hooks"]);
        assert_eq!((holes("/tmp"), holes("/opt/home")), (None, None));
    }
}
