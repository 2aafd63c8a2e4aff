//! The real directories that stand in for the parts of a view that are the run's own.

mod editable;
mod furnish;
mod neighbours;

use std::env;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use stockade_policy::SandboxError;

use super::kept_home;
use crate::backends::contract::{Program, Request};
use crate::base::places::Places;
use crate::drafts::{Copies, RunDirectory, Staging};
use crate::observe::denials::StandIns;
use crate::request::environment::{Environment, HOME_NAMES, TEMPORARY_NAMES};
use crate::view::View;
use furnish::Home;
pub(super) use furnish::prepare_caches;

/// All of it lies inside Stockade's hidden directories, so a backend grants exactly [`Site::own`].
pub(crate) struct Site {
    pub copies: Copies,
    pub home: PathBuf,
    pub temporary: PathBuf,
    /// The doctor's probes name the real tree in order to try it.
    pub(super) is_probe: bool,
    _scratch: RunDirectory,
}

impl Site {
    pub(super) fn make(
        places: &Places,
        view: &View,
        staging: &mut Staging,
        program: &Program,
        is_confined: bool,
    ) -> Result<Site, SandboxError> {
        let unusable = |error| places.unusable_state(&error);
        let scratch = RunDirectory::create(&places.state).map_err(unusable)?;
        let make = |name| {
            let path = scratch.path.join(name);
            fs::create_dir(&path).map(|()| path).map_err(unusable)
        };
        let (copies, kept) = (staging.copy_trees(view, is_confined)?, staging.kept_home()?);
        let is_kept = kept.is_some();
        let site = Site {
            copies,
            home: kept.map_or_else(|| make("home"), Ok)?,
            temporary: make("tmp")?,
            is_probe: false,
            _scratch: scratch,
        };
        let home = Home::new(view, &site);
        if is_kept {
            let inside =
                |path: &Path| Some(home.stand_in(path)?.strip_prefix(&site.home).ok()?.into());
            kept_home::remove_stale(&site.home, view, inside)?;
        }
        home.furnish(&program.directory).map_err(unusable)?;
        site.link_neighbours(view);
        Ok(site)
    }

    /// The directories that the command may do anything in: the copies, its home and its `TMPDIR`.
    pub fn own(&self) -> impl Iterator<Item = &Path> {
        let copies = self.copies.roots().map(|(_, copy)| copy);
        copies.chain([&*self.home, &*self.temporary])
    }

    pub(super) fn stand_ins(&self) -> StandIns {
        let copies = self.copies.roots();
        StandIns {
            copies: copies
                .map(|(real, copy)| (real.into(), copy.into()))
                .collect(),
            home: self.home.clone(),
            temporary: self.temporary.clone(),
        }
    }

    /// The same place in the copy, for a real path that has one.
    pub fn copy_of(&self, path: &Path) -> PathBuf {
        self.copies.translate(path)
    }

    /// The one of the command's own directories that stands for a real path, and the path in it.
    #[cfg(target_os = "linux")]
    pub(super) fn locate(&self, view: &View, path: &Path) -> Option<(&Path, PathBuf)> {
        let stand_in = match (
            self.copy_of(path),
            path.strip_prefix(view.scratch_directory()),
        ) {
            (copy, _) if copy != path => copy,
            (_, Ok(rest)) if !view.shows(path) => self.temporary.join(rest),
            _ => Home::new(view, self)
                .stand_in(path)
                .unwrap_or_else(|| path.into()),
        };
        self.own()
            .find_map(|top| Some((top, stand_in.strip_prefix(top).ok()?.into())))
    }

