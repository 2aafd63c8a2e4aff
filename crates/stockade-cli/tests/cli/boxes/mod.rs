//! Sandboxes that stay up, on both backends that have them.

/// Declares four tests, which call `fn name(&Boxed)`: one for each backend and user.
macro_rules! in_each_box {
    ($name:ident) => {
        mod $name {
            in_each_box!($name, namespaces, "linux_namespaces");
            in_each_box!($name, landlock, "linux_landlock");
        }
    };
    ($name:ident, $module:ident, $backend:literal) => {
        for_each_user!($module);
        fn $module(world: &$crate::support::World) {
            super::$name(&$crate::boxes::Boxed::on(world, $backend));
        }
    };
}

mod commands;
mod copying;
mod faults;
mod following;
mod guards;
mod hiding;
mod interleaving;
mod journey;
mod killing;
mod library;
mod mcp;
mod review;
mod sharing;
mod writers;

use std::ops::Deref;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::{Invocation, Ran, Running, World, eventually};

/// The box `b` of a world. Dropping it stops every box there.
pub struct Boxed<'a> {
    pub world: &'a World,
    pub backend: &'static str,
}

impl Deref for Boxed<'_> {
    type Target = World;

    fn deref(&self) -> &World {
        self.world
    }
}

impl<'a> Boxed<'a> {
    pub fn on(world: &'a World, backend: &'static str) -> Self {
        Boxed { world, backend }
    }

    pub fn with_namespaces(world: &'a World) -> Self {
        Boxed::on(world, "linux_namespaces")
    }

    pub fn has_namespaces(&self) -> bool {
        self.backend == "linux_namespaces"
    }

    /// The options that join it, and `more`.
    pub fn options<'b>(&self, more: &[&'b str]) -> Vec<&'b str> {
        let own = [
            "--box",
            "b",
            "--backend",
            self.backend,
            "--waive",
            "user,resources",
        ];
        [&own, more].concat()
    }

    #[track_caller]
    pub fn start(&self, options: &[&str]) {
        let start = self.stockade(&["start", "b", "--backend", self.backend]);
        start.args(options).run().succeeds();
    }

    #[track_caller]
    pub fn stop(&self) {
        self.cli(&["stop", "b"]).succeeds();
    }

    pub fn command(&self, options: &[&str], line: &str) -> Invocation {
        self.shell(&self.options(options), line)
    }

    /// Runs a shell line in it.
    #[track_caller]
    pub fn inside(&self, line: &str) -> Ran {
        self.command(&[], line).run()
    }

    #[track_caller]
    pub fn report(&self, options: &[&str], line: &str) -> Value {
        self.result(&self.options(options), line)
    }

    /// A command that has got as far as `line`.
    #[track_caller]
    pub fn spawn(&self, options: &[&str], line: &str) -> Running {
        let running = self
            .command(options, &format!("echo ready; {line}"))
            .spawn();
        running.wait_for("ready");
        running
    }

    #[track_caller]
    pub fn cli(&self, args: &[&str]) -> Ran {
        self.stockade(args).run()
    }

    #[track_caller]
    pub fn listed(&self) -> Vec<Value> {
        let list = self.cli(&["ps", "--json"]).succeeds().json();
        list["boxes"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.listed()[0]["pid"].as_i64().unwrap() as i32).unwrap()
    }

    /// Kills its keeper, and waits until that is gone.
    #[track_caller]
    pub fn kill(&self) {
        kill_process(self.pid(), Signal::KILL).unwrap();
        eventually("the keeper has gone", || self.listed().is_empty());
    }

    /// Its draft's changes, such as `added new`.
    #[track_caller]
    pub fn changes(&self) -> Vec<String> {
        let diff = self.cli(&["diff", "b", "--json"]).succeeds().json();
        let line = |it: &Value| {
            format!(
                "{} {}",
                it["kind"].as_str().unwrap(),
                it["path"].as_str().unwrap()
            )
        };
        diff["paths"].as_array().unwrap().iter().map(line).collect()
    }

    /// The directory of its draft.
    pub fn draft(&self) -> String {
        self.host("echo $XDG_STATE_HOME/stockade/drafts/*/b")
            .stdout
            .trim()
            .into()
    }
}

impl Drop for Boxed<'_> {
    fn drop(&mut self) {
        let mut stop = self.stockade(&["stop", "--all"]).into_command();
        let _ = stop.current_dir("/").output();
    }
}
