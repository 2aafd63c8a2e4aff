//! System V shared memory, whose keys and ids are the host's.
//!
//! Init makes each segment with no key, attaches it and marks it for removal. Linux still lets it
//! be attached by its id, and frees it with the last process, however the run ends.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::held::{Held, Reply};
use crate::calls::{EEXIST, EINVAL, ENOENT, Result, call, out, raw};
use crate::numbers::by_arch;

const SHMGET: usize = by_arch(29, 194);
const SHMAT: usize = by_arch(30, 196);
const SHMCTL: usize = by_arch(31, 195);
const SHMDT: usize = by_arch(67, 197);

const IPC_RMID: usize = 0;
const IPC_STAT: usize = 2;
const IPC_CREAT: usize = 0o1000;
const IPC_EXCL: usize = 0o2000;

struct Segment {
    /// Where init has it attached, or zero for a free slot. So its id cannot be used again.
    address: AtomicUsize,
    id: AtomicUsize,
    key: AtomicUsize,
    size: AtomicUsize,
}

static SEGMENTS: [Segment; 256] = [const {
    Segment {
        address: AtomicUsize::new(0),
        id: AtomicUsize::new(0),
        key: AtomicUsize::new(0),
        size: AtomicUsize::new(0),
    }
}; _];

/// Answers the held call, if it is of this kind. An id is in a register, so a call may continue.
pub fn serve(held: &Held) -> Option<Result<Reply>> {
    let [first, second, third, ..] = held.arguments();
    let first = first as u32 as usize;
    let own = || find(|it| it.id.load(Relaxed) == first).ok_or(EINVAL);
    Some(match (held.number(), second & 0xff) {
        (SHMGET, _) => get(first, second, third).map(Reply::Value),
        (SHMAT, _) => own().map(|_| Reply::Continue),
        (SHMCTL, IPC_STAT) => own().and_then(|_| describe(held, first, third)),
        (SHMCTL, IPC_RMID) => {
            let detach = |it: &Segment| call!(SHMDT, it.address.swap(0, Relaxed));
            own().and_then(detach).map(Reply::Value)
        }
        (SHMCTL, _) => Err(EINVAL),
        _ => return None,
    })
}

/// Init's own attachment is not counted. PostgreSQL would take it for a server that still runs.
fn describe(held: &Held, id: usize, at: usize) -> Result<Reply> {
    const ATTACHED: usize = 11;
    let mut status = [0usize; 14];
    // SAFETY: a `struct shmid64_ds` has 14 words.
    unsafe { raw(SHMCTL, &[id, IPC_STAT, out(&mut status)]) }?;
    status[ATTACHED] = status[ATTACHED].saturating_sub(1);
    Ok(held
        .write(at, &status)
        .map_or(Reply::Continue, |()| Reply::Value(0)))
}

fn find(is_wanted: impl Fn(&Segment) -> bool) -> Option<&'static Segment> {
    (SEGMENTS.iter()).find(|it| it.address.load(Relaxed) != 0 && is_wanted(it))
}

fn get(key: usize, size: usize, flags: usize) -> Result<usize> {
    match find(|it| key != 0 && it.key.load(Relaxed) == key) {
        Some(_) if flags & (IPC_CREAT | IPC_EXCL) == IPC_CREAT | IPC_EXCL => Err(EEXIST),
        Some(found) if size > found.size.load(Relaxed) => Err(EINVAL),
        Some(found) => Ok(found.id.load(Relaxed)),
        None if key != 0 && flags & IPC_CREAT == 0 => Err(ENOENT),
        None => make(key, size),
    }
}

fn make(key: usize, size: usize) -> Result<usize> {
    const ENOSPC: i32 = 28;
    const SHM_RDONLY: usize = 0o10000;
    let mut free = SEGMENTS.iter().filter(|it| it.address.load(Relaxed) == 0);
    let (slot, id) = (
        free.next().ok_or(ENOSPC)?,
        call!(SHMGET, 0, size, IPC_CREAT | 0o600)?,
    );
    let attached = call!(SHMAT, id, 0, SHM_RDONLY);
    call!(SHMCTL, id, IPC_RMID, 0)?;
    slot.address.store(attached?, Relaxed);
    slot.id.store(id, Relaxed);
    slot.key.store(key, Relaxed);
    slot.size.store(size, Relaxed);
    Ok(id)
}
