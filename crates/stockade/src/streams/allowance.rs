//! The limit on a command's output, which all of its streams share.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(crate) struct Allowance {
    pub limit: Option<u64>,
    written: AtomicU64,
    /// Ends the run.
    on_excess: Box<dyn Fn() + Send + Sync>,
}

impl Allowance {
    pub fn new(limit: Option<u64>, on_excess: impl Fn() + Send + Sync + 'static) -> Allowance {
        Allowance {
            limit,
            written: AtomicU64::new(0),
            on_excess: Box::new(on_excess),
        }
    }

    /// Counts the bytes, and returns those of them that are within the limit.
    pub(super) fn admit<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        let Some(limit) = self.limit else {
            return bytes;
        };
        let left = limit.saturating_sub(self.written.fetch_add(bytes.len() as u64, Relaxed));
        if bytes.len() as u64 <= left {
            return bytes;
        }
        (self.on_excess)();
        &bytes[..left as usize]
    }

    pub fn is_exceeded(&self) -> bool {
        (self.limit).is_some_and(|limit| self.written.load(Relaxed) > limit)
    }
}
