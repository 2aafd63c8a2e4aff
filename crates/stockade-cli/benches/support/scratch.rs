use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

/// The release form, which `scripts/bench` names, or else the binary that Cargo built.
pub const BINARY: &str = match option_env!("STOCKADE_BENCH_BINARY") {
    Some(named) => named,
    None => env!("CARGO_BIN_EXE_stockade"),
};

/// Names a copy of that binary, for a user who cannot reach it.
pub const COPY: &str = "STOCKADE_BENCH_COPY";

/// A home on a disk, with an empty workspace and Stockade's state in it. Dropping it removes it.
pub struct Scratch {
    pub home: PathBuf,
    pub workspace: PathBuf,
}

impl Scratch {
    pub fn new() -> Self {
        let mut builder = tempfile::Builder::new();
        let home = builder.prefix("stockade-bench-").tempdir_in("/var/tmp");
        let home = home.unwrap().keep();
        let workspace = home.join("project");
        fs::create_dir(&workspace).unwrap();
        Self { home, workspace }
    }

    /// Any program, in the workspace and with only this home's environment.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.workspace).env_clear();
        command.env("PATH", "/usr/local/bin:/usr/bin:/bin");
        command.env("HOME", &self.home);
        command
    }

    pub fn stockade(&self, args: &[&str]) -> Command {
        let mut command = self.program(std::env::var_os(COPY).unwrap_or(BINARY.into()));
        command.args(args);
        command
    }

    /// Puts `count` small files in the workspace, as `d0/f0`, a hundred to a directory.
    pub fn fill(&self, count: usize) {
        for index in 0..count {
            let dir = self.workspace.join(format!("d{}", index / 100));
            if index % 100 == 0 {
                fs::create_dir_all(&dir).unwrap();
            }
            fs::write(dir.join(format!("f{}", index % 100)), format!("{index}\n")).unwrap();
        }
        // Writing them back would otherwise compete with the measurement.
        rustix::fs::syncfs(fs::File::open(&self.workspace).unwrap()).unwrap();
    }

    /// Makes the workspace a clean repository, whose index git has no reason to refresh.
    pub fn commit_all(&self) {
        let line = "git init -q; git add -A
            git -c gc.auto=0 -c user.name=a -c user.email=a@example.invalid commit -qm all
            sleep 1; git status";
        super::time(self.program("sh").args(["-ec", line]));
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Overlay work directories have mode 000.
        let line = r#"rm -rf "$0" || { chmod -R u+rwx "$0"; rm -rf "$0"; }"#;
        let mut remove = Command::new("sh");
        let _ = remove.args(["-c", line]).arg(&self.home).output();
    }
}
