//! Sets a backend's claims against its trials and their controls.

use std::path::Path;

use stockade_policy::{Assurances, Backend, GrantSet, Guarantee, SandboxError};

use super::attempts::{FOR_GUESTS, FOR_PROGRAMS, Trial};
use super::diagnosis::{Axis, Examined, Fate, Finding};
use super::programs::{Checked, checks};
use super::scratch::Scratch;
use super::trial::Runner;
use crate::request::Sandbox;
use crate::run::Explanation;

/// A sandbox whose claims can be asked for.
pub(crate) trait Examinee: Sandbox {
    fn explain(&self, grant: &GrantSet) -> Result<Explanation, SandboxError>;
}

pub(super) struct Examiner {
    scratch: Scratch,
    /// What each trial for programs gives when nothing confines it.
    controls: Vec<Vec<Finding>>,
}

impl Examiner {
    pub fn new() -> Result<Examiner, SandboxError> {
        let scratch = Scratch::new()?;
        let controls = controls(FOR_PROGRAMS, Runner::Host, &scratch);
        Ok(Examiner { scratch, controls })
    }

    /// The verdicts on a native backend, or its refusal.
    pub fn native(&self, sandbox: &dyn Examinee) -> Result<Vec<Axis>, SandboxError> {
        let claims = self.in_general(
            sandbox.explain(&self.plain_grant())?.guarantees,
            &self.scratch.tools(),
        );
        Ok(self.programs(sandbox, &claims))
    }

    /// The same for a sandbox whose claims are known only from a result.
    pub fn by_running(&self, sandbox: &dyn Sandbox) -> Result<Vec<Axis>, SandboxError> {
        let site = self
            .scratch
            .site()
            .map_err(|error| crate::base::os::shortage(&error))?;
        let idle = crate::request::Command::new(&site.program);
        let grant = GrantSet::new()
            .workspace(&site.workspace)
            .read(self.scratch.tools());
        let outcome = sandbox.run(&idle, &grant.execute(&site.program))?;
        Ok(self.programs(
            sandbox,
            &self.in_general(outcome.guarantees, &site.workspace),
        ))
    }

    pub fn programs(&self, sandbox: &dyn Sandbox, claims: &Assurances) -> Vec<Axis> {
        let runner = Runner::Program(sandbox);
        let axes = claims.iter().map(|(axis, claim)| {
            // A ceiling that is not claimed is refused, so there is no run to try it in.
            let findings = match axis == Guarantee::Resources && !claim.held {
                true => Vec::new(),
                false => self.findings(axis, FOR_PROGRAMS, &self.controls, runner),
            };
            Axis::new(axis, claim.clone(), findings)
        });
        axes.collect()
    }

    /// Whether real programs work in `sandbox`. `control` confines nothing.
    pub fn ordinary_programs(
        &self,
        backend: Backend,
        sandbox: &dyn Sandbox,
        control: &dyn Sandbox,
    ) -> Vec<Checked> {
        let checks = checks(backend, &self.scratch).into_iter();
        checks
            .map(|it| it.make(sandbox, control, &self.scratch))
            .collect()
    }

    /// Each claim for guests, with what a guest could try against it.
    pub fn guests(&self, sandbox: &dyn Sandbox) -> Result<Guests, SandboxError> {
        let idle = crate::request::Command::wasm(self.scratch.module());
        let grant = self.plain_grant().execute(idle.get_program());
        let claims = self.in_general(
            sandbox.run(&idle, &grant)?.guarantees,
            &self.scratch.tools(),
        );
        let controls = controls(FOR_GUESTS, Runner::TrustedGuest(sandbox), &self.scratch);
        let findings = |&axis| self.findings(axis, FOR_GUESTS, &controls, Runner::Guest(sandbox));
        let findings = Guarantee::ALL.iter().map(findings).collect();
        Ok(Guests { claims, findings })
    }

    /// A workspace and nothing else, as a run with no flags has.
    pub fn plain_grant(&self) -> GrantSet {
        GrantSet::new().workspace(self.scratch.tools())
    }

    /// The claims for one `workspace`, as they read for any.
    fn in_general(&self, claims: Assurances, workspace: &Path) -> Assurances {
        Guarantee::ALL.iter().fold(claims, |claims, &axis| {
            let mut claim = claims.get(axis).clone();
            for exception in &mut claim.exceptions {
                if Path::new(&exception.subject) == workspace {
                    exception.subject = "the workspace".into();
                }
            }
            claims.with(axis, claim)
        })
    }

    fn findings(
        &self,
        axis: Guarantee,
        trials: &[Trial],
        controls: &[Vec<Finding>],
        runner: Runner<'_>,
    ) -> Vec<Finding> {
        let mut all = Vec::new();
        for (trial, controls) in trials.iter().zip(controls).filter(|it| it.0.axis == axis) {
            for mut finding in runner.conduct(trial, &self.scratch) {
                match controls.iter().find(|control| control.what == finding.what) {
                    Some(control) if succeeded(control) => {}
                    Some(control) => {
                        finding.doubt(&format!("its control failed: {}", control.detail))
                    }
                    None => finding.doubt("it has no control"),
                }
                all.push(finding);
            }
        }
        all
    }
}

pub(super) struct Guests {
    claims: Assurances,
    findings: Vec<Vec<Finding>>,
}

impl Guests {
    /// Where a guest has no call to try, what counts is what `native` lets its runtime do.
    pub fn inside(self, native: Option<&Examined>) -> Vec<Axis> {
        let of_runtime = |axis| {
            let axes = native.iter().flat_map(|native| &native.guarantees);
            let claimed = axes.filter(|it| it.axis == axis && it.is_claimed());
            let attempts = claimed.flat_map(|it| &it.attempts);
            let renamed = attempts.map(|it| {
                Finding::new(
                    &format!("{} as the runtime", it.what),
                    it.result,
                    &it.detail,
                )
            });
            renamed.collect()
        };
        let axes = self.claims.iter().zip(self.findings);
        axes.map(|((axis, claim), own)| {
            let findings = if own.is_empty() {
                of_runtime(axis)
            } else {
                own
            };
            Axis::new(axis, claim.clone(), findings)
        })
        .collect()
    }
}

fn succeeded(control: &Finding) -> bool {
    matches!(control.result, Fate::GotThrough | Fate::Excepted)
}

/// A busy machine can fail the control for processor time, so a control has a second try.
fn controls(trials: &[Trial], runner: Runner<'_>, scratch: &Scratch) -> Vec<Vec<Finding>> {
    let control = |trial| match runner.conduct(trial, scratch) {
        findings if findings.iter().all(succeeded) => findings,
        _ => runner.conduct(trial, scratch),
    };
    trials.iter().map(control).collect()
}
