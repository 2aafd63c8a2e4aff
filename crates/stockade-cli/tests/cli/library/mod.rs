//! The library, called from the test's own process.

mod confined;
mod examples;
mod network;
mod steering;
mod unconfined;
mod warm;

use stockade::{Command, GrantSet, workspace_grant};

use crate::support::World;

fn sh(line: &str) -> Command {
    Command::new("sh").args(["-c", line])
}

fn grant(world: &World) -> GrantSet {
    workspace_grant(&world.workspace, "sh")
}
