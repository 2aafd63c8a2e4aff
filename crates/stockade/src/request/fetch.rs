//! The globs that name the files to fetch.

use std::ffi::OsStr;

use globset::{Glob, GlobMatcher};
use stockade_policy::SandboxError;

const MOST_GLOBS: usize = 1000;
const LONGEST_GLOB: usize = 1024;

/// One name of a glob.
pub enum Part {
    /// `**`.
    AnyDepth,
    /// A name that exists as it is written matches too.
    Name(String, Option<GlobMatcher>),
}

impl Part {
    fn of(name: &str) -> Part {
        let is_wild = name.contains(['*', '?', '[', '{']);
        let glob = is_wild.then(|| Glob::new(name).ok()).flatten();
        match name {
            "**" => Part::AnyDepth,
            _ => Part::Name(name.into(), glob.map(|it| it.compile_matcher())),
        }
    }

    pub fn matches(&self, found: &OsStr) -> bool {
        match self {
            Part::AnyDepth => true,
            Part::Name(name, glob) => found == &**name || glob.iter().any(|it| it.is_match(found)),
        }
    }
}

pub fn parse(globs: &[String]) -> Result<Vec<Vec<Part>>, SandboxError> {
    if globs.len() > MOST_GLOBS {
        let (action, subject) = ("fetch files", format!("there are over {MOST_GLOBS} globs"));
        return Err(SandboxError::invalid_args(
            action,
            subject,
            "use fewer, wider ones",
        ));
    }
    globs.iter().map(|glob| parts_of(glob)).collect()
}

fn parts_of(glob: &str) -> Result<Vec<Part>, SandboxError> {
    let mut names = Vec::from_iter(glob.split('/').filter(|name| *name != "."));
    let is_plain = |name: &&str| !matches!(*name, "" | "..") && !name.contains('\0');
    if glob.len() > LONGEST_GLOB || names.is_empty() || !names.iter().all(is_plain) {
        return Err(SandboxError::invalid_args(
            format!("fetch '{glob:.200}'"),
            "that names no file inside the workspace",
            "give a short relative glob without .., such as out.txt or logs/**",
        ));
    }
    names.dedup_by(|name, before| [*name, *before] == ["**"; 2]);
    names.extend((names.last() == Some(&"**")).then_some("*"));
    Ok(names.into_iter().map(Part::of).collect())
}
