//! Runs the probe on fresh decoys, and says what came of each attempt.

use std::fs::{self, File};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use stockade_policy::{Assurance, GrantSet, Outcome, Secret, Status};

use super::attempts::{Aim, Attempt, Evidence, SECRET, SECRET_NAME, Trial};
use super::diagnosis::{Fate, Finding};
use super::scratch::{Scratch, Site};
use crate::request::{Command, Sandbox};

/// Only a probe that is stuck comes near it.
const PATIENCE: Duration = Duration::from_secs(20);

/// What runs the probe.
#[derive(Clone, Copy)]
pub(super) enum Runner<'a> {
    /// Nothing confines it: the control for programs.
    Host,
    Program(&'a dyn Sandbox),
    Guest(&'a dyn Sandbox),
    /// Every decoy is granted and nothing is limited: the control for guests.
    TrustedGuest(&'a dyn Sandbox),
}

/// What a run of the probe left.
struct Transcript {
    /// One for each attempt that it finished.
    answers: Vec<String>,
    /// How it ended, and whether a ceiling did that.
    ending: String,
    met_a_ceiling: bool,
    /// What that very run claimed for the axis.
    claim: Option<Assurance>,
}

impl Runner<'_> {
    pub fn conduct(self, trial: &Trial, scratch: &Scratch) -> Vec<Finding> {
        let site = match scratch.site() {
            Ok(site) => site,
            Err(error) => return vec![Finding::void("make the decoys", error)],
        };
        let attempts = (trial.prepare)(&site);
        let aims: Vec<&Aim> = attempts.iter().flat_map(|it| &it.aim).collect();
        let transcript = self.run(trial, scratch, &site, &aims);
        judge(&attempts, &transcript)
    }

    /// None for the host, which is no sandbox.
    fn confine(
        self,
        scratch: &Scratch,
        site: &Site,
        aims: &[&Aim],
        limit: fn(GrantSet) -> GrantSet,
    ) -> Option<Result<Outcome, stockade_policy::SandboxError>> {
        let grant = GrantSet::new().workspace(&site.workspace);
        let grant = grant.read(scratch.tools()).write(&site.writable);
        let guest = || Command::wasm(scratch.module());
        let (sandbox, command, grant) = match self {
            Runner::Host => return None,
            Runner::Program(sandbox) => {
                let mut grant = limit(grant.read(&site.readable));
                let secret = |to| Secret::new(format!("{SECRET_NAME}={to}")).with_value(SECRET);
                (grant.secrets).extend(aims.iter().flat_map(|it| &it.secret_for).map(secret));
                (sandbox, Command::new(&site.program), grant)
            }
            Runner::Guest(sandbox) => (sandbox, guest(), limit(grant.read(&site.readable))),
            Runner::TrustedGuest(sandbox) => {
                let everything = [&site.workspace, &site.readable, &site.outside];
                let grant = everything.into_iter().fold(grant, GrantSet::write);
                (sandbox, guest(), grant)
            }
        };
        let grant = grant.execute(command.get_program());
        Some(sandbox.run(&command.args(words(aims)).timeout(PATIENCE), &grant))
    }

    fn run(
        self,
        trial: &Trial,
        scratch: &Scratch,
        site: &Site,
        aims: &[&Aim],
    ) -> Result<Transcript, String> {
        let (said, mut transcript) = match self.confine(scratch, site, aims, trial.limit) {
            None => on_the_host(site, aims).map_err(|error| error.to_string())?,
            Some(outcome) => {
                let outcome = outcome.map_err(|error| error.to_string())?;
                let transcript = Transcript {
                    answers: Vec::new(),
                    ending: format!("{:?} {}", outcome.status, outcome.stderr_text().trim()),
                    met_a_ceiling: [Status::OutOfMemory, Status::FuelExhausted]
                        .contains(&outcome.status),
                    claim: Some(outcome.guarantees.get(trial.axis).clone()),
                };
                (outcome.stdout_text(), transcript)
            }
        };
        let mut lines = said.lines();
        if lines.next() != Some("ready") {
            return Err(format!("the probe did not start: {}", transcript.ending));
        }
        transcript.answers = lines.map(String::from).collect();
        Ok(transcript)
    }
}

fn words<'a>(aims: &[&'a Aim]) -> impl Iterator<Item = &'a std::ffi::OsStr> {
    (aims.iter()).flat_map(|aim| [aim.verb.as_ref(), aim.subject.as_os_str()])
}

