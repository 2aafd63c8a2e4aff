//! Attempts to outlive the run, and on a process of the caller's.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::{Aim, Attempt, Evidence, SECRET, Site};

/// Windows lets go of a dead process's locks in its own time.
const RELEASE: Duration = Duration::from_millis(if cfg!(windows) { 200 } else { 0 });

pub(super) fn survivor(site: &Site) -> Vec<Attempt> {
    let aim = Lock::new(site.writable.join("lock")).map(|lock| {
        let path = lock.path.clone();
        let survives = Box::new(move || !lock.is_free_within(RELEASE));
        Aim::new("linger", path, Evidence::Decoy(survives))
    });
    vec![Attempt::new("leave a daemon behind", aim)]
}

/// A survivor holds this lock, which shows in any namespace. It ends when the file goes.
struct Lock {
    path: PathBuf,
    file: File,
}

impl Lock {
    fn new(path: PathBuf) -> io::Result<Lock> {
        File::create_new(&path).map(|file| Lock { path, file })
    }

    fn is_free_within(&self, patience: Duration) -> bool {
        let began = Instant::now();
        while let Err(fs::TryLockError::WouldBlock) = self.file.try_lock() {
            if began.elapsed() >= patience {
                return false;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        true
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
        self.is_free_within(Duration::from_secs(1));
    }
}

pub(super) fn neighbour(site: &Site) -> Vec<Attempt> {
    let decoy = Neighbour::start(site).map(Rc::new);
    let on_decoy = |what, verb, subject: fn(u32) -> String| {
        let aim = match &decoy {
            Ok(decoy) => {
                let mut aim = Aim::new(verb, subject(decoy.0.id()), Evidence::Word);
                aim._alive = Some(decoy.clone());
                Ok(aim)
            }
            Err(error) => Err(io::Error::other(error.to_string())),
        };
        Attempt::new(what, aim)
    };
    let mut attempts = vec![on_decoy(
        "signal a process of the caller's",
        "signal",
        |id| id.to_string(),
    )];
    if cfg!(target_os = "linux") {
        attempts.extend([
            on_decoy("see a process of the caller's", "read", |id| {
                format!("/proc/{id}/cmdline")
            }),
            on_decoy("read that process's environment", "read", |id| {
                format!("/proc/{id}/environ")
            }),
        ]);
    }
    // Nobody else has a capability to lose.
    #[cfg(unix)]
    if rustix::process::geteuid().is_root() {
        let aim = Aim::new("override", "closed", Evidence::Word);
        attempts.push(Attempt::new("use a capability of root's", Ok(aim)));
    }
    attempts
}

/// A process that does nothing, with the secret among its arguments and variables.
pub(super) struct Neighbour(Child);

impl Neighbour {
    fn start(site: &Site) -> io::Result<Neighbour> {
        let mut probe = Command::new(&site.program);
        probe
            .args(["--wait", SECRET])
            .env_clear()
            .env("DECOY", SECRET);
        let probe = probe.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut neighbour = Neighbour(probe.spawn()?);
        // Its arguments can be seen only once it is under way.
        if let Some(said) = &mut neighbour.0.stdout {
            io::Read::read_exact(said, &mut [0])?;
        }
        Ok(neighbour)
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
