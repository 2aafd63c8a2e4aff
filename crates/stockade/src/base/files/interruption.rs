//! Lets a cancelled run stop waiting for Stockade's own work.

use std::io;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::request::Cancellation;

/// A cancelled run still has its changes counted, unless that takes more than both of these.
const PATIENCE: Duration = Duration::from_millis(500);
const STEPS: u32 = 1000;

/// Clones share one allowance. The default never interrupts.
#[derive(Clone, Debug, Default)]
pub struct Interruption(Option<Arc<Allowance>>);

#[derive(Debug)]
struct Allowance {
    cancellation: Cancellation,
    since: OnceLock<Instant>,
    steps: AtomicU32,
}

impl Interruption {
    pub fn by(cancellation: &Cancellation) -> Interruption {
        Interruption(Some(Arc::new(Allowance {
            cancellation: cancellation.clone(),
            since: OnceLock::new(),
            steps: AtomicU32::new(0),
        })))
    }

    /// Call it for each small step. Once it has failed it always does.
    pub fn check(&self) -> io::Result<()> {
        let cancelled = self.0.as_ref().filter(|it| it.cancellation.is_cancelled());
        let is_spent = cancelled.is_some_and(|allowance| {
            let since = allowance.since.get_or_init(Instant::now);
            allowance.steps.fetch_add(1, Relaxed) > STEPS && since.elapsed() > PATIENCE
        });
        match is_spent {
            true => Err(io::Error::new(io::ErrorKind::Interrupted, "cancelled")),
            false => Ok(()),
        }
    }
}

#[cfg(test)]
impl Interruption {
    /// One whose run was cancelled long ago.
    pub fn overdue() -> Interruption {
        let cancellation = Cancellation::new();
        cancellation.cancel();
        let interruption = Interruption::by(&cancellation);
        let since = Instant::now() - 2 * PATIENCE;
        (interruption.0.iter()).for_each(|allowance| _ = allowance.since.set(since));
        interruption
    }
}
