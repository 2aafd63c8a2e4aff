//! The backends for machines without namespaces, and how a machine comes to get them.

mod copied_tree;
mod loopback;
mod machines;
mod network;
mod original;
mod paths;
mod processes;
mod work;

use serde_json::Value;

use crate::support::{Invocation, Ran, World, binary};

/// `linux_landlock` on a kernel with this ABI version. A release build ignores the version.
struct Kernel<'a>(&'a World, &'static str);

/// The oldest Landlock that Stockade uses, where init does the most, and this machine's own.
fn kernels(world: &World) -> [Kernel<'_>; 2] {
    ["2", "999"].map(|abi| Kernel(world, abi))
}

impl Kernel<'_> {
    fn command(&self, options: &[&str], command: &[&str]) -> Invocation {
        let run = self.0.stockade(&["run", "--backend", "linux_landlock"]);
        let run = run.env("STOCKADE_TEST_LANDLOCK_ABI", self.1);
        run.args(options).args(["--"]).args(command)
    }

    #[track_caller]
    fn sh(&self, options: &[&str], line: &str) -> Ran {
        self.command(options, &["sh", "-c", line]).run()
    }

    #[track_caller]
    fn python3(&self, options: &[&str], source: &str) -> Ran {
        self.command(options, &["python3", "-c", source]).run()
    }

    #[track_caller]
    fn result(&self, options: &[&str], line: &str) -> Value {
        let result = self.sh(&[&["--json"], options].concat(), line).json();
        assert_eq!(result["backend"], "linux_landlock", "{result:#}");
        result
    }
}

/// Python that tries each statement after `prelude`, and prints those that succeed.
fn attempts(prelude: &str, statements: &[&str]) -> String {
    format!(
        "{prelude}\nfor statement in {statements:?}:\n    try: exec(statement); print(statement)\n    except OSError: pass"
    )
}

/// What `attempts` prints when every statement succeeds.
fn all(statements: &[&str]) -> String {
    statements.join("\n") + "\n"
}

/// `stockade ARGS` with user namespaces blocked. The limit is that of a namespace of the test's own.
fn without_namespaces(world: &World, args: &[&str]) -> Invocation {
    let block = r#"echo 0 > /proc/sys/user/max_user_namespaces &&
        exec setpriv --inh-caps -all --ambient-caps -all "$@""#;
    let options = ["--map-current-user", "--keep-caps", "sh", "-c", block, "sh"];
    let unshare = world.program("unshare").args(options);
    unshare.args([binary()]).args(args)
}
