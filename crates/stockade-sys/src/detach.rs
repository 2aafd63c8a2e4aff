//! Starting a process that will outlive this one.

use std::os::unix::process::CommandExt;
use std::process::Command;

/// Gives it a session of its own, and no descriptor but its three streams. One that it kept could
/// hold a lock, or keep a pipeline from ending.
pub fn detach(command: &mut Command) -> &mut Command {
    let prepare = || {
        rustix::process::setsid()?;
        // SAFETY: it takes no pointer, and closes nothing before the program is executed.
        unsafe {
            libc::syscall(
                libc::SYS_close_range,
                3,
                u32::MAX,
                libc::CLOSE_RANGE_CLOEXEC,
            )
        };
        Ok(())
    };
    // SAFETY: `prepare` makes only system calls, which are safe between a fork and an exec.
    unsafe { command.pre_exec(prepare) }
}
