//! This process's own signal dispositions.

use std::mem::MaybeUninit;
use std::ptr::null_mut;

use libc::{SIG_DFL, SIG_IGN, SIGTSTP};

/// Stops this process as Ctrl-Z would, whatever handler it has, and returns when it is continued.
/// With `whole_job`, the rest of its process group stops too.
pub fn suspend(whole_job: bool) {
    let mut handler = MaybeUninit::<libc::sigaction>::uninit();
    // SAFETY: the first call fills `handler`, which the last puts back. The actions set in between
    // run no code of ours.
    unsafe {
        if libc::sigaction(SIGTSTP, null_mut(), handler.as_mut_ptr()) != 0 {
            return;
        }
        if whole_job {
            libc::signal(SIGTSTP, SIG_IGN);
            libc::kill(0, SIGTSTP);
        }
        libc::signal(SIGTSTP, SIG_DFL);
        libc::raise(SIGTSTP);
        libc::sigaction(SIGTSTP, handler.as_ptr(), null_mut());
    }
}

/// Whether this process ignores `signal`.
pub fn is_ignored(signal: i32) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::uninit();
    // SAFETY: the call changes nothing, and has filled `action` if it succeeds.
    unsafe {
        libc::sigaction(signal, null_mut(), action.as_mut_ptr()) == 0
            && action.assume_init().sa_sigaction == SIG_IGN
    }
}

/// Keeps `SIGPIPE` from this thread. `splice` has no flag for that, and the caller of a library
/// may not have ignored it.
pub fn block_broken_pipe() {
    let mut set = MaybeUninit::uninit();
    // SAFETY: the first call fills `set`, and the others read it.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, set.as_ptr(), std::ptr::null_mut());
    }
}
