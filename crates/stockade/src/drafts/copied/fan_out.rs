//! Shares a walk of a tree among the processors that no other walk is using.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};
use std::thread;

use crate::base::sync::lock;

const MOST_THREADS: usize = 8;

static SPARE_THREADS: LazyLock<AtomicUsize> = LazyLock::new(|| {
    let processors = thread::available_parallelism().map_or(1, usize::from);
    AtomicUsize::new(processors.min(MOST_THREADS) - 1)
});

struct Permit;

impl Permit {
    fn take() -> Option<Permit> {
        let taken = SPARE_THREADS.fetch_update(Relaxed, Relaxed, |spare| spare.checked_sub(1));
        taken.ok().map(|_| Permit)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        SPARE_THREADS.fetch_add(1, Relaxed);
    }
}

/// The results that `work` gives, in no order, or an error that it met. Other threads join in only
/// if two or more items are `long`.
pub fn fan_out<T: Send, R: Send, E: Send>(
    items: Vec<T>,
    is_long: impl Fn(&T) -> bool,
    work: impl Fn(T) -> Result<Option<R>, E> + Sync,
) -> Result<Vec<R>, E> {
    let long = items.iter().filter(|item| is_long(item)).count();
    let queue = Mutex::new(items.into_iter());
    let waiting = || lock(&queue);
    let drain = || -> Result<Vec<R>, E> {
        let items = std::iter::from_fn(|| waiting().next());
        let results = items.filter_map(|item| work(item).transpose());
        let results: Result<_, _> = results.collect();
        results.inspect_err(|_| *waiting() = Default::default())
    };
    thread::scope(|scope| {
        let help = |permit: Permit| {
            let helper = move || (drain(), drop(permit)).0;
            thread::Builder::new().spawn_scoped(scope, helper).ok()
        };
        let permits = (1..long).map_while(|_| Permit::take());
        let helpers: Vec<_> = permits.filter_map(help).collect();
        let mut results = drain()?;
        for helper in helpers {
            let theirs = helper.join();
            results.extend(theirs.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(results)
    })
}
