//! The denial for a path that could not be read or written.

use std::path::{Path, PathBuf};

use stockade_policy::{Denial, shell_words};

use super::breadth::{is_a_programs_own, is_among_credentials, is_personal};
use super::dotfiles::credentials_in;
use super::package::is_installation;
use super::reading::flags_to_read;
use crate::view::View;
use crate::view::sensitive::sensitive_paths;

/// No more guarded files than this are named for one directory that holds them.
const MOST_GUARDS: usize = 32;

fn with_flags(kind: &str, path: &Path, flags: &[String]) -> Option<Denial> {
    let flags: Vec<&str> = flags.iter().map(String::as_str).collect();
    (!flags.is_empty()).then_some(Denial::new(kind, path.to_str()?, &flags))
}

/// `None` if nothing that `path` needs is out of view.
pub(crate) fn to_read(view: &View, path: &Path) -> Option<Denial> {
    let is_settings = is_a_programs_own(view, path) && path.is_dir() && !is_installation(path);
    if is_settings || is_personal(view, path) {
        let recovery = "it may hold credentials, so grant only what is needed in it, with --read";
        return Some(Denial::new("read", path.to_str()?, &[]).with_recovery(recovery));
    }
    with_flags("read", path, &flags_to_read(view, path))
}

/// `granted` is `path`, or the directory that must be writable for its sake.
pub(crate) fn to_write(view: &View, path: &Path, granted: &Path) -> Option<Denial> {
    let subject = path.to_str()?;
    if !is_personal(view, granted) && (granted == path || !is_among_credentials(view, granted)) {
        let mut flags = flags_to_write(granted, path);
        for secret in credentials_in(view, &[granted.into()], path) {
            flags.extend(["--hide".into(), secret.to_str()?.into()]);
        }
        return with_flags("write", path, &flags);
    }
    let recovery = match granted == path {
        true => "it may hold credentials, so grant only what is needed in it, with --write".into(),
        false => format!(
            "its directory may hold credentials, so make it on the host if it is missing, and add {}",
            shell_words(["--write", subject])
        ),
    };
    Some(Denial::new("write", subject, &[]).with_recovery(recovery))
}

/// What the host may run or trust stays read-only under `--write`, unless it is granted by name.
pub(super) fn guards(view: &View) -> impl Iterator<Item = &Path> {
    let paths = view.entries.iter().map(|(path, _)| path);
    paths.filter(|path| view.guards(path))
}

/// The flags that grant `granted`, and whatever would then be guarded on the way to `path`.
fn flags_to_write(granted: &Path, path: &Path) -> Vec<String> {
    let is_inside = path != granted && path.starts_with(granted);
    let inner = is_inside
        .then(|| sensitive_paths(granted, &Default::default()).ok())
        .flatten();
    let inner = inner.iter().flatten().map(PathBuf::as_path);
    let inner = inner.filter(|guard| *guard != granted && path.starts_with(guard));
    let paths = [granted].into_iter().chain(inner).filter_map(Path::to_str);
    paths
        .flat_map(|path| ["--write".into(), path.into()])
        .collect()
}

/// The denial for a change to `path`, if it is guarded. To move or remove it is to do the same to
/// all that it holds.
pub(crate) fn to_unguard(view: &View, path: &Path, is_replaced: bool) -> Option<Denial> {
    let is_in_the_way =
        |guard: &&Path| path.starts_with(guard) || (is_replaced && guard.starts_with(path));
    let named = guards(view).filter(is_in_the_way).take(MOST_GUARDS);
    let flags = named.flat_map(|guard| flags_to_write(guard, path));
    with_flags("write", path, &flags.collect::<Vec<_>>())
}

pub(crate) fn to_connect(socket: &str) -> Denial {
    Denial::new("socket", socket, &["--socket", socket])
}
