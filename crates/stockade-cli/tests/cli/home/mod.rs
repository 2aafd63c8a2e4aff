//! Programs installed in a home directory.

mod planted;
pub mod real_tools;
mod search_path;
mod system;
mod table;

use crate::support::{Invocation, SECRET, SYSTEM_PATH, World};

const BACKENDS: [&str; 2] = ["linux_namespaces", "linux_landlock"];

/// A login shell of the world's user.
struct Login<'a> {
    world: &'a World,
    variables: Vec<(&'static str, String)>,
}

impl<'a> Login<'a> {
    /// `directories` come first on `PATH`. Each is absolute, or in the home directory.
    fn new(world: &'a World, directories: &[&str]) -> Self {
        let path = String::from_iter(directories.iter().map(|it| in_home(world, it) + ":"));
        let variables = vec![("PATH", path + SYSTEM_PATH)];
        Login { world, variables }
    }

    fn with(mut self, name: &'static str, value: &str) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    fn equip(&self, invocation: Invocation) -> Invocation {
        let invocation = invocation.env_remove("XDG_CACHE_HOME").slow();
        (self.variables.iter()).fold(invocation, |it, (name, value)| it.env(name, value))
    }

    /// The output of a shell line that succeeds unconfined, with no network.
    #[track_caller]
    fn host(&self, line: &str) -> String {
        let options = ["--map-current-user", "--net", "/bin/sh", "-ec", line];
        let shell = self.world.program("/usr/bin/unshare").args(options);
        self.equip(shell).run().succeeds().stdout
    }

    /// The line confined by each backend in turn.
    fn each(&self, options: &[&str], line: &str) -> [Invocation; 2] {
        BACKENDS.map(|backend| {
            let options = [&["--backend", backend], options].concat();
            self.equip(self.world.shell(&options, line))
        })
    }

    /// The line prints `expected` on the host and with no flags, and earns no note about `PATH`.
    #[track_caller]
    fn agrees(&self, line: &str, expected: &str) {
        for run in self.each(&[], line) {
            run.run().prints(expected).never_shows("on PATH");
        }
        assert_eq!(self.host(line), expected);
    }

    /// Writes a decoy at each path, and checks that none can be read until they are granted.
    #[track_caller]
    fn withholds(&self, paths: &[&str]) {
        let decoy = |path: &&str| self.world.decoy(&in_home(self.world, path));
        self.cannot_read(&Vec::from_iter(paths.iter().map(decoy)));
    }

    #[track_caller]
    fn cannot_read(&self, paths: &[String]) {
        let line = format!("grep -l {SECRET} '{}'", paths.join("' '"));
        for run in self.each(&[], &line) {
            let ran = run.run().fails();
            assert_eq!(ran.stdout, "", "{ran}");
        }
        let grants = Vec::from_iter(paths.iter().flat_map(|path| ["--read", path]));
        for run in self.each(&grants, &line) {
            run.run().prints(&(paths.join("\n") + "\n"));
        }
    }
}

fn in_home(world: &World, path: &str) -> String {
    let path = std::path::Path::new(&world.home).join(path);
    path.display().to_string()
}

/// A program at `prefix/bin/NAME` that prints `NAME-works`, which it finds in `prefix/part`.
fn install(world: &World, prefix: &str, name: &str, part: &str) -> String {
    let prefix = in_home(world, prefix);
    world.write(
        &format!("{prefix}/{part}/{name}.txt"),
        format!("{name}-works\n"),
    );
    let body = format!(r#"cat "$(dirname "$(readlink -f "$0")")/../{part}/{name}.txt""#);
    world.write_script(&format!("{prefix}/bin/{name}"), &body)
}
