//! No signal that a closed pipe can raise here is fatal. So a shell waits at its other end, is told
//! the group's id, and kills the group if the pipe closes.

use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, Command, Stdio};

use super::check;

const WATCH: &str = r#"read -r group && { read -r _; kill -s KILL -- "-$group"; }"#;

#[derive(Debug)]
pub struct KillOnClose {
    watcher: Child,
    pipe: ChildStdin,
}

impl KillOnClose {
    pub fn new() -> io::Result<KillOnClose> {
        let mut shell = Command::new("/bin/sh");
        (shell.args(["-c", WATCH]).env_clear().current_dir("/"))
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut watcher = shell.spawn()?;
        let pipe = watcher.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(KillOnClose { watcher, pipe })
    }

    /// What the child calls with its group's id. It neither allocates nor locks.
    pub fn attacher(&self) -> impl Fn(libc::pid_t) -> io::Result<()> + use<> {
        let pipe = self.pipe.as_raw_fd();
        move |group| {
            let mut line = io::Cursor::new([0_u8; 16]);
            writeln!(line, "{group}")?;
            let (bytes, length) = (line.get_ref().as_ptr(), line.position() as usize);
            // SAFETY: `length` bytes were just written there, and the child has its own `pipe`.
            check(unsafe { libc::write(pipe, bytes.cast(), length) } as libc::c_int).map(drop)
        }
    }
}

impl Drop for KillOnClose {
    /// By now the group's id may be another's, so the shell goes before the pipe does.
    fn drop(&mut self) {
        let _ = self.watcher.kill();
        let _ = self.watcher.wait();
    }
}

pub fn close_others_on_exec() -> io::Result<()> {
    let mut own = MaybeUninit::<libc::proc_bsdinfo>::zeroed();
    let (place, size) = (own.as_mut_ptr().cast(), size_of_val(&own) as libc::c_int);
    // SAFETY: the call writes at most `size` bytes, to a structure for which zeros are valid. The
    // other calls take only numbers, and close nothing yet.
    unsafe {
        if libc::proc_pidinfo(libc::getpid(), libc::PROC_PIDTBSDINFO, 0, place, size) != size {
            return Err(io::Error::last_os_error());
        }
        // This is the size of the table of descriptors, not the number that are open.
        for number in 3..own.assume_init().pbi_nfiles as libc::c_int {
            libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC);
        }
    }
    Ok(())
}
