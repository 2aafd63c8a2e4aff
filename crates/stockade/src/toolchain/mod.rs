//! Toolchains that name their own runner.

mod descriptor;
mod runners;
mod store;

use std::path::{Path, PathBuf};

use stockade_policy::SandboxError;

use crate::base::os::RealPath;
use crate::base::places::Places;
use crate::base::resolve::real_path_of;
use descriptor::{Descriptor, FILE_NAME};
pub use runners::{Runners, Slot};

/// How many directories above a compiler are searched for its descriptor.
const MAX_CLIMB: usize = 6;

/// An installed toolchain: a payload directory, and what its descriptor says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Toolchain {
    root: PathBuf,
    store: Option<PathBuf>,
    frontend: Option<PathBuf>,
    runner: Option<PathBuf>,
    note: Option<String>,
}

impl Toolchain {
    /// Reads the toolchain at `path`: its payload directory, or something inside it such as the
    /// compiler. A malformed descriptor is refused, and a missing one is not.
    ///
    /// `store` is the directory that holds the payload and may hold its runner. Without it, the
    /// store is taken to be two levels above the payload, unless that is a system or home
    /// directory, or lies outside a `workspace` that holds the payload.
    pub fn find(
        path: impl AsRef<Path>,
        store: Option<&Path>,
        workspace: Option<&Path>,
    ) -> Result<Toolchain, SandboxError> {
        let home = Places::home_alone()?;
        let start = real(path.as_ref(), "use the toolchain")?;
        let workspace = workspace.map(real_path_of);
        let mut climb = start
            .ancestors()
            .take(MAX_CLIMB + 1)
            .take_while(|at| *at == start || !store::is_too_wide(at, &home));
        let (root, descriptor) = match climb.find(|at| at.join(FILE_NAME).is_file()) {
            Some(root) => (root.to_owned(), Descriptor::read(&root.join(FILE_NAME))?),
            None => (undescribed_root(&start, &home), Descriptor::default()),
        };
        if let Some(tree) = &workspace {
            refuse_link_out_of(tree, path.as_ref())?;
        }
        let store = match store {
            Some(named) => Some(store_holding(named, &root)?),
            None => store::infer(&root, &home, workspace.as_deref()),
        };
        let mut toolchain = Toolchain {
            frontend: descriptor.frontend.map(|frontend| root.join(frontend)),
            runner: None,
            note: None,
            root,
            store,
        };
        if let Some(runner) = descriptor.runner {
            toolchain.adopt(&runner);
        }
        Ok(toolchain)
    }

    /// A payload cannot choose a host interpreter, by its path or through a link.
    fn adopt(&mut self, written: &Path) {
        let runner = real_path_of(&self.root.join(written));
        let reach = self.store.as_ref().unwrap_or(&self.root);
        if runner.starts_with(reach) {
            self.runner = Some(runner);
            return;
        }
        let why = match &self.store {
            Some(store) => format!("is outside the store {}", store.display()),
            None => {
                "is outside the payload, which is in no known store (name one with --store)".into()
            }
        };
        let (runner, file) = (written.display(), self.root.join(FILE_NAME));
        self.note = Some(format!(
            "ignored the runner {runner} in {}: it {why}",
            file.display()
        ));
    }

    /// The payload directory.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The compiler that the descriptor names.
    pub fn frontend(&self) -> Option<&Path> {
        self.frontend.as_deref()
    }

    /// The real path of the program that runs what it builds, if the descriptor may name that one.
    pub fn runner(&self) -> Option<&Path> {
        self.runner.as_deref()
    }

    /// Why the descriptor's runner was ignored, if it was.
    pub fn note(&self) -> Option<&str> {
        self.note.as_deref()
    }
}

fn real(path: &Path, verb: &str) -> Result<PathBuf, SandboxError> {
    path.real_path().map_err(|error| {
        let action = format!("{verb} {}", path.display());
        SandboxError::invalid_args(action, error.to_string(), "name a path that exists")
    })
}

/// With no descriptor, a directory is its own payload. A compiler's is the one above its `bin`.
fn undescribed_root(start: &Path, home: &Path) -> PathBuf {
    let parent = start.parent().filter(|_| !start.is_dir());
    let above_bin = parent
        .filter(|parent| parent.ends_with("bin"))
        .and_then(Path::parent);
    let root = above_bin
        .or(parent)
        .filter(|root| !store::is_too_wide(root, home));
    root.unwrap_or(start).into()
}

fn store_holding(named: &Path, payload: &Path) -> Result<PathBuf, SandboxError> {
    let store = real(named, "use the store")?;
    if payload.starts_with(&store) {
        return Ok(store);
    }
    Err(SandboxError::invalid_args(
        format!("use the store {}", named.display()),
        format!("the toolchain {} is not in it", payload.display()),
        "name the store that holds it, or leave --store out",
    ))
}

/// The payload is granted by its real path, so the grant's own check would not see this link.
fn refuse_link_out_of(workspace: &Path, given: &Path) -> Result<(), SandboxError> {
    let resolved = crate::base::resolve::resolve(given).unwrap_or_default();
    let Some(link) = resolved.escape_from(workspace) else {
        return Ok(());
    };
    let (action, (subject, recovery)) =
        (format!("use {}", given.display()), resolved.distrust(link));
    Err(SandboxError::invalid_args(action, subject, recovery))
}