    pub(super) fn costs(&self) -> Vec<&'static str> {
        let copy = "The copy of the workspace has another path, so use relative paths: its real \
            path does not lead to the copy.";
        let private = "The private home and temporary directory have other paths too, in HOME and \
            TMPDIR.";
        let costs = [self.copies.roots().next().map(|_| copy), Some(private)];
        costs.into_iter().flatten().collect()
    }

    /// The program, with whatever names a part of the view naming its stand-in.
    pub(super) fn move_in(
        &self,
        program: &Program,
        view: &View,
        request: &Request<'_>,
    ) -> Result<Program, SandboxError> {
        let grant = request.grant;
        let home = Home::new(view, self);
        let place = |path: &Path| {
            let real = crate::base::resolve::real_path_of(path);
            let copy = Some(self.copy_of(&real)).filter(|copy| *copy != real);
            copy.or_else(|| home.stand_in(&real))
        };
        // A program is known by its own name, so a link in the last place is not followed.
        let moved = |path: &PathBuf| match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) if path.is_absolute() => {
                let real = crate::base::resolve::real_path_of(parent).join(name);
                let copy = Some(self.copy_of(&real)).filter(|copy| *copy != real);
                copy.unwrap_or_else(|| path.clone())
            }
            _ => path.clone(),
        };
        let mut environment = program.environment.clone();
        let is_set = |name: &str| (grant.env.iter()).any(|(set, to)| set == name && to.is_some());
        let mut set = |name: &str, value: OsString| {
            if !is_set(name) {
                environment.set(name, value);
            }
        };
        (HOME_NAMES.iter()).for_each(|name| set(name, self.home.clone().into()));
        (TEMPORARY_NAMES.iter()).for_each(|name| set(name, self.temporary.clone().into()));
        for name in &view.variables {
            let path = Environment::of_caller(request.caller, name).map(PathBuf::from);
            if let Some(path) = path.filter(|it| it.is_absolute()).and_then(|it| place(&it)) {
                set(name, path.into());
            }
        }
        // What names the real tree means the copy.
        let in_copy = |word: &OsString| {
            let path = Some(PathBuf::from(word)).filter(|it| it.is_absolute() && !self.is_probe)?;
            let real = crate::base::resolve::real_path_of(&path);
            let is_top = self.copies.roots().any(|(top, _)| top == real);
            let copy = if is_top {
                self.copy_of(&real)
            } else {
                moved(&path)
            };
            (copy != path).then(|| with_ending_of(word, copy))
        };
        for (name, value) in program.environment.iter() {
            let parts = Vec::from_iter(env::split_paths(value).map(OsString::from));
            if parts.iter().any(|it| in_copy(it).is_some())
                && !view.variables.iter().any(|it| name == it)
            {
                let parts = parts.iter().map(|it| in_copy(it).unwrap_or(it.clone()));
                environment.set(name, env::join_paths(parts).unwrap_or(value.clone()));
            }
        }
        self.add_editables(program, &mut environment);
        let argument = |word: &OsString| {
            let option = word
                .to_str()
                .filter(|it| it.starts_with('-'))
                .and_then(|it| it.split_once('='));
            let moved = match option {
                Some((name, value)) => {
                    in_copy(&value.into()).map(|it| [name.as_ref(), &*it].join("=".as_ref()))
                }
                None => in_copy(word),
            };
            moved.unwrap_or(word.clone())
        };
        Ok(Program {
            candidates: program.candidates.iter().map(moved).collect(),
            arguments: program.arguments.iter().map(argument).collect(),
            directory: self.starting_point(&program.directory, view, place)?,
            environment,
        })
    }

    fn starting_point(
        &self,
        wanted: &Path,
        view: &View,
        place: impl Fn(&Path) -> Option<PathBuf>,
    ) -> Result<PathBuf, SandboxError> {
        let real = crate::base::resolve::real_path_of(wanted);
        // A caller may hand back what `pwd` printed inside. Any sandbox has a top.
        let is_own = real.parent().is_none() || self.own().any(|top| real.starts_with(top));
        let found = match real == view.scratch_directory() && !view.shows(&real) {
            _ if is_own => Some(real),
            true => Some(self.temporary.clone()),
            false => place(&real).or_else(|| view.shows(&real).then_some(real)),
        };
        found.filter(|path| path.is_dir()).ok_or_else(|| {
            SandboxError::invalid_args(
                format!("start in {}", wanted.display()),
                "the sandbox has no such directory",
                "start in a directory of the workspace, or grant that one with --read",
            )
        })
    }
}

/// A last slash means something to `cp` and `rsync`.
fn with_ending_of(word: &OsString, path: PathBuf) -> OsString {
    let lacks = |text: &OsString| !text.as_encoded_bytes().ends_with(b"/");
    let mut path = path.into_os_string();
    (lacks(&path) && !lacks(word)).then(|| path.push("/"));
    path
}
