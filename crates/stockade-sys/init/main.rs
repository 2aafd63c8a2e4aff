//! The helper that sets up one sandbox and supervises it.
//!
//! It starts from a memfd with an empty environment, so none of the caller's memory comes near the
//! sandbox. The library sends a plan ([`wire::Step`]), whose steps it takes in order. At
//! `StartInit` it forks: the parent is the monitor, and the child, init, takes the remaining steps.
//!
//! ```text
//! caller ──socket──┬─ monitor    outside the cgroups and the PID and mount namespaces; kills init
//!   ▲              │     │       at the deadline or when the caller goes; removes the cgroups
//!   │              └─── init     drops every capability before the command starts; reaps,
//!   │ pipes or a        │ ▲      forwards signals, and answers the calls that the filter holds
//!   │ terminal     fork │ │ seccomp listener
//!   └───────────────── command   has only the descriptors that the plan gives it
//! ```
//!
//! The plan says what is mounted, allowed and filtered. What to do with a held call, init decides:
//!
//! - With namespaces, init is PID 1, under the same Landlock ruleset and filter as the command. It
//!   copies a directory up before a rename ([`rename`], [`relocate`]) and reports paths for a trace
//!   ([`watch`]). It has only the command's access to files, so confinement does not rest on these.
//! - Without them, init is a subreaper outside the command's ruleset and filter. It allows or
//!   refuses the calls that Landlock does not check ([`guard`]). Confinement does rest on that.
//!
//! In a box init has no command of its own. Each has a leader, which is forked inside ([`leaders`]).

#![no_std]
#![no_main]
#![deny(clippy::undocumented_unsafe_blocks)]

mod calls;
mod channel;
mod command;
mod descendants;
mod files;
mod guard;
mod identity;
mod landlock;
mod leaders;
mod monitor;
mod mounts;
mod network;
mod notification;
mod numbers;
mod relocate;
mod rename;
mod runtime;
mod seccomp;
mod supervise;
mod watch;
#[path = "../src/wire.rs"]
#[allow(dead_code)]
mod wire;

use calls::{EINVAL, EMFILE, Result};
use supervise::Duties;
use watch::Watcher;
use wire::{Fd, Report, Step, Wire};

/// What earlier steps leave for later ones.
struct Helper {
    /// The present part of the plan, and what is left of it.
    part: &'static [u8],
    rest: &'static [u8],
    step: u32,
    caller_umask: usize,
    duties: Duties,
    /// Whether this process leads one command of a box.
    is_leader: bool,
    /// Readable once the library's process has ended.
    caller: Fd,
}

fn main() -> ! {
    let _ = calls::new_session();
    calls::close_all_but(&[]);
    calls::reset_signals();
    let mut helper = Helper {
        caller_umask: calls::set_umask(0),
        caller: monitor::watch_caller(),
        part: &[],
        rest: &[],
        step: 0,
        duties: Duties::NONE,
        is_leader: false,
    };
    helper.receive_part();
    if let Err(errno) = command::leave_real_time() {
        channel::fail(0, errno);
    }
    while !helper.rest.is_empty() {
        let step = Step::take(&mut helper.rest).ok_or(EINVAL);
        if let Err(errno) = step.and_then(|step| helper.take(step)) {
            channel::fail(helper.step, errno);
        }
        helper.step = helper.step.wrapping_add(1);
    }
    channel::report(Report::Ended {
        wait_status: 0,
        cpu_micros: 0,
        largest_rss: 0,
    });
    calls::exit(0)
}

impl Helper {
    /// Exits if the library hangs up instead.
    fn receive_part(&mut self) {
        self.part = channel::receive_plan().unwrap_or_else(|errno| match errno {
            EMFILE => channel::fail(self.step, errno),
            _ => calls::exit(1),
        });
        self.rest = self.part;
    }

