//! Changes that cannot be counted or stored now. They are left as a kill would leave them.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use stockade_policy::Changes;

use super::{Destination, Staging};
use crate::base::files::{now, shortage};
use crate::drafts::store::Record;

pub(super) enum Obstacle {
    /// There is no longer a tree at this root.
    Gone(PathBuf),
    Failed(io::Error),
}

impl From<io::Error> for Obstacle {
    fn from(error: io::Error) -> Obstacle {
        Obstacle::Failed(error)
    }
}

impl Staging {
    pub(super) fn postpone(&mut self, changes: &mut Changes, obstacle: &Obstacle) {
        // If a record cannot be written, the older one says that the run was cut off.
        changes.draft = match &self.destination {
            Destination::Nowhere => None,
            Destination::Named { draft, .. } => {
                let _ = draft.write_record();
                Some(draft.name.clone())
            }
            Destination::Unnamed(_) => {
                let record = Record {
                    finished: now(),
                    ..self.record_of_every_root()
                };
                let _ = record.write(&self.run.path);
                Some(self.run.id.clone())
            }
        };
        // Even removing the directory may take longer than a cancelled run should.
        self.run.leave();
        self.notes.push(note(obstacle, changes.draft.as_deref()));
    }
}

fn note(obstacle: &Obstacle, draft: Option<&str>) -> String {
    let (what, first) = match obstacle {
        Obstacle::Gone(root) => (
            "the changes have no tree to go to".into(),
            format!("move {} back or make it again, then ", root.display()),
        ),
        Obstacle::Failed(error) if error.kind() == ErrorKind::Interrupted => (
            "the run was ended before its changes were counted".into(),
            String::new(),
        ),
        Obstacle::Failed(error) => (
            format!("the changes could not be recorded: {error}"),
            format!("{}, then ", shortage(error).unwrap_or("put that right")),
        ),
    };
    match draft {
        Some(name) => format!("{what}; draft {name} keeps them: {first}see `stockade diff {name}`"),
        None => what,
    }
}
