//! Starts ordinary programs, which may fail in a sandbox that stops every attempt.
//!
//! A failure takes no guarantee away, since the only other backend there confines nothing.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde::Serialize;
use stockade_policy::{Backend, GrantSet};

use super::scratch::Scratch;
use crate::request::{Command, Sandbox};

/// The first start of a compiler takes seconds.
const PATIENCE: Duration = Duration::from_secs(60);

/// A command that exits with 0 where it works.
pub(super) struct Check {
    what: &'static str,
    command: Command,
    fix: String,
}

/// What came of one check.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Checked {
    pub what: &'static str,
    pub result: Verdict,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Verdict {
    Works,
    Fails,
    /// It fails with nothing in the way too, as a program does that is not installed.
    Inconclusive,
}

impl Check {
    fn new(what: &'static str, program: impl AsRef<Path>, words: &[&str], fix: &str) -> Check {
        let command = Command::new(program.as_ref()).args(words);
        Check {
            what,
            command: command.null_stdin().timeout(PATIENCE),
            fix: fix.into(),
        }
    }

    /// `control` confines nothing.
    pub fn make(&self, sandbox: &dyn Sandbox, control: &dyn Sandbox, scratch: &Scratch) -> Checked {
        let (result, detail) = match self.run(sandbox, scratch) {
            Ok(()) => (Verdict::Works, String::new()),
            Err(why) => match self.run(control, scratch) {
                Ok(()) => (Verdict::Fails, why),
                Err(why) => (Verdict::Inconclusive, format!("its control failed: {why}")),
            },
        };
        Checked {
            what: self.what,
            result,
            detail,
            fix: (result == Verdict::Fails).then(|| self.fix.clone()),
        }
    }

    fn run(&self, sandbox: &dyn Sandbox, scratch: &Scratch) -> Result<(), String> {
        let site = scratch.site().map_err(|error| error.to_string())?;
        let grant = GrantSet::new().workspace(&site.workspace);
        let grant = (grant.read(scratch.tools())).execute(self.command.get_program());
        let outcome = (sandbox.run(&self.command, &grant)).map_err(|error| error.to_string())?;
        if outcome.success() {
            return Ok(());
        }
        let said = outcome.stderr_text();
        let last = said.lines().rfind(|line| !line.trim().is_empty());
        Err(last.map_or_else(|| format!("{:?}", outcome.status), String::from))
    }
}

/// The backends of Linux have none: the test suite runs real programs on them.
pub(super) fn checks(backend: Backend, scratch: &Scratch) -> Vec<Check> {
    match backend {
        Backend::MacosSeatbelt => for_macos(has_developer_tools()),
        Backend::WindowsJobObject => {
            let drive = std::env::var("SystemDrive").unwrap_or_else(|_| "C:".into());
            for_windows(&scratch.program(), &format!("{drive}\\"))
        }
        _ => Vec::new(),
    }
}

/// Without them, each of Apple's shims opens a window that offers to install them.
fn has_developer_tools() -> bool {
    let mut select = std::process::Command::new("/usr/bin/xcode-select");
    let selected = select.arg("-p").stdin(Stdio::null()).output();
    selected.is_ok_and(|it| it.status.success())
}

const REPORT: &str = "report this with the output of `stockade doctor --json`";

const PYTHON: &str = "\
import concurrent.futures, multiprocessing.shared_memory, shutil, socket
open('a', 'w').close()
shutil.copy2('a', 'b')
memory = multiprocessing.shared_memory.SharedMemory(create=True, size=1)
memory.close()
memory.unlink()
socket.if_nameindex()
with concurrent.futures.ProcessPoolExecutor(1) as pool:
    pool.submit(abs, 1).result()
";

fn for_macos(has_developer_tools: bool) -> Vec<Check> {
    let line = |what, shell, line| Check::new(what, shell, &["-c", line], REPORT);
    let here_document = "/bin/cat <<END\ntext\nEND";
    let mut checks = vec![
        line("mktemp", "/bin/sh", r#"/bin/rm "$(/usr/bin/mktemp)""#),
        line("a here-document in bash", "/bin/bash", here_document),
        line("a here-document in zsh", "/bin/zsh", here_document),
    ];
    if has_developer_tools {
        let fix = format!("run it once outside, so that xcrun has found it; or else {REPORT}");
        let compile = "echo 'int main(void) { return 0; }' > a.c && /usr/bin/cc a.c && ./a.out";
        let python = "Python's file copies, shared memory and process pools";
        checks.extend([
            Check::new("git", "/usr/bin/git", &["init", "-q"], &fix),
            Check::new("cc", "/bin/sh", &["-c", compile], &fix),
            Check::new(python, "/usr/bin/python3", &["-c", PYTHON], &fix),
        ]);
    }
    checks
}

fn for_windows(probe: &Path, root: &str) -> Vec<Check> {
    let null = "as an administrator, after each boot, open \\Device\\Null to ALL APPLICATION \
        PACKAGES, as `wxc-host-prep prepare-null-device` of Microsoft's mxc does";
    let drive = format!(
        "as an administrator, once, run `icacls {root} /grant \"*S-1-15-2-1:(RA,REA,RC,S)\"`, \
         which lets every AppContainer read the attributes of {root} and not list it"
    );
    let fix = format!("apply any fix above; or else use WSL 2, and {REPORT}");
    let powershell = ["-NoProfile", "-NonInteractive", "-Command", "Get-Item ."];
    let node = ["-e", "require('fs').realpathSync('.')"];
    let root = ["--require", "examine", root];
    vec![
        Check::new("opening NUL", probe, &["--require", "open", "NUL"], null),
        Check::new("looking at the system drive", probe, &root, &drive),
        Check::new("cmd", "cmd", &["/d", "/c", "dir", ">NUL"], &fix),
        Check::new("PowerShell", "powershell", &powershell, &fix),
        Check::new("git", "git", &["init", "-q"], &fix),
        Check::new("Node.js", "node", &node, &fix),
    ]
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::super::tests::{Tampered, bare, in_scratch_home};
    use super::*;

    #[test]
    fn a_check_fails_with_its_fix_only_where_its_control_works() {
        in_scratch_home(|| {
            let (scratch, host) = (Scratch::new().unwrap(), Tampered(bare));
            let closed = Tampered(|command: &Command, grant| {
                let missing = ["--require", "examine", "missing"];
                bare(&Command::new(command.get_program()).args(missing), grant)
            });
            let drive = |root: &str| for_windows(&scratch.program(), root).remove(1);
            let works = drive("/").make(&host, &host, &scratch);
            assert_eq!((works.result, works.fix), (Verdict::Works, None));
            let fails = drive("/").make(&closed, &host, &scratch);
            assert_eq!(fails.result, Verdict::Fails);
            assert!(fails.detail.contains("os error 2"), "{fails:?}");
            assert!(fails.fix.unwrap().contains("icacls / /grant"));
            let unshown = drive("missing").make(&closed, &host, &scratch);
            assert_eq!((unshown.result, unshown.fix), (Verdict::Inconclusive, None));
        });
    }
}
