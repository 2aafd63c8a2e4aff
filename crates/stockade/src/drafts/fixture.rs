//! A real tree and upper directories written by shell lines, with nothing mounted.

use std::path::{Path, PathBuf};
use std::process::Command;

use stockade_policy::{Changes, Keep, SandboxError};

use super::{Staging, StagingRequest};
use crate::base::places::Places;

pub struct Fixture {
    pub places: Places,
    pub workspace: PathBuf,
    scratch: tempfile::TempDir,
}

impl Fixture {
    /// `line` fills the real tree.
    pub fn with(line: &str) -> Fixture {
        let scratch = tempfile::tempdir().unwrap();
        let home = scratch.path().canonicalize().unwrap();
        let (state, cache, workspace) = (home.join("state"), home.join("cache"), home.join("real"));
        std::fs::create_dir(&workspace).unwrap();
        let fixture = Fixture {
            places: Places {
                config: home.join("config"),
                home,
                state,
                cache,
            },
            workspace,
            scratch,
        };
        fixture.shell(&fixture.workspace, line);
        fixture
    }

    pub fn begin(&self, keep: Keep) -> Result<Staging, SandboxError> {
        let workspace = Some(self.workspace.clone());
        Staging::begin(
            &self.places,
            &StagingRequest {
                workspace,
                keep,
                ..Default::default()
            },
        )
    }

    /// `line` runs in the upper directory, with `$REAL` naming the real tree.
    pub fn run(&self, keep: Keep, line: &str) -> Changes {
        let mut staging = self.begin(keep).unwrap();
        let layer = staging.tree_layer(&self.workspace).unwrap();
        self.shell(&layer.join("upper"), line);
        staging.finish(false).unwrap()
    }

    pub fn shell(&self, directory: &Path, line: &str) -> String {
        let mut shell = Command::new("sh");
        shell
            .args(["-ec", line])
            .current_dir(directory)
            .env("REAL", &self.workspace);
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
        String::from_utf8_lossy(&output.stdout).into_owned()
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        let _ = crate::base::files::remove_all(self.scratch.path());
    }
}
