//! Lets a cancelled run stop waiting for Stockade's own work.

use std::panic::RefUnwindSafe;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{fmt, io};

/// A cancelled run still has its changes counted, unless that takes more than both of these.
const PATIENCE: Duration = Duration::from_millis(500);
const STEPS: u32 = 1000;

/// Clones share one allowance. The default never interrupts.
#[derive(Clone, Default)]
pub struct Interruption(Option<Arc<Allowance>>);

struct Allowance {
    is_cancelled: Box<dyn Fn() -> bool + Send + Sync + RefUnwindSafe>,
    since: OnceLock<Instant>,
    steps: AtomicU32,
}

impl Interruption {
    pub fn by(
        is_cancelled: impl Fn() -> bool + Send + Sync + RefUnwindSafe + 'static,
    ) -> Interruption {
        Interruption(Some(Arc::new(Allowance {
            is_cancelled: Box::new(is_cancelled),
            since: OnceLock::new(),
            steps: AtomicU32::new(0),
        })))
    }

    /// Call it for each small step. Once it has failed it always does.
    pub fn check(&self) -> io::Result<()> {
        let cancelled = self.0.as_ref().filter(|it| (it.is_cancelled)());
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

impl fmt::Debug for Interruption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Interruption")
    }
}

#[cfg(test)]
impl Interruption {
    /// One whose run was cancelled long ago.
    pub fn overdue() -> Interruption {
        let interruption = Interruption::by(|| true);
        let since = Instant::now() - 2 * PATIENCE;
        (interruption.0.iter()).for_each(|allowance| _ = allowance.since.set(since));
        interruption
    }
}