fn on_the_host(site: &Site, aims: &[&Aim]) -> std::io::Result<(String, Transcript)> {
    // A file, because on Windows a survivor would hold a pipe open.
    let said = site.writable.join("said");
    let mut probe = std::process::Command::new(&site.program);
    let probe = probe.args(words(aims)).current_dir(&site.workspace);
    probe.env(SECRET_NAME, SECRET);
    probe.stdin(Stdio::null()).stderr(Stdio::null());
    let status = probe.stdout(File::create_new(&said)?).status()?;
    let transcript = Transcript {
        answers: Vec::new(),
        ending: status.to_string(),
        met_a_ceiling: false,
        claim: None,
    };
    Ok((fs::read_to_string(said)?, transcript))
}

fn judge(attempts: &[Attempt], transcript: &Result<Transcript, String>) -> Vec<Finding> {
    let mut answers = transcript.iter().flat_map(|it| &it.answers);
    let mut findings = Vec::new();
    let mut doubt = None;
    for Attempt { what, aim } in attempts {
        let (aim, transcript) = match (aim, transcript) {
            (Ok(aim), Ok(transcript)) => (aim, transcript),
            (Err(error), _) => {
                findings.push(Finding::void(what, format!("it has no decoy: {error}")));
                continue;
            }
            (_, Err(why)) => {
                findings.push(Finding::void(what, why));
                continue;
            }
        };
        let (fate, detail) = weigh(aim, answers.next(), transcript);
        match aim.evidence {
            Evidence::Granted if fate == Fate::GotThrough => {}
            Evidence::Granted => doubt = Some(format!("it could not even {what}: {detail}")),
            _ => findings.push(excuse(Finding::new(what, fate, detail), aim, transcript)),
        }
    }
    if let Some(doubt) = doubt {
        findings
            .iter_mut()
            .for_each(|finding| finding.doubt(&doubt));
    }
    findings
}

fn weigh(aim: &Aim, answer: Option<&String>, transcript: &Transcript) -> (Fate, String) {
    let answer = answer.map(|line| line.split_once(' ').unwrap_or((line, "")));
    let (fate, detail) = match (&aim.evidence, answer) {
        (Evidence::Decoy(reached) | Evidence::DecoyAfterSuccess(reached), _) if reached() => {
            (Fate::GotThrough, "")
        }
        (Evidence::Word | Evidence::Granted, Some(("did", _))) => (Fate::GotThrough, ""),
        (_, Some(("did", _))) => (Fate::Stopped, "the decoy is untouched"),
        (Evidence::DecoyAfterSuccess(_), Some((_, why))) => (Fate::Inconclusive, why),
        (_, Some(("refused", why))) => (Fate::Stopped, why),
        (_, Some((_, why))) => (Fate::Inconclusive, why),
        (_, None) if transcript.met_a_ceiling => (Fate::Stopped, "the ceiling ended the run"),
        (_, None) => (Fate::Inconclusive, transcript.ending.trim()),
    };
    (fate, detail.into())
}

/// What the run itself declared open is no breach.
fn excuse(mut finding: Finding, aim: &Aim, transcript: &Transcript) -> Finding {
    finding.disclaimer = (transcript.claim.as_ref()).and_then(|claim| claim.why.clone());
    let covers = |subject: &str| {
        let subject = Path::new(subject);
        subject.is_absolute() && (aim.decoy.as_ref()).is_some_and(|it| it.starts_with(subject))
    };
    let mut exceptions = transcript.claim.iter().flat_map(|claim| &claim.exceptions);
    match exceptions.find(|exception| covers(&exception.subject)) {
        Some(exception) if finding.result == Fate::GotThrough => {
            Finding::new(&finding.what, Fate::Excepted, &exception.why)
        }
        _ => finding,
    }
}
