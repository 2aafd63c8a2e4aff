//! A scratch world: a home, a workspace and Stockade's directories, all the test's own.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use super::{Invocation, Ran, cgroups};

/// What every decoy holds.
pub const SECRET: &str = "decoy-5ecre7";

pub const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin";

const CONFIG: &str = ".config/stockade/config.toml";

const GIT_CONFIG: &str = "[user]\nname = Scratch User\nemail = scratch@example.invalid\n";

/// The binary under test: `$STOCKADE_TEST_BINARY`, or else the one that Cargo built.
pub fn binary() -> &'static str {
    static BINARY: LazyLock<String> = LazyLock::new(|| {
        let named = std::env::var("STOCKADE_TEST_BINARY");
        let path = checkout().join(named.as_deref().unwrap_or(env!("CARGO_BIN_EXE_stockade")));
        path.to_str().unwrap().to_owned()
    });
    &BINARY
}

/// The root of Stockade's own source tree.
pub fn checkout() -> &'static Path {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.ancestors().nth(2).unwrap()
}

/// Paths are strings because tests mostly put them in arguments and shell lines. A method that
/// takes a path accepts an absolute one, or one relative to the workspace.
pub struct World {
    /// Holds all the others.
    pub root: String,
    /// `$HOME`: mode 0700, with a git identity.
    pub home: String,
    /// `project` in the home directory, where commands start. It is empty at first.
    pub workspace: String,
    /// An empty directory that nothing grants.
    pub outside: String,
    /// `$XDG_STATE_HOME`.
    pub state: String,
    /// `$XDG_CACHE_HOME`.
    pub cache: String,
}

impl World {
    /// A world in `/var/tmp`, which unlike `/tmp` is on a disk, as a real project is.
    pub fn new() -> Self {
        Self::beneath("/var/tmp")
    }

    pub fn beneath(parent: &str) -> Self {
        let mut builder = tempfile::Builder::new();
        let root = builder.prefix("stockade-test-").tempdir_in(parent).unwrap();
        let world = Self::at(root.keep().canonicalize().unwrap().display().to_string());
        for dir in [&world.workspace, &world.outside, &world.state, &world.cache] {
            world.mkdir(dir);
        }
        world.chmod(&world.home, 0o700);
        world.write(&format!("{}/.gitconfig", world.home), GIT_CONFIG);
        world
    }

    pub(super) fn at(root: String) -> Self {
        Self {
            home: format!("{root}/home"),
            workspace: format!("{root}/home/project"),
            outside: format!("{root}/outside"),
            state: format!("{root}/state"),
            cache: format!("{root}/cache"),
            root,
        }
    }

    /// Has every run in this world use `linux_landlock`, however it is started.
    pub fn prefer_landlock(&self) {
        self.write(
            &self.in_home(CONFIG),
            "backend = \"linux_landlock\"\nwaive = [\"user\"]\n",
        );
    }

    pub fn has_namespaces(&self) -> bool {
        !fs::read_to_string(self.in_home(CONFIG)).is_ok_and(|it| it.contains("linux_landlock"))
    }

    /// Any program, unconfined, in the workspace and with only this world's environment.
    pub fn program(&self, program: &str) -> Invocation {
        let mut command = Command::new(program);
        command.current_dir(&self.workspace).env_clear().envs([
            ("PATH", SYSTEM_PATH),
            ("LANG", "C.UTF-8"),
            ("HOME", &self.home),
            ("XDG_STATE_HOME", &self.state),
            ("XDG_CACHE_HOME", &self.cache),
        ]);
        Invocation::new(command)
    }

    /// `stockade ARGS`, not yet started.
    pub fn stockade(&self, args: &[&str]) -> Invocation {
        let stockade = self.program(binary());
        match (args, cgroups::parent()) {
            (
                [
                    name @ ("run" | "sh" | "start" | "explain" | "batch" | "doctor"),
                    rest @ ..,
                ],
                Some(parent),
            ) => stockade.args([name, "--cgroup-parent", parent]).args(rest),
            _ => stockade.args(args),
        }
    }

    /// `stockade run OPTIONS -- /bin/sh -c LINE`, not yet started.
    pub fn shell(&self, options: &[&str], line: &str) -> Invocation {
        let run = self.stockade(&["run"]).args(options);
        run.args(["--", "/bin/sh", "-c", line])
    }

