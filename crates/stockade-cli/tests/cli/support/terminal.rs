//! A person at a terminal of the test's own, with an interactive shell on it.

use std::fs::File;
use std::io::Write;
use std::process::Child;

use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use super::transcript::Transcript;
use super::wait::{PATIENCE, within};
use super::{World, binary};

const PROMPT: &str = "host> ";

/// The shell is unconfined, and `$STOCKADE` names the binary in it.
pub struct Terminal {
    keyboard: File,
    screen: Transcript,
    /// How much of the screen earlier expectations have used up.
    seen: usize,
    shell: Child,
}

impl Terminal {
    /// A terminal of 24 rows and 80 columns, at its first prompt.
    pub fn open(world: &World) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let keyboard = File::from(openpt(flags).unwrap());
        unlockpt(&keyboard).unwrap();
        let name = ptsname(&keyboard, Vec::new()).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let device = rustix::fs::open(&name, flags, Mode::empty()).unwrap();

        let shell = world.program("setsid").env("STOCKADE", binary());
        let shell = shell.env("TERM", "vt100").env("PS1", PROMPT);
        let shell = shell.args(["--ctty", "bash", "--norc", "--noediting", "-i"]);
        let shell = (shell.into_command())
            .stdin(device.try_clone().unwrap())
            .stdout(device.try_clone().unwrap())
            .stderr(device)
            .spawn();
        let mut terminal = Self {
            screen: Transcript::of(keyboard.try_clone().unwrap()),
            shell: shell.unwrap(),
            seen: 0,
            keyboard,
        };
        terminal.resize(24, 80);
        terminal.prompt();
        terminal
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    pub fn enter(&mut self, line: &str) {
        self.press(&format!("{line}\r"));
    }

    pub fn resize(&self, rows: u16, columns: u16) {
        let size = Winsize {
            ws_row: rows,
            ws_col: columns,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        tcsetwinsize(&self.keyboard, size).unwrap();
    }

    /// Waits for `text` to appear after what was last expected, and returns what came between.
    /// What is typed is echoed, so `text` must not be part of that.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> String {
        let unseen = || self.screen.text().split_off(self.seen);
        within(PATIENCE, || unseen().contains(text) || self.screen.ended());
        let unseen = unseen();
        let Some((between, _)) = unseen.split_once(text) else {
            panic!("never showed {text:?}:\n{}", self.screen.text());
        };
        self.seen += between.len() + text.len();
        between.to_owned()
    }

    /// Waits for the host's shell to prompt, and returns what came before.
    #[track_caller]
    pub fn prompt(&mut self) -> String {
        self.expect(PROMPT)
    }

    /// Runs a line in the host's shell, and returns its output.
    #[track_caller]
    pub fn ask(&mut self, line: &str) -> String {
        self.enter(line);
        self.expect("\r\n");
        self.prompt().replace("\r\n", "\n")
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // The kernel then hangs up on whatever is left in the foreground.
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}
