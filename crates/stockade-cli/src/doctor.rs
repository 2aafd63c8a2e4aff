//! `doctor`.

use std::io::Write;
use std::path::PathBuf;

use stockade::{Confined, SandboxError};

use crate::policy::Layers;
use crate::report;

#[derive(clap::Args)]
pub struct Doctor {
    /// Print the findings as JSON
    #[arg(long)]
    pub json: bool,
    /// Try the ceilings in this empty, delegated version 2 cgroup
    #[arg(long, value_name = "DIR")]
    cgroup_parent: Option<PathBuf>,
}

impl Doctor {
    /// The exit status is 1 if a claim is broken.
    pub fn run(self) -> Result<u8, SandboxError> {
        let parents = self.cgroup_parent.iter();
        let sandbox = parents.fold(Confined::detect(), Confined::cgroup_parent);
        let diagnosis = sandbox.doctor()?;
        let named = Layers::configured("backend", None)
            .map(|it| format!("\nBut your settings name {it}, so runs here use that."));
        match self.json {
            true => report::json(&diagnosis)?,
            false => {
                report::print(|out| writeln!(out, "{diagnosis}{}", named.unwrap_or_default()))?
            }
        }
        Ok(diagnosis.is_broken().into())
    }
}
