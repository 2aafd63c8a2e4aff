//! Joins the caller's terminal to the sandbox's own.
//!
//! When input and output are both the terminal, the caller's is made raw and the sandbox's does the
//! editing and the signals. Otherwise another program in the pipeline may be using the caller's,
//! which is then left as it is.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::event::PollFlags;
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, ioctl_fionbio, read};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::{
    LocalModes, OptionalActions, OutputModes, SpecialCodeIndex, Termios, tcgetattr, tcgetpgrp,
    tcgetwinsize, tcsetattr, tcsetwinsize,
};

use super::{Destination, Finish, Relayed, Woke, output};

use crate::base::sync::lock;

/// Nothing announces that a running job has come to the foreground.
const FOREGROUND_CHECK: Duration = Duration::from_millis(100);

pub(crate) struct Terminal {
    master: OwnedFd,
    pub(super) screen: BorrowedFd<'static>,
    pub(super) has_keyboard: bool,
    interactive: bool,
    original: Termios,
    /// The caller's settings, while they are replaced by raw ones.
    saved: Mutex<Option<Termios>>,
    suspend_typed: AtomicBool,
}

/// A new terminal's master and its other end.
pub(crate) fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC)?;
    grantpt(&master)?;
    unlockpt(&master)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let terminal = rustix::fs::open(ptsname(&master, [])?, flags, Mode::empty())?;
    Ok((master, terminal))
}

impl Terminal {
    /// Gives the sandbox's terminal the caller's settings and size.
    pub fn new(master: OwnedFd, on_terminal: [bool; 3]) -> io::Result<Terminal> {
        let screen = match on_terminal {
            [_, true, _] => stdout(),
            [_, _, true] => stderr(),
            _ => stdin(),
        };
        let interactive = on_terminal[0] && on_terminal[1];
        let original = tcgetattr(screen)?;
        let mut settings = original.clone();
        if !interactive {
            // The caller's terminal does both already.
            settings.output_modes -= OutputModes::OPOST;
            settings.local_modes -= LocalModes::ECHO;
        }
        tcsetattr(&master, OptionalActions::Now, &settings)?;
        ioctl_fionbio(&master, true)?;
        let terminal = Terminal {
            master,
            screen,
            has_keyboard: on_terminal[0],
            interactive,
            original,
            saved: Mutex::default(),
            suspend_typed: AtomicBool::default(),
        };
        terminal.copy_size();
        terminal.claim_keyboard();
        Ok(terminal)
    }

    pub fn copy_size(&self) {
        let _ = tcgetwinsize(self.screen).and_then(|size| tcsetwinsize(&self.master, size));
    }

    /// Whether the user's keys go to the sandbox alone, and so cannot stop this process.
    pub fn is_raw(&self) -> bool {
        lock(&self.saved).is_some()
    }

    /// Hands the terminal back and stops, as the command has. Returns on being continued.
    pub fn suspend(&self) {
        let mut saved = lock(&self.saved);
        restore(&mut saved);
        // A command that stops itself must not be able to stop the caller's other processes.
        stockade_sys::suspend(self.suspend_typed.swap(false, Ordering::Relaxed));
        drop(saved);
        self.copy_size();
        self.claim_keyboard();
    }

    /// Puts the caller's settings back.
    pub fn release(&self) {
        restore(&mut lock(&self.saved));
    }

    pub(super) fn relay_screen(&self, screen: Destination, finish: &Finish) -> Relayed {
        // A terminal that has hung up is no failure of the run.
        output::relay(self.master.as_fd(), screen, finish).or(Ok(Default::default()))
    }

    pub(super) fn relay_keyboard(&self, finish: &Finish) {
        let mut buffer = [0; 4096];
        let key = |index| self.original.special_codes[index];
        loop {
            let ours = self.claim_keyboard();
            let events = if ours {
                PollFlags::IN
            } else {
                PollFlags::empty()
            };
            match finish.wait(stdin(), events, Some(FOREGROUND_CHECK)) {
                Woke::TimePassed => continue,
                Woke::Ready if ours && !self.claim_keyboard() => continue,
                Woke::Ready if ours => {}
                Woke::Ready | Woke::Finished => return,
            }
            let typed = match read(stdin(), &mut buffer) {
                Ok(0) if self.interactive => return,
                Ok(0) => &[key(SpecialCodeIndex::VEOF)],
                Ok(count) => &buffer[..count],
                Err(Errno::AGAIN | Errno::INTR) => continue,
                Err(_) => return,
            };
            let suspends = typed.contains(&key(SpecialCodeIndex::VSUSP));
            self.suspend_typed.store(suspends, Ordering::Relaxed);
            finish.feed(self.master.as_fd(), typed);
        }
    }

    /// Whether keys are the command's to read now. If so, an interactive terminal is made raw.
    fn claim_keyboard(&self) -> bool {
        let mut saved = lock(&self.saved);
        let behind = tcgetpgrp(stdin()).is_ok_and(|group| group != rustix::process::getpgrp());
        let (true, Ok(current)) = (self.has_keyboard && !behind, tcgetattr(stdin())) else {
            return false;
        };
        if !self.interactive {
            // A pager further down the pipeline turns line editing off while it wants the keys.
            return current.local_modes.contains(LocalModes::ICANON);
        }
        if saved.is_none() {
            let mut raw = current.clone();
            raw.make_raw();
            let _ = tcsetattr(stdin(), OptionalActions::Now, &raw);
            *saved = Some(current);
        }
        true
    }
}

fn restore(saved: &mut Option<Termios>) {
    if let Some(settings) = saved.take() {
        let _ = tcsetattr(stdin(), OptionalActions::Now, &settings);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.release();
    }
}
