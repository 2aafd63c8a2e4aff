//! The directories that a backend without mounts gives a command in place of the view's.

#[cfg(unix)]
use std::path::Path;
use std::path::PathBuf;

#[cfg(unix)]
use super::references::without_dots;

#[cfg_attr(not(unix), allow(dead_code))]
pub(crate) struct StandIns {
    /// Each real tree, and its copy.
    pub copies: Vec<(PathBuf, PathBuf)>,
    pub home: PathBuf,
    pub temporary: PathBuf,
}

/// How a path that the command used stands to the host's.
#[cfg(unix)]
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    /// It is the host's own.
    Host,
    Copy,
    /// In the private home or beside the copy, where a link stands for whatever is granted.
    Linked,
    /// Further above the copy, where nothing of the host's can be.
    Astray,
}

#[cfg(unix)]
impl StandIns {
    /// A program may pass over a closed directory without a word, and use something else.
    pub(super) fn note_on_real_paths(&self, words: &[String]) -> Option<String> {
        // A whole argument or an option's value has been pointed at the copy.
        let is_missed = |word: &String, real: &str| {
            let value = word.split_once('=').filter(|_| word.starts_with('-'));
            let word = value.map_or(&**word, |(_, value)| value);
            let is_name = |it: char| it.is_alphanumeric() || "-_.".contains(it);
            let mut places = word.match_indices(real).map(|(at, _)| at);
            places.any(|at| at > 0 && !word[at + real.len()..].starts_with(is_name))
        };
        let mut trees = self.copies.iter().filter_map(|(real, _)| real.to_str());
        let real = trees.find(|real| words.iter().any(|it| is_missed(it, real)))?;
        Some(format!(
            "the command names {real}, which is not the copy that it works in; use relative paths, or a $PWD in single quotes"
        ))
    }

    /// The host's path for one that a command in the real `directory` named. A temporary has none.
    pub(super) fn real(
        &self,
        home: &Path,
        directory: &Path,
        named: &Path,
    ) -> Option<(PathBuf, Place)> {
        let moved = |path: &Path, from: &Path, to: &Path| {
            Some(
                to.join(path.strip_prefix(from).ok()?)
                    .components()
                    .collect::<PathBuf>(),
            )
        };
        let copies = || self.copies.iter().map(|(real, copy)| (&**real, &**copy));
        let start = copies().find_map(|(real, copy)| moved(directory, real, copy));
        let path = without_dots(&start.as_deref().unwrap_or(directory).join(named));
        let above = |levels| {
            copies().find_map(|(real, copy)| {
                let (real, copy) = (real.ancestors().nth(levels)?, copy.ancestors().nth(levels)?);
                moved(&path, copy, real)
            })
        };
        let found = (above(0).map(|real| (real, Place::Copy)))
            .or_else(|| Some((moved(&path, &self.home, home)?, Place::Linked)))
            .or_else(|| Some((above(1)?, Place::Linked)))
            .or_else(|| Some(((2..4).find_map(above)?, Place::Astray)));
        (!path.starts_with(&self.temporary)).then(|| found.unwrap_or((path, Place::Host)))
    }
}