    #[rustfmt::skip]
    fn take(&mut self, step: Step<'static>) -> Result<()> {
        match step {
            Step::NewUserNamespace { fd, uid_map, gid_map } => {
                identity::new_namespace(uid_map, gid_map)?.place(fd)
            }
            Step::EnterNamespace { namespace } => identity::enter(namespace),
            Step::UnshareUser { uid_map, gid_map } => identity::unshare_user(uid_map, gid_map),
            Step::RemoveAfterwards { .. } => Ok(()),
            Step::StartInit { namespaces, cgroup, deadline } => {
                monitor::start_init(namespaces, cgroup, deadline, self.caller, self.part)
            }
            Step::JoinCgroup { tasks } => files::write(tasks, b"0"),
            Step::BecomeRoot => identity::become_root(),
            Step::IsolateMounts => mounts::isolate(),
            Step::Open { fd, at, path } => files::locate(at, path)?.place(fd),
            Step::CloneMount { fd, at, path, attributes, id_map } => {
                mounts::clone(at, path, attributes, id_map)?.place(fd)
            }
            Step::NewMount { fd, kind, options, attributes } => {
                mounts::create(kind, options, attributes)?.1.place(fd)
            }
            Step::Attach { mount, at, path } => mounts::attach(mount, at, path),
            Step::MakeDirectory { at, path, mode } => {
                files::make(at, path, |parent, name| files::make_directory(parent, name, mode))
            }
            Step::MakeFile { at, path, mode, contents } => {
                files::make(at, path, |parent, name| files::make_file(parent, name, mode, contents))
            }
            Step::MakeLink { at, path, target } => {
                files::make(at, path, |parent, name| files::make_link(parent, name, target))
            }
            Step::MakeWhiteout { at, path } => files::make(at, path, files::make_whiteout),
            Step::MakeDevice { at, path, number } => files::make_device(at, path, 0o666, number),
            Step::Pivot { root } => mounts::pivot(root),
            Step::Unshare { namespaces } => identity::unshare(namespaces),
            Step::SendNamespace { path } => network::send_namespace(path),
            Step::SendSocket { family, kind, protocol } => {
                network::send_socket(family, kind, protocol)
            }
            Step::RaiseLoopback => network::raise_loopback(),
            Step::OpenNull { fd } => files::open(files::AT_FDCWD, c"/dev/null", 0)?.place(fd),
            Step::OpenTerminal { master, terminal } => command::open_terminal(master, terminal),
            Step::Send { fd } => channel::send_descriptor(fd),
            Step::SendMount { mount } => channel::send_with(Report::Mount, mount),
            Step::SendStage { stage } => channel::send_with(Report::Stage, stage),
            Step::NextPart => {
                self.receive_part();
                Ok(())
            }
            Step::DropPrivileges => identity::drop_privileges(),
            Step::NewRuleset { fd, rights, scopes } => {
                landlock::new_ruleset(rights, scopes)?.place(fd)
            }
            Step::Allow { ruleset, at, path, rights } => {
                landlock::allow(ruleset, files::locate(at, path)?.0, rights)
            }
            Step::AllowOpened { ruleset, fd, rights } => landlock::allow(ruleset, fd, rights),
            Step::Restrict { ruleset } => landlock::restrict(ruleset),
            Step::Filter { assisted, plain } => {
                seccomp::install_filter(assisted, plain).map(|it| self.duties.listener = it)
            }
            Step::AdoptOrphans => descendants::adopt_orphans(),
            Step::TakeTerminal { terminal } => command::take_terminal(terminal),
            Step::Renounce => identity::drop_host_privileges(),
            Step::Guard {
                ruleset, filter, listens, changeable, connectable, shared_memory, network,
                judges_connections,
            } => {
                self.duties.guard = Some(guard::Guard {
                    step: self.step,
                    ruleset, filter, listens, changeable, connectable, shared_memory, network,
                    judges_connections,
                });
                Ok(())
            }
            Step::LimitProcesses { count } => command::limit_processes(count),
            Step::ChangeDirectory { path } => files::change_directory(path),
            Step::Watch { socket, calls } => {
                self.duties.watcher = Watcher { socket, calls };
                Ok(())
            }
            Step::Announce => channel::announce(),
            Step::Run { programs, arguments, environment, descriptors, terminal, stack } => {
                calls::set_umask(self.caller_umask);
                let command = command::Command {
                    programs, arguments, environment, descriptors, terminal, stack,
                    has_leader: self.is_leader,
                };
                supervise::run(&command, self.step, self.duties)
            }
            Step::Serve { requests } => {
                supervise::serve(requests, self.duties)?;
                // A leader's steps are counted from its own first.
                (self.duties, self.is_leader, self.step) = (Duties::NONE, true, u32::MAX);
                self.receive_part();
                Ok(())
            }
            Step::OpenOwnTerminal { fd } => {
                files::open(files::AT_FDCWD, c"/dev/tty", files::O_RDWR)?.place(fd)
            }
            Step::OpenRoot { fd } => files::open(files::AT_FDCWD, c"/", files::O_PATH)?.place(fd),
            Step::NewOverlay { fd, options, attributes } => {
                let (context, mount) = mounts::create(c"overlay", options, attributes)?;
                channel::send_with(Report::Overlay, context.0)?;
                channel::send_with(Report::Overlay, mount.0)?;
                mount.place(fd)
            }
        }
    }
}