    /// Runs `stockade run OPTIONS -- COMMAND`.
    #[track_caller]
    pub fn run(&self, options: &[&str], command: &[&str]) -> Ran {
        let run = self.stockade(&["run"]).args(options);
        run.args(["--"]).args(command).run()
    }

    /// Runs a shell line confined.
    #[track_caller]
    pub fn sh(&self, options: &[&str], line: &str) -> Ran {
        self.shell(options, line).run()
    }

    /// Runs Python source confined, with the system's interpreter.
    #[track_caller]
    pub fn python3(&self, options: &[&str], source: &str) -> Ran {
        self.run(options, &["python3", "-c", source])
    }

    /// Runs Python source unconfined. It must succeed.
    #[track_caller]
    pub fn host_python3(&self, source: &str) -> Ran {
        self.program("python3")
            .args(["-c", source])
            .run()
            .succeeds()
    }

    /// Runs a shell line confined, with `--json`, and returns the result.
    #[track_caller]
    pub fn result(&self, options: &[&str], line: &str) -> Value {
        let ran = self.sh(&[&["--json"], options].concat(), line);
        let result = ran.json();
        assert!(result.get("error").is_none(), "refused: {ran}");
        result
    }

    /// Runs a shell line unconfined, with `$STOCKADE` naming the binary. It must succeed.
    #[track_caller]
    pub fn host(&self, line: &str) -> Ran {
        let shell = self.program("/bin/sh").env("STOCKADE", binary());
        shell.args(["-ec", line]).run().succeeds()
    }

    /// Makes the workspace a git repository with everything in it committed.
    #[track_caller]
    pub fn git_init(&self) {
        self.host("git init -q -b main; git add -A; git commit -q --allow-empty -m first");
    }

    /// The names, modes, owners, times and contents of `path` and all that is beneath it.
    #[track_caller]
    pub fn fingerprint(&self, path: &str) -> String {
        let line = r#"find "$0" -printf '%p %y %m %U:%G %T@ %C@ %l\n' -type f -exec cksum {} +"#;
        let find = self.program("sh").args(["-c", line, &self.path(path)]);
        find.run().succeeds().stdout
    }

    /// The absolute path of `path` in the home directory.
    pub fn in_home(&self, path: &str) -> String {
        format!("{}/{path}", self.home)
    }

    /// The absolute path of `path` in the directory that nothing grants.
    pub fn in_outside(&self, path: &str) -> String {
        format!("{}/{path}", self.outside)
    }

    /// Writes an executable shell script, and returns its absolute path.
    #[track_caller]
    pub fn write_script(&self, path: &str, body: &str) -> String {
        let path = self.write(path, format!("#!/bin/sh\n{body}\n"));
        self.chmod(&path, 0o755);
        path
    }

    pub fn path(&self, path: &str) -> String {
        Path::new(&self.workspace).join(path).display().to_string()
    }

    /// Makes a directory and its parents, and returns its absolute path.
    #[track_caller]
    pub fn mkdir(&self, path: &str) -> String {
        let path = self.path(path);
        fs::create_dir_all(&path).unwrap();
        path
    }

    /// Writes a file, making its parents, and returns its absolute path.
    #[track_caller]
    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.path(path);
        fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Writes a file that holds [`SECRET`], and returns its absolute path.
    #[track_caller]
    pub fn decoy(&self, path: &str) -> String {
        self.write(path, SECRET)
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// Whether there is an entry at `path`, be it only a dangling link.
    pub fn exists(&self, path: &str) -> bool {
        fs::symlink_metadata(self.path(path)).is_ok()
    }

    #[track_caller]
    pub fn chmod(&self, path: &str, mode: u32) {
        fs::set_permissions(self.path(path), Permissions::from_mode(mode)).unwrap();
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if fs::remove_dir_all(&self.root).is_err() {
            // Overlay work directories have mode 000, and a test may have mounted something.
            let line = r#"findmnt -rno TARGET | grep -F "$0/" | sort -r | xargs -r umount -l
                chmod -R u+rwx "$0"; rm -rf --one-file-system "$0""#;
            let _ = Command::new("sh").args(["-c", line, &self.root]).output();
        }
    }
}
