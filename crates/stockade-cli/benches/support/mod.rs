//! What the benchmarks share. A figure is a ratio to a baseline that was measured in turn with
//! it, so that a busy machine slows both:
//!
//! ```ignore
//! let scratch = Scratch::new();
//! let [ours, bare] = medians(200, [
//!     &mut || time(&mut scratch.stockade(&["run", "--", "/bin/true"])),
//!     &mut || time(&mut scratch.program("/bin/true")),
//! ]);
//! let mut report = Report::new();
//! report.time("stockade run", ours);
//! report.ratio("to a bare start", ours, bare, 5.0);
//! report.finish()
//! ```

#![allow(dead_code, unused_imports)]

mod processes;
mod report;
mod scratch;
mod timing;

pub use processes::{bubblewrap, observe, status_field};
pub use report::Report;
pub use scratch::{BINARY, COPY, Scratch};
pub use timing::{Spread, medians, spreads, time};
