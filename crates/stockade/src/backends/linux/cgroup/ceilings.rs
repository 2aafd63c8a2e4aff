use stockade_policy::{Limits, SandboxError};

const MIB: u64 = 1 << 20;
/// The kernel's own bound on process ids, less one for init.
const MAX_PIDS: u64 = (1 << 22) - 1;

/// The length of the scheduler's accounting period, in microseconds.
pub(super) const PERIOD: u64 = 100_000;

/// The limits that were asked for, and generous ones for the rest.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ceilings {
    pub memory: u64,
    pub memory_was_named: bool,
    pub cpus: f64,
    pub pids: u64,
}

impl Ceilings {
    pub fn new(limits: &Limits) -> Result<Ceilings, SandboxError> {
        let machine = rustix::system::sysinfo();
        let memory = machine.totalram * u64::from(machine.mem_unit);
        let cores = rustix::thread::sched_getaffinity(None).map_or(1024, |set| set.count());
        let ceilings = Ceilings {
            memory: limits.memory.unwrap_or(memory / MIB * 3 / 4 * MIB),
            memory_was_named: limits.memory.is_some(),
            cpus: limits.cpus.unwrap_or(cores.into()),
            pids: limits
                .pids
                .unwrap_or((1024 * u64::from(cores)).clamp(4096, 16384)),
        };
        let (what, range) = if !(MIB..=1 << 60).contains(&ceilings.memory) {
            ("memory", "give --memory a size of 1M or more")
        } else if !(0.01..=1e5).contains(&ceilings.cpus) {
            ("processor time", "give --cpus from 0.01 to 100000 cores")
        } else if !(1..=MAX_PIDS).contains(&ceilings.pids) {
            ("processes", "give --pids a number from 1 to 4194303")
        } else {
            return Ok(ceilings);
        };
        let action = format!("limit {what}");
        Err(SandboxError::invalid_args(
            action,
            "the limit is out of range",
            range,
        ))
    }

    /// Microseconds of processor time in each period.
    pub fn quota(&self) -> u64 {
        (self.cpus * PERIOD as f64).round() as u64
    }

    /// Init takes one place.
    pub fn tasks(&self) -> u64 {
        self.pids + 1
    }
}
