//! The processor time and memory of a tree of processes, from `/proc`.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use stockade_sys::processes;

use crate::base::files::{SMALL_FILE, read_at_most};
use crate::base::paths::children;

/// The unit of the times in `stat`.
const TICK: Duration = Duration::from_millis(10);

/// Anonymous memory and shared memory, which leaves out file cache.
type Held = [u64; 2];

#[derive(Default)]
pub(super) struct Census {
    /// Those that were found last.
    pub pids: Vec<u32>,
    pub has_times: bool,
    pub cpu_time: Duration,
    /// What the processes held together when that was last worked out.
    pub held: Held,
    /// The most of it.
    memory: u64,
    /// The largest peak of any one of them, and the most pages of files that any had mapped.
    largest_rss: Option<u64>,
    most_mapped: u64,
    /// Each live process's own time, by its id and its start.
    times: HashMap<(u32, u64), Duration>,
    /// The same for those that have gone, as far as it was seen. One that changed its parent
    /// during a look is back at the next.
    departed: HashMap<(u32, u64), Duration>,
}

impl Census {
    /// Looks at every descendant of `monitor`. Without `with_held`, only a new peak is worked out.
    pub fn take(&mut self, monitor: u32, with_times: bool, with_held: bool) {
        let (mut times, mut reaped, mut holders) = (HashMap::new(), Duration::ZERO, Vec::new());
        self.pids.clear();
        // A parent is read before its children, so that one which it reaps meanwhile counts once.
        let mut pending = vec![(monitor, 0)];
        while let Some((pid, parent)) = pending.pop() {
            let threads = Vec::from_iter(children(format!("/proc/{pid}/task").as_ref()));
            if pid != monitor {
                self.pids.push(pid);
                if let Some((start, own, of_children)) = with_times.then(|| times_of(pid)).flatten()
                {
                    times.insert((pid, start), own);
                    reaped += of_children;
                }
                // The first thread may have exited, and then has no memory to tell of.
                let held = threads
                    .iter()
                    .find_map(|it| Some((it.clone(), self.held_by(it)?)));
                holders.extend(held.filter(|_| !processes::share_memory(pid, parent)));
            }
            for thread in &threads {
                let list = read(thread.join("children"));
                pending.extend(list.split(' ').flat_map(str::parse).map(|it| (it, pid)));
            }
        }
        if with_held || holders.iter().flat_map(|it| it.1).sum::<u64>() > self.memory {
            self.held = without_doubles(&holders);
            self.memory = self.memory.max(self.held.iter().sum());
        }
        self.departed.extend(&self.times);
        self.departed.retain(|it, _| !times.contains_key(it));
        // The time of a child that nobody waits for is in no parent's count.
        let total = times.values().sum::<Duration>() + reaped.max(self.departed.values().sum());
        (self.cpu_time, self.times) = (self.cpu_time.max(total), times);
        self.has_times |= with_times;
    }

    /// The tree's peak, given the largest among the processes that were reaped.
    pub fn peak(&self, largest_rss: Option<u64>) -> Option<u64> {
        let largest = largest_rss.max(self.largest_rss)?;
        Some(self.memory.max(largest.saturating_sub(self.most_mapped)))
    }

    fn held_by(&mut self, thread: &Path) -> Option<Held> {
        let status = read(thread.join("status"));
        let size = |name| size_in(&status, name);
        self.largest_rss = self.largest_rss.max(Some(size("VmHWM:")?));
        self.most_mapped = self.most_mapped.max(size("RssFile:")?);
        Some([size("RssAnon:")?, size("RssShmem:")?])
    }
}

/// Forks share pages. Counting those once is slow, so a small process is taken at its word.
fn without_doubles(holders: &[(PathBuf, Held)]) -> Held {
    let is_large = |held: &Held| held[0] + held[1] > 512 << 10;
    let has_peers = holders.iter().filter(|it| is_large(&it.1)).count() > 1;
    let share = |thread: &Path| {
        let sums = read(thread.join("smaps_rollup"));
        let share = size_in(&sums, "Pss_Anon:").zip(size_in(&sums, "Pss_Shmem:"));
        // One that has ended since has left its pages to the others.
        let has_ended = || size_in(&read(thread.join("status")), "RssAnon:").is_none();
        (share.map(Held::from)).or_else(|| has_ended().then_some([0; 2]))
    };
    let each = holders.iter().map(|(thread, held)| {
        let share = (has_peers && is_large(held)).then(|| share(thread));
        share.flatten().unwrap_or(*held)
    });
    each.fold([0; 2], |sum, it| [sum[0] + it[0], sum[1] + it[1]])
}

/// When a process started, its own time, and that of the children that it has reaped.
fn times_of(pid: u32) -> Option<(u64, Duration, Duration)> {
    let stat = read(format!("/proc/{pid}/stat").into());
    // The fields before these hold the process's name, which may be anything.
    let fields = Vec::from_iter(stat.rsplit_once(") ")?.1.split(' '));
    let number = |field: usize| fields.get(field - 3)?.parse::<u64>().ok();
    let ticks = |first| TICK.checked_mul((number(first)? + number(first + 1)?).try_into().ok()?);
    Some((
        number(22)?,
        processes::cpu_time(pid).or(ticks(14))?,
        ticks(16)?,
    ))
}

fn size_in(text: &str, name: &str) -> Option<u64> {
    let value = text.lines().find_map(|line| line.strip_prefix(name))?;
    Some(value.trim().strip_suffix(" kB")?.parse::<u64>().ok()? << 10)
}

/// Empty for a process that has gone.
fn read(path: PathBuf) -> String {
    let bytes = File::open(path).and_then(|file| read_at_most(file, SMALL_FILE));
    String::from_utf8_lossy(&bytes.unwrap_or_default()).into()
}
