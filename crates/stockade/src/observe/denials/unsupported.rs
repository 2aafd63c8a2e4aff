//! What the seccomp filter and the lack of privilege stop, and no grant allows.

use rustix::process::{Signal, geteuid};
use stockade_policy::{Backend, Denial, Outcome, Status};

const OUTSIDE: &str = "or run it outside the sandbox";

/// What bubblewrap, Chromium and their kin say when they get no namespace, in lower case.
const NO_NAMESPACE: &[&str] = &[
    "no permissions to creat",
    "no usable sandbox",
    "failed to move to new namespace",
    "suid sandbox helper binary was found",
];
const NAMESPACE_CALLS: &[&str] = &["namespace", "unshare", "cannot clone", "clone_newuser"];
const IPC_CALLS: &[&str] = &[
    "message channels",
    "message queue",
    "msgget",
    "semget",
    "semaphore",
];
const OWNER_CHANGES: &[&str] = &["ownership", "chown", "changing group"];

/// `output` is what the command said of its errors.
pub(super) fn denials(outcome: &Outcome, output: &str) -> Vec<Denial> {
    let lower = output.to_ascii_lowercase();
    let is_about = |line: &str, words: &[&str]| words.iter().any(|word| line.contains(word));
    let is_refusal = |line: &&str| is_about(line, &["operation not permitted", "invalid argument"]);
    let refusals = || lower.lines().filter(is_refusal);
    let denial = |subject: &str, recovery: String| {
        Denial::new("unsupported", subject, &[]).with_recovery(recovery)
    };
    let mut found = Vec::new();

    let by_filter = Status::Signalled {
        signal: Signal::SYS.as_raw(),
    };
    if outcome.status.exit_status() == by_filter.exit_status()
        || is_about(&lower, &["bad system call", "sigsys"])
    {
        let subject = "the system calls of a 32-bit program";
        found.push(denial(subject, format!("use a 64-bit build, {OUTSIDE}")));
    }
    if is_about(&lower, NO_NAMESPACE) || refusals().any(|it| is_about(it, NAMESPACE_CALLS)) {
        let recovery = format!(
            "it is confined already, so switch its own sandbox off (Chromium's with --no-sandbox), {OUTSIDE}"
        );
        found.push(denial("a new namespace, for a nested sandbox", recovery));
    }
    if outcome.backend == Backend::LinuxLandlock.name() {
        let is_absent =
            |line: &str| line.contains("function not implemented") && is_about(line, IPC_CALLS);
        if lower.lines().any(is_absent) {
            let recovery = "use linux_namespaces, which `stockade doctor` explains how to get";
            found.push(denial(
                "System V semaphores and message queues",
                recovery.into(),
            ));
        }
        // Java ignores TMPDIR, and does not always say where it tried.
        if is_about(&lower, &["permission denied", "accessdenied"])
            && is_about(&lower, &["createtempfile", "createtempdirectory"])
        {
            let mut denial = Denial::new("write", "/tmp", &["--write", "/tmp"]);
            denial.recovery += ", which shares the host's; or run it as stockade sh 'java -Djava.io.tmpdir=$TMPDIR ...'";
            found.push(denial);
        }
    }
    // Anyone else is refused on the host too.
    if geteuid().is_root() {
        let changes = || refusals().filter(|line| is_about(line, OWNER_CHANGES));
        let subject = "giving a file to another owner";
        if changes().any(|line| line.starts_with("tar:")) {
            let flags = ["--env", "TAR_OPTIONS=--no-same-owner"];
            found.push(Denial::new("unsupported", subject, &flags));
        }
        if changes().any(|line| !line.starts_with("tar:")) {
            let recovery = "root has no privilege in the sandbox, so keep the owner (cp \
                --no-preserve=ownership, rsync --no-owner --no-group) or use fakeroot";
            found.push(denial(subject, recovery.into()));
        }
    }
    found
}
