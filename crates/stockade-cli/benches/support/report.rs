use std::process::ExitCode;
use std::time::Duration;

use super::Spread;

/// Prints figures as they come, and remembers whether a target was missed.
pub struct Report {
    missed: bool,
}

impl Report {
    /// Starts with a line that describes the machine.
    pub fn new() -> Self {
        let system = rustix::system::uname();
        let cores = std::thread::available_parallelism().map_or(0, usize::from);
        println!(
            "Linux {} {}, {cores} cores, uid {}",
            system.release().to_string_lossy(),
            system.machine().to_string_lossy(),
            rustix::process::geteuid().as_raw(),
        );
        Self { missed: false }
    }

    pub fn section(&self, title: &str) {
        println!("\n{title}");
    }

    /// A figure with no target.
    pub fn figure(&self, what: &str, value: f64, unit: &str) {
        println!("  {what:<52} {value:>9.2} {unit}");
    }

    pub fn time(&self, what: &str, time: Duration) {
        self.figure(what, time.as_secs_f64() * 1e3, "ms");
    }

    /// `time` over `baseline`, whose target is `at_most`.
    pub fn ratio(&mut self, what: &str, time: Duration, baseline: Duration, at_most: f64) {
        self.target(what, time.div_duration_f64(baseline), "x", at_most);
    }

    /// The ratio of the medians, and then each one's median and 99th percentile.
    pub fn row(&mut self, what: &str, ours: Spread, baseline: Spread, at_most: f64) {
        self.ratio(what, ours.median, baseline.median, at_most);
        let [a, b, c, d] = [ours.median, ours.slow, baseline.median, baseline.slow]
            .map(|it| it.as_secs_f64() * 1e3);
        println!("      {a:.1} ms, 99th percentile {b:.1}; the baseline {c:.1} ms, {d:.1}");
    }

    pub fn target(&mut self, what: &str, value: f64, unit: &str, at_most: f64) {
        let met = value <= at_most;
        self.missed |= !met;
        let verdict = if met { "met" } else { "MISSED" };
        let unit = format!("{unit:<4}(at most {at_most}: {verdict})");
        self.figure(what, value, &unit);
    }

    /// Failure if any target was missed.
    pub fn finish(self) -> ExitCode {
        ExitCode::from(u8::from(self.missed))
    }
}
