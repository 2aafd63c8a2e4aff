//! Keeps one box: answers its callers, has it follow the host, and stores its draft at the end.

mod callers;
mod command;
mod connection;
mod leftovers;
mod state;

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use stockade_policy::transfer::sent;
use stockade_policy::{Changes, SandboxError};

use super::messages::Stopped;
use super::terms::Terms;
use crate::base::bell::readable;
use crate::base::files::failed;
use crate::base::sync::lock;
use crate::drafts::{Door, Reserve};
use crate::run::{GRACE, Standing};
use callers::Callers;
use state::{Control, Kept};

/// How often the disk and the masks are looked at, while any process is in the box.
const WATCH_EVERY: Duration = Duration::from_millis(200);

/// Dropping it stops the box, and waits until its draft is stored.
pub(crate) struct Keeper {
    control: Arc<Control>,
    thread: Mutex<Option<JoinHandle<Result<Changes, SandboxError>>>>,
}

impl Keeper {
    /// Callers are answered from when this returns.
    pub fn start(standing: Standing, door: Door, terms: Terms) -> Result<Keeper, SandboxError> {
        let name = standing.name.clone();
        let cannot = |error| {
            failed(
                format!("keep box {name}"),
                &error,
                "raise the limit on threads",
            )
        };
        let bells = standing
            .tree()
            .bells()
            .iter()
            .map(|it| it.try_clone_to_owned())
            .collect();
        let (bells, control) = (
            Result::map_err(bells, cannot)?,
            Arc::new(Control::new().map_err(cannot)?),
        );
        let (listener, kept) = (door.listen()?, Kept::new(standing, terms, control.clone()));
        let thread = thread::Builder::new().spawn(move || keep(kept, &door, listener, bells));
        let thread = Mutex::new(Some(thread.map_err(cannot)?));
        Ok(Keeper { control, thread })
    }

    /// Has the box stop once no command has run for `idle`, and its process end with it.
    pub fn own_the_process(&self, idle: Duration) {
        *lock(&self.control.idle) = Some(idle);
        self.control.wake.ring();
    }

    pub fn ask_to_stop(&self) {
        self.control.end.ring();
    }

    /// Waits until the box has stopped. Only the first caller learns what its draft holds.
    pub fn wait(&self) -> Result<Changes, SandboxError> {
        let mut thread = lock(&self.thread);
        let ended = thread.take().map(JoinHandle::join);
        ended.and_then(Result::ok).unwrap_or(Ok(Changes::default()))
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.ask_to_stop();
        let _ = self.wait();
    }
}

fn keep(
    kept: Kept,
    door: &Door,
    listener: UnixListener,
    bells: Vec<OwnedFd>,
) -> Result<Changes, SandboxError> {
    let locks = thread::scope(|scope| {
        let (kept, control) = (&kept, &*kept.control);
        let follow = || kept.standing.draft.follow_until(&control.end);
        if thread::Builder::new().spawn_scoped(scope, follow).is_err() {
            kept.stop_because("it could not start a thread");
        }
        let callers = Callers::new(scope, kept);
        serve(&callers, kept, &listener, &bells);
        kept.standing.terminate();
        // An apply that is under way still needs answers.
        let take_locks = || {
            let locks = (door.lock_store(), door.take_gate());
            control.locked.ring();
            locks
        };
        let locker = thread::Builder::new().spawn_scoped(scope, take_locks);
        while locker.is_ok() && !readable(&[control.locked.as_fd(), listener.as_fd()], None)[0] {
            callers.accept(&listener);
        }
        door.remove_socket();
        drop(listener);
        let deadline = Instant::now() + GRACE * 3;
        while (kept.standing.tree().attend() || kept.commands() > 0) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
        kept.standing.tree().remote().kill();
        kept.hang_up_on_callers();
        locker.map(|it| it.join())
    });
    drop(bells);
    let Kept {
        standing,
        control,
        stoppers,
        ..
    } = kept;
    let changes = standing.finish();
    drop(locks);
    for link in lock(&stoppers).drain(..) {
        let stopped = |changes: Changes| Stopped {
            notes: changes.notes,
            exits: lock(&control.idle).is_some(),
        };
        let _ = link.send(&sent(changes.clone().map(stopped)));
    }
    changes
}

/// Returns when the box is to stop. With no process in it, nothing here wakes unasked.
fn serve(callers: &Callers<'_, '_>, kept: &Kept, listener: &UnixListener, bells: &[OwnedFd]) {
    let (control, standing) = (&*kept.control, &kept.standing);
    let own = [control.end.as_fd(), control.wake.as_fd(), listener.as_fd()];
    let all = Vec::from_iter(own.into_iter().chain(bells.iter().map(AsFd::as_fd)));
    let (mut reserve, mut next_watch) = (Reserve::default(), None::<Instant>);
    loop {
        let idle_at = lock(&control.idle).and_then(|idle| lock(&kept.last_used).checked_add(idle));
        let wake = next_watch
            .or(idle_at)
            .map(|at| at.saturating_duration_since(Instant::now()));
        let ready = readable(&all, wake);
        if ready[0] {
            return;
        }
        if ready[1] {
            control.wake.silence();
            continue;
        }
        if ready[2] {
            callers.accept(listener);
            if next_watch.is_none() {
                (reserve, next_watch) = (
                    Reserve::on(&standing.draft.disk),
                    Some(Instant::now() + WATCH_EVERY),
                );
            }
        }
        let is_due = next_watch
            .or(idle_at)
            .is_some_and(|at| Instant::now() >= at);
        if (is_due || ready[3..].contains(&true)) && !standing.tree().attend() {
            return kept.stop_because("something killed its init");
        }
        if !is_due {
            continue;
        }
        let has_callers = kept.callers.load(Relaxed) > 0;
        let is_busy = kept.commands() > 0 || standing.processes() > 0;
        next_watch = (has_callers || is_busy).then(|| Instant::now() + WATCH_EVERY);
        if let Some(cause) = is_busy.then(|| standing.lapse()).flatten() {
            return kept.kill_because(cause);
        }
        // Each running command watches the disk for itself.
        if kept.supervised.load(Relaxed) > 0 {
            reserve = Reserve::on(&standing.draft.disk);
        } else if is_busy && reserve.is_breached(&standing.draft.disk) && standing.processes() > 0 {
            return kept.kill_because("it was about to fill the disk");
        }
        let has_idled = |idle| kept.commands() == 0 && lock(&kept.last_used).elapsed() >= idle;
        if lock(&control.idle).is_some_and(has_idled) {
            return kept.stop_because("it was idle");
        }
    }
}
