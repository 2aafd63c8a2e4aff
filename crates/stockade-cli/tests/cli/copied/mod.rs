//! Runs in a copied tree: at its own path, and mounted where an overlay cannot be.

mod drafts;
mod mounted;
mod syncing;

use serde_json::Value;

use crate::support::{Invocation, Ran, World, binary, is_root};

/// The backend that is a copied tree and nothing else.
pub const ELSEWHERE: &[&str] = &["--backend", "copied_tree", "--waive", "paths,network"];

/// A way of running Stockade in which it copies the workspace.
struct Machine<'a> {
    world: &'a World,
    launcher: String,
    options: &'static [&'static str],
}

impl<'a> Machine<'a> {
    fn with_copied_tree(world: &'a World) -> Self {
        Machine {
            world,
            launcher: binary().into(),
            options: ELSEWHERE,
        }
    }

    /// Each start of Stockade is in a mount namespace of its own, in which `mounts` has been run.
    fn with_mounts(world: &'a World, mounts: &str) -> Self {
        let (user, drop) = match is_root() {
            true => ("", ""),
            false => (
                "--map-current-user --keep-caps",
                "setpriv --inh-caps=-all --ambient-caps=-all",
            ),
        };
        let inner = format!(
            "set -e\n{mounts}\ncd \"$PWD\"\nexec {drop} '{}' \"$@\"",
            binary()
        );
        let inner = world.write_script(&format!("{}/inner", world.root), &inner);
        let outer = format!("exec unshare {user} --mount '{inner}' \"$@\"");
        Machine {
            world,
            launcher: world.write_script(&format!("{}/outer", world.root), &outer),
            options: &["--backend", "linux_namespaces"],
        }
    }

    /// As in a container.
    fn with_state_on_an_overlay(world: &'a World) -> Self {
        Machine::with_mounts(world, &overlay_on(world, &world.state, "state"))
    }

    fn both(test: impl Fn(&Machine, &World)) {
        let (one, other) = (World::new(), World::new());
        test(&Machine::with_copied_tree(&one), &one);
        test(&Machine::with_state_on_an_overlay(&other), &other);
    }

    fn stockade(&self, args: &[&str]) -> Invocation {
        self.world.program(&self.launcher).args(args)
    }

    fn shell(&self, options: &[&str], line: &str) -> Invocation {
        let run = self.stockade(&["run"]).args(self.options).args(options);
        run.args(["--", "sh", "-ec", line])
    }

    #[track_caller]
    fn sh(&self, options: &[&str], line: &str) -> Ran {
        self.shell(options, line).run()
    }

    /// The result of a line that must succeed, in a copied tree.
    #[track_caller]
    fn result(&self, options: &[&str], line: &str) -> Value {
        let ran = self.sh(&[&["--json"], options].concat(), line);
        let result = ran.succeeds().json();
        assert_eq!(result["guarantees"]["filesystem"]["by"], "copied tree");
        result
    }

    /// What a line changed, each as "kind path".
    #[track_caller]
    fn changes(&self, options: &[&str], line: &str) -> Vec<String> {
        let result = self.result(options, line);
        let paths = result["changes"]["paths"].as_array().unwrap().iter();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let change = |it: &Value| format!("{} {}", text(&it["kind"]), text(&it["path"]));
        paths.map(change).collect()
    }

    #[track_caller]
    fn apply(&self, args: &[&str]) -> Ran {
        self.stockade(&["apply"]).args(args).run()
    }
}

/// A line that mounts an overlay on a directory, whose changes last from one mount to the next.
fn overlay_on(world: &World, directory: &str, name: &str) -> String {
    let layer = |part| world.mkdir(&format!("{}/layers/{name}/{part}", world.root));
    let (upper, work) = (layer("upper"), layer("work"));
    let options = format!("lowerdir={directory},upperdir={upper},workdir={work},userxattr");
    format!("mount -t overlay -o {options} overlay {directory}")
}
