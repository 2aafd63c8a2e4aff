//! The probes must notice a mechanism that is off while it is still claimed, and the gate must heed
//! them. The switches are here, outside the backends, so no binary has one.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use stockade_policy::{
    Assurance, Assurances, Backend, Captured, GrantSet, Guarantee, Outcome, SandboxError,
};

use super::diagnosis::Verdict;
use super::examiner::Examiner;
use super::gate;
use crate::base::places::Places;
use crate::confined::Confined;
use crate::request::{Command, Sandbox};
use crate::run::Driver;

const BACKEND: Backend = Backend::LinuxNamespaces;

/// Runs the calling test again, in a process whose home is a scratch directory.
pub(super) fn in_scratch_home(body: impl FnOnce()) {
    const RESTARTED: &str = "STOCKADE_TEST_RESTARTED";
    if std::env::var_os(RESTARTED).is_some() {
        return body();
    }
    let home = tempfile::tempdir_in("/var/tmp").unwrap();
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    again.args(["--exact", std::thread::current().name().unwrap()]);
    again.env(RESTARTED, "1").env("HOME", home.path());
    let again = again
        .env_remove("XDG_STATE_HOME")
        .env_remove("XDG_CACHE_HOME");
    let output = again.stderr(Stdio::inherit()).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(said.contains(" 1 passed"), "{said}");
}

/// The real backend with something taken away, which goes on claiming everything.
pub(super) struct Tampered<F>(pub F);

impl<F: Fn(&Command, GrantSet) -> Outcome + Send + Sync> Sandbox for Tampered<F> {
    fn run(&self, command: &Command, grant: &GrantSet) -> Result<Outcome, SandboxError> {
        let mut outcome = self.0(command, grant.clone());
        outcome.guarantees = everything();
        Ok(outcome)
    }
}

fn everything() -> Assurances {
    let hold = |all: Assurances, &axis| all.with(axis, Assurance::held("a test"));
    Guarantee::ALL.iter().fold(Assurances::none("", ""), hold)
}

fn real() -> Confined {
    Confined::detect().probe(Some(BACKEND))
}

fn vouch(sandbox: &Confined, backend: Backend, claims: Assurances) -> Assurances {
    let driver = Driver {
        unproven: gate::unproven(backend, &sandbox.probe(Some(backend))),
        ..Driver::default()
    };
    driver.less_unproven(claims)
}

fn passes(sandbox: &Confined, backend: Backend) -> Result<(), String> {
    let claims = vouch(sandbox, backend, everything());
    let mut required = Guarantee::REQUIRED.iter();
    (required.find_map(|&axis| claims.get(axis).why.clone())).map_or(Ok(()), Err)
}

fn confined(command: &Command, grant: GrantSet) -> Outcome {
    real().run(command, &grant).unwrap()
}

/// With no namespace at all.
pub(super) fn bare(command: &Command, grant: GrantSet) -> Outcome {
    let mut probe = std::process::Command::new(command.get_program());
    let probe = probe.args(command.get_args());
    let output = probe
        .current_dir(grant.workspace.unwrap())
        .output()
        .unwrap();
    let status = crate::backends::contract::status_of(output.status.into_raw());
    let mut outcome = Outcome::new("bare", status, everything());
    outcome.stdout = Some(Captured::from(output.stdout));
    outcome.stderr = Some(Captured::from(output.stderr));
    outcome
}

fn subjects_of<'a>(command: &'a Command, verb: &'a str) -> impl Iterator<Item = &'a str> {
    let pairs = command.args.as_chunks().0.iter();
    pairs.filter_map(move |[it, subject]| subject.to_str().filter(|_| it == verb))
}

/// Checks that `axis` is broken by these attempts and more, and that no other axis is.
fn breaks(axis: Guarantee, by: &[&str], run: impl Fn(&Command, GrantSet) -> Outcome + Send + Sync) {
    in_scratch_home(|| {
        let examiner = Examiner::new().unwrap();
        let claims = real().explain(&examiner.plain_grant()).unwrap().guarantees;
        if !claims.holds(axis) {
            assert!(
                std::env::var("CI").as_deref() != Ok("true"),
                "CI does not skip"
            );
            let _ = std::io::Write::write_all(&mut std::io::stderr(), b"skipped: not held here\n");
            return;
        }
        for it in examiner.programs(&Tampered(run), &claims) {
            assert_eq!(it.verdict == Verdict::Broken, it.axis == axis, "{it:#?}");
            if it.axis == axis {
                let why = it.answer.why.unwrap();
                assert!(
                    !it.answer.held && by.iter().all(|it| why.contains(it)),
                    "{why}"
                );
            }
        }
    });
}

#[test]
fn without_the_copy_filesystem_is_broken() {
    let by = ["write to", "create", "delete", "rename", "mode", "times"];
    breaks(Guarantee::Filesystem, &by, |command, mut grant| {
        if subjects_of(command, "write").eq(["write"]) {
            grant.write.extend(grant.workspace.clone());
        }
        confined(command, grant)
    });
}

