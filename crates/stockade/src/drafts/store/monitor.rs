//! A run's processes outlive a killed Stockade by a moment, in which they can still write. They
//! have all ended when the run's monitor has.

use std::fs;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::fs::{XattrFlags, fgetxattr, fsetxattr};
use rustix::time::{ClockId, clock_gettime};

use super::RunDirectory;

/// The monitor's pid, and a time by which it had started. A process that takes the pid over starts
/// later. Unlike a file, an attribute costs a start next to nothing and needs no removing.
const ATTRIBUTE: &str = "user.stockade.monitor";

/// The unit of a start time in `/proc`.
const TICKS_A_SECOND: i64 = 100;

const LONGEST_WAIT: Duration = Duration::from_secs(10);

impl RunDirectory {
    pub fn name_monitor(&self, pid: u32) {
        let ticks = clock_gettime(ClockId::Boottime);
        let ticks = ticks.tv_sec * TICKS_A_SECOND + ticks.tv_nsec * TICKS_A_SECOND / 1_000_000_000;
        let value = format!("{pid} {ticks}");
        let _ = fsetxattr(self, ATTRIBUTE, value.as_bytes(), XattrFlags::empty());
    }
}

pub fn await_end(run: impl AsFd) {
    let Some((pid, started_by)) = named_in(run) else {
        return;
    };
    let began = Instant::now();
    while start_of(pid).is_some_and(|start| start <= started_by) && began.elapsed() < LONGEST_WAIT {
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn named_in(run: impl AsFd) -> Option<(u32, i64)> {
    let mut value = [0; 48];
    let length = fgetxattr(run, ATTRIBUTE, &mut value[..]).ok()?;
    let (pid, ticks) = str::from_utf8(&value[..length]).ok()?.split_once(' ')?;
    Some((pid.parse().ok()?, ticks.parse().ok()?))
}

/// None once the process has ended, reaped or not.
fn start_of(pid: u32) -> Option<i64> {
    let status = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = status.rsplit_once(')')?.1.split_whitespace();
    fields.next().filter(|state| *state != "Z")?;
    fields.nth(18)?.parse().ok()
}
