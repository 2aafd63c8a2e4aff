//! What `/proc` does not tell of another process, or not finely enough.

use std::time::Duration;

/// The processor time of all of its threads. `/proc` rounds that down to hundredths of a second.
pub fn cpu_time(pid: u32) -> Option<Duration> {
    let mut clock = 0;
    // SAFETY: zeroes are a valid `timespec`.
    let mut time: libc::timespec = unsafe { std::mem::zeroed() };
    // SAFETY: each call writes only the variable that it is given.
    let is_read = unsafe {
        libc::clock_getcpuclockid(pid as libc::pid_t, &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    is_read.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

/// Whether the two are known to have one address space, as they do after `vfork`.
pub fn share_memory(one: u32, other: u32) -> bool {
    const KCMP_VM: libc::c_long = 1;
    let [one, other] = [one, other].map(libc::c_long::from);
    // SAFETY: this kind of comparison takes no pointer.
    unsafe { libc::syscall(libc::SYS_kcmp, one, other, KCMP_VM, 0, 0) == 0 }
}