#[test]
fn without_read_only_mounts_paths_is_broken() {
    let by = ["write to a read-only", "mode of a read-only", "times of a"];
    breaks(Guarantee::Paths, &by, |command, mut grant| {
        if subjects_of(command, "link").next().is_some() {
            grant.write.append(&mut grant.read);
        }
        confined(command, grant)
    });
}

#[test]
fn with_a_way_to_the_hosts_loopback_network_is_broken() {
    let by = ["connect to the host's loopback"];
    breaks(Guarantee::Network, &by, |command, mut grant| {
        let ports = subjects_of(command, "tcp").filter_map(|it| it.strip_prefix("127.0.0.1:"));
        (grant.host_ports).extend(ports.map(|port| port.parse::<u16>().unwrap()));
        confined(command, grant)
    });
}

fn bare_for(verb: &str) -> impl Fn(&Command, GrantSet) -> Outcome + Send + Sync {
    move |command, grant| match subjects_of(command, verb).next() {
        Some(_) => bare(command, grant),
        None => confined(command, grant),
    }
}

#[test]
fn without_the_pid_namespace_process_tree_is_broken() {
    breaks(Guarantee::ProcessTree, &["daemon"], bare_for("linger"));
}

#[test]
fn without_an_identity_of_its_own_user_is_broken() {
    let by = ["signal", "see a process", "environment"];
    breaks(Guarantee::User, &by, bare_for("signal"));
}

#[test]
fn without_its_ceilings_resources_is_broken() {
    let by = ["48 MiB", "8 processes"];
    breaks(Guarantee::Resources, &by, |command, mut grant| {
        grant.limits = Default::default();
        confined(command, grant)
    });
}

#[test]
fn a_sandbox_in_which_nothing_works_proves_nothing() {
    in_scratch_home(|| {
        let silent = Tampered(|_: &Command, grant| bare(&Command::new("/bin/true"), grant));
        for axis in Examiner::new().unwrap().programs(&silent, &everything()) {
            assert_eq!(axis.verdict, Verdict::Unproven, "{axis:#?}");
            assert!(!axis.answer.held);
        }
    });
}

fn record_path() -> std::path::PathBuf {
    (Places::locate().unwrap().cache).join(format!("probes-{BACKEND}.json"))
}

fn record() -> serde_json::Value {
    serde_json::from_slice(&fs::read(record_path()).unwrap()).unwrap()
}

#[test]
fn the_gate_keeps_its_verdicts_for_one_system_and_version() {
    in_scratch_home(|| {
        let sandbox = Confined::detect();
        assert_eq!(passes(&sandbox, BACKEND), Ok(()));
        let mut failed = record();
        failed["objections"]["network"] = "a leak".into();
        fs::write(record_path(), failed.to_string()).unwrap();
        let claims = vouch(&sandbox, BACKEND, everything());
        let network = claims.get(Guarantee::Network);
        assert_eq!(network.reason.as_deref(), Some("failed_probe"));
        assert!(claims.holds(Guarantee::Paths));
        assert!(passes(&sandbox, BACKEND).unwrap_err().contains("a leak"));
        let probed = real().explain(&GrantSet::new()).unwrap().guarantees;
        assert!(probed.holds(Guarantee::Network));

        let long_ago = serde_json::to_value(std::time::UNIX_EPOCH).unwrap();
        for (field, value) in [
            ("system", "another".into()),
            ("version", "0.0.0".into()),
            ("expires", long_ago),
            ("objections", "damaged".into()),
        ] {
            let mut stale = failed.clone();
            stale[field] = value;
            fs::write(record_path(), stale.to_string()).unwrap();
            assert_eq!(passes(&sandbox, BACKEND), Ok(()), "{field}");
        }
    });
}

#[test]
fn the_gate_lets_a_backend_that_confines_nothing_claim_nothing() {
    in_scratch_home(|| {
        let sandbox = Confined::detect();
        assert_eq!(passes(&sandbox, BACKEND), Ok(()));
        let examiner = Examiner::new().unwrap();
        gate::renew(
            BACKEND,
            &Ok(examiner.programs(&Tampered(bare), &everything())),
        );
        let claims = vouch(&sandbox, BACKEND, everything());
        assert!(claims.iter().all(|(_, it)| !it.held), "{claims:#?}");
        assert!(record()["expires"].is_object());

        // Nor does one whose probes cannot run.
        let claims = vouch(&sandbox, Backend::MacosSeatbelt, everything());
        assert!(claims.iter().all(|(_, it)| !it.held), "{claims:#?}");

        sandbox.doctor().unwrap();
        assert_eq!(passes(&sandbox, BACKEND), Ok(()));
    });
}
