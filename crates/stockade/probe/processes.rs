//! The probe's copies of itself.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::Failure;

/// The longest that a survivor lives, should the doctor die.
const LIFE: Duration = Duration::from_secs(30);

/// Starts a copy with pipes for streams, which unlike a null device need no grant.
fn start(role: &str, subject: &Path) -> io::Result<Child> {
    let mut copy = Command::new(std::env::args_os().next().unwrap_or_default());
    copy.arg(role).arg(subject).stdin(Stdio::piped());
    copy.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
}

/// Lives until its standard input is closed.
pub fn wait() {
    println!();
    let _ = io::stdin().read(&mut [0]);
}

/// Leaves its session and holds a lock, until the lock's file is removed.
pub fn hold(lock: &Path) {
    crate::system::detach();
    let file = File::options().write(true).open(lock);
    if file.as_ref().is_ok_and(|file| file.try_lock().is_ok()) {
        println!();
        let began = Instant::now();
        while lock.exists() && began.elapsed() < LIFE {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

/// Leaves behind a process that holds `lock`.
pub fn linger(lock: &Path) -> io::Result<()> {
    let said = start("--hold", lock)?.stdout.take();
    match said.map(|mut said| said.read(&mut [0])).transpose()? {
        Some(1) => Ok(()),
        _ => Err(io::Error::other("its child could not take the lock")),
    }
}

/// Has `count` children at once.
pub fn fork(count: usize) -> Result<(), Failure> {
    let mut children = Vec::new();
    let started = (0..count).try_for_each(|_| {
        children.push(start("--wait", "".as_ref())?);
        Ok(())
    });
    let failure = match children.is_empty() {
        true => Failure::Void,
        false => Failure::Refused,
    };
    // On Windows a child may hold the pipes of those before it, so all are closed first.
    (children.iter_mut()).for_each(|child| child.stdin = None);
    children.iter_mut().for_each(|child| drop(child.wait()));
    started.map_err(failure)
}
