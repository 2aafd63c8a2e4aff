//! Keeps a backend from claiming what it has not shown on this very system.
//!
//! The verdicts are recorded in the cache, which no command can see.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use stockade_policy::{Backend, Guarantee, SandboxError};

use super::diagnosis::{Axis, Fate};
use super::examiner::{Examinee, Examiner};
use crate::base::files::read_json;
use crate::base::places::{Places, make_private};
use crate::base::sync::lock;

/// A failure may have come of a busy machine, so it is tried again after this long.
const RETRY_AFTER: Duration = Duration::from_secs(10 * 60);

/// Each axis whose probes `backend` has not passed, and why. `probe` is a sandbox of that backend.
pub(crate) fn unproven(backend: Backend, probe: &dyn Examinee) -> Vec<(Guarantee, String)> {
    let record = Record::obtain(backend, probe);
    let objection = |&axis| Some((axis, record.objection(axis)?));
    Guarantee::ALL.iter().filter_map(objection).collect()
}

/// Puts fresh verdicts in place of a record that exists, or that a run would ask for.
pub(super) fn renew(backend: Backend, axes: &Result<Vec<Axis>, SandboxError>) {
    let is_gated = matches!(backend, Backend::MacosSeatbelt | Backend::WindowsJobObject);
    if is_gated || path(backend).is_ok_and(|path| path.exists()) {
        let _ = Record::new(axes).save(backend);
    }
}

#[derive(Serialize, Deserialize)]
struct Record {
    /// None where the system cannot be told from another, and nothing is kept.
    system: Option<String>,
    version: String,
    /// When a record of a failure lapses.
    expires: Option<SystemTime>,
    /// For each axis, why it did not pass. Null is a pass.
    objections: BTreeMap<String, Option<String>>,
}

impl Record {
    fn obtain(backend: Backend, probe: &dyn Examinee) -> Record {
        // Runs that start together wait for one examination.
        static EXAMINING: Mutex<()> = Mutex::new(());
        let _guard = lock(&EXAMINING);
        Record::load(backend).unwrap_or_else(|| {
            let axes = Examiner::new().and_then(|examiner| examiner.native(probe));
            let record = Record::new(&axes);
            // Without a cache, every run is examined.
            let _ = record.save(backend);
            record
        })
    }

    fn new(axes: &Result<Vec<Axis>, SandboxError>) -> Record {
        let mut failed = axes.is_err();
        let objections = match axes {
            Ok(axes) => Vec::from_iter(axes.iter().map(|axis| {
                let objection = objection_to(axis);
                failed |= axis.is_claimed() && objection.is_some();
                objection
            })),
            Err(error) => vec![Some(error.to_string()); Guarantee::ALL.len()],
        };
        let names = Guarantee::ALL.iter().map(|axis| axis.name().to_owned());
        Record {
            system: system(),
            version: env!("CARGO_PKG_VERSION").into(),
            expires: failed.then(|| SystemTime::now() + RETRY_AFTER),
            objections: names.zip(objections).collect(),
        }
    }

    fn objection(&self, axis: Guarantee) -> Option<String> {
        let recorded = self.objections.get(axis.name()).cloned();
        let why = recorded.unwrap_or_else(|| Some("it was not tried".into()))?;
        Some(format!(
            "the probes of {axis} were not passed on this machine ({why}); see `stockade doctor`"
        ))
    }

    fn load(backend: Backend) -> Option<Record> {
        let path = path(backend).ok()?;
        make_private(path.parent()?).ok()?;
        let record: Record = read_json(&path).ok()??;
        let is_current = record.system == Some(system()?)
            && record.version == env!("CARGO_PKG_VERSION")
            && (record.expires).is_none_or(|time| SystemTime::now() < time);
        is_current.then_some(record)
    }

    fn save(&self, backend: Backend) -> io::Result<()> {
        let path = path(backend)?;
        path.parent().map(make_private).transpose()?;
        stockade_sys::files::replace(&path, &serde_json::to_vec(self)?)
    }
}

/// The gate is stricter than the doctor's table: every attempt must have shown something.
fn objection_to(axis: &Axis) -> Option<String> {
    let unshown = (axis.attempts.iter()).find(|it| it.result == Fate::Inconclusive);
    let unshown = unshown.map(|it| format!("{}: {}", it.what, it.detail));
    axis.answer.why.clone().or(unshown)
}

fn path(backend: Backend) -> io::Result<PathBuf> {
    let places = Places::locate().map_err(io::Error::other)?;
    Ok(places.cache.join(format!("probes-{backend}.json")))
}

/// Changes with each update of the system.
#[cfg(unix)]
fn system() -> Option<String> {
    let it = rustix::system::uname();
    let parts = [it.sysname(), it.release(), it.version(), it.machine()];
    Some(parts.map(|part| part.to_string_lossy()).join(" "))
}

#[cfg(windows)]
fn system() -> Option<String> {
    let kernel = PathBuf::from(std::env::var_os("SystemRoot")?).join(r"System32\ntoskrnl.exe");
    let kernel = kernel.metadata().ok()?;
    Some(format!(
        "Windows {} {:?}",
        kernel.len(),
        kernel.modified().ok()?
    ))
}
