//! Tries to break each guarantee of each backend, on decoys of its own.
//!
//! A *trial* is one run of the probe program, which makes several *attempts* on fresh decoys. Its
//! *control* is the same run with nothing in the way. An attempt counts as stopped only if its
//! control got through.

mod attempts;
mod diagnosis;
mod examiner;
mod fixes;
#[cfg_attr(target_os = "linux", allow(dead_code))]
mod gate;
mod programs;
mod scratch;
mod table;
#[cfg(all(test, target_os = "linux"))]
mod tests;
mod trial;

use std::thread::{self, Scope};

use stockade_policy::{Backend, SCHEMA, SandboxError};

use crate::request::Sandbox;
pub use diagnosis::Diagnosis;
use diagnosis::{Axis, Examined};
pub(crate) use examiner::Examinee;
use examiner::Examiner;
#[cfg_attr(target_os = "linux", allow(unused_imports))]
pub(crate) use gate::unproven;

/// Each native backend, with the system that it is for.
const NATIVE: [(Backend, Option<&str>); 5] = [
    (Backend::LinuxNamespaces, Some("Linux")),
    (Backend::LinuxLandlock, Some("Linux")),
    (Backend::MacosSeatbelt, Some("macOS")),
    (Backend::WindowsJobObject, Some("Windows")),
    (Backend::CopiedTree, None),
];

const WITH_BOXES: [Backend; 2] = [Backend::LinuxNamespaces, Backend::LinuxLandlock];

/// `probe` makes a sandbox that runs whatever holds, and `in_boxes` one that does so in a box.
/// `plain` is one with no settings.
pub(crate) fn diagnose<E: Examinee, B: Sandbox>(
    probe: impl Fn(Option<Backend>) -> E + Sync,
    in_boxes: impl Fn(Backend) -> B + Sync,
    plain: &E,
) -> Result<Diagnosis, SandboxError> {
    let (probe, in_boxes) = (&probe, &in_boxes);
    let examiner = &Examiner::new()?;
    let (natives, guests, boxes) = thread::scope(|scope| {
        let natives = NATIVE.map(|(backend, system)| {
            meanwhile(scope, move || {
                let sandbox = probe(Some(backend));
                let mut examined = examine(examiner, &sandbox, backend, system)?;
                if examined.available {
                    let control = probe(Some(Backend::CopiedTree));
                    examined.programs = examiner.ordinary_programs(backend, &sandbox, &control);
                }
                Ok::<_, SandboxError>(examined)
            })
        });
        let boxes = WITH_BOXES.map(|backend| {
            meanwhile(scope, move || {
                conclude(backend, examiner.by_running(&in_boxes(backend)))
            })
        });
        let guests = examiner.guests(&probe(Some(Backend::Wasi)));
        (
            natives.map(|finish| finish()),
            guests,
            boxes.map(|finish| finish()),
        )
    });
    let mut backends = natives.into_iter().collect::<Result<Vec<_>, _>>()?;

    let choice = |sandbox: &E| Some(sandbox.explain(&examiner.plain_grant()).ok()?.backend);
    let native = choice(&probe(None));
    let native = backends
        .iter()
        .find(|it| Some(it.name) == native.as_deref());
    let guests = guests.map(|guests| guests.inside(native));
    backends.push(conclude(Backend::Wasi, guests));
    let chosen = choice(plain);
    Ok(Diagnosis {
        schema: SCHEMA,
        chosen: chosen.unwrap_or_else(|| Backend::Unavailable.name().into()),
        backends,
        boxes: boxes.into(),
    })
}

/// Starts `work` on a thread, or failing that does it when its result is asked for.
fn meanwhile<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl Fn() -> T + Copy + Send + 'scope,
) -> impl FnOnce() -> T {
    let thread = thread::Builder::new().spawn_scoped(scope, work);
    move || match thread {
        Ok(thread) => (thread.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => work(),
    }
}

fn examine(
    examiner: &Examiner,
    sandbox: &dyn Examinee,
    backend: Backend,
    system: Option<&str>,
) -> Result<Examined, SandboxError> {
    if let Some(other) = system.filter(|it| !it.eq_ignore_ascii_case(std::env::consts::OS)) {
        let why = format!("it is for {other}");
        return Ok(Examined::unavailable(backend, why, None));
    }
    match examiner.native(sandbox) {
        // The caller's own setting is at fault, and not the machine.
        Err(error @ SandboxError::InvalidArgs(_)) => Err(error),
        axes => {
            gate::renew(backend, &axes);
            Ok(conclude(backend, axes))
        }
    }
}

fn conclude(backend: Backend, axes: Result<Vec<Axis>, SandboxError>) -> Examined {
    match axes {
        Ok(mut axes) => {
            for axis in &mut axes {
                axis.fix = fixes::for_axis(backend, axis);
            }
            Examined::available(backend, axes)
        }
        Err(error) => {
            let lacks_namespaces = backend == Backend::LinuxNamespaces
                && matches!(error, SandboxError::Unenforceable(_));
            let fix = lacks_namespaces.then(fixes::for_namespaces).flatten();
            let refusal = error.refusal().clone();
            Examined::unavailable(backend, refusal.subject, fix.or(Some(refusal.recovery)))
        }
    }
}
