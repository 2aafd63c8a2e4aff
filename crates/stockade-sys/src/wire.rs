//! The messages between the library and the helper. Both compile this one file.
//!
//! A plan is a list of [`Step`]s, which the helper takes in order. A step that makes a descriptor
//! puts it at the number that the plan names, so that later steps can refer to it. A plan may
//! come in parts, so that the helper and the library work at the same time.

use core::ffi::CStr;

/// A descriptor number in the helper.
pub type Fd = i32;

/// No descriptor. As the base of a path, it means that the path is absolute.
pub const NONE: Fd = -1;

/// Where the first descriptor sent with a part of the plan is put. The others follow it, and all
/// replace those of earlier parts.
pub const FIRST_SENT: Fd = 36;

/// How many descriptors may be sent with a plan.
pub const MAX_SENT: usize = 28;

/// The lowest number that a step may name for a descriptor that it makes.
pub const FIRST_MADE: Fd = FIRST_SENT + MAX_SENT as Fd;

/// As a call's sixth argument, this keeps the filter from holding it for init, whose own calls all
/// carry it. It is no secret: a command that uses it only loses init's help with renames, and
/// is missing from a trace. The rules that confine a command never look at it.
pub const UNASSISTED: u32 = 0x570c_cade;

/// A value that can cross the wire.
pub trait Wire<'a>: Sized {
    /// Appends the value.
    fn put(&self, out: &mut dyn FnMut(&[u8]));
    /// Removes one value from the front of `input`.
    fn take(input: &mut &'a [u8]) -> Option<Self>;
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Wire<'_> for $number {
            fn put(&self, out: &mut dyn FnMut(&[u8])) {
                out(&self.to_ne_bytes());
            }
            fn take(input: &mut &[u8]) -> Option<Self> {
                let (bytes, rest) = input.split_first_chunk()?;
                *input = rest;
                Some(Self::from_ne_bytes(*bytes))
            }
        }
    )*};
}
numbers!(u8, i32, u32, u64);

impl Wire<'_> for bool {
    fn put(&self, out: &mut dyn FnMut(&[u8])) {
        u8::from(*self).put(out);
    }
    fn take(input: &mut &[u8]) -> Option<Self> {
        Some(u8::take(input)? != 0)
    }
}

impl<'a> Wire<'a> for &'a [u8] {
    fn put(&self, out: &mut dyn FnMut(&[u8])) {
        (self.len() as u64).put(out);
        out(self);
    }
    fn take(input: &mut &'a [u8]) -> Option<Self> {
        let length = u64::take(input)?;
        input.split_off(..length as usize)
    }
}

impl<'a> Wire<'a> for &'a CStr {
    fn put(&self, out: &mut dyn FnMut(&[u8])) {
        out(self.to_bytes_with_nul());
    }
    fn take(input: &mut &'a [u8]) -> Option<Self> {
        let text = CStr::from_bytes_until_nul(input).ok()?;
        input.split_off(..=text.count_bytes())?;
        Some(text)
    }
}

macro_rules! messages {
    ($(#[$about:meta])* $name:ident $(<$life:lifetime>)? {
        $($(#[$doc:meta])* $variant:ident $({ $($field:ident: $kind:ty),* $(,)? })?,)*
    }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name $(<$life>)? {
            $($(#[$doc])* $variant $({ $($field: $kind),* })?,)*
        }

        const _: () = {
            enum Tag { $($variant,)* }

            impl<'a> Wire<'a> for $name $(<$life>)? {
                fn put(&self, out: &mut dyn FnMut(&[u8])) {
                    match self {
                        $(Self::$variant $({ $($field),* })? => {
                            (Tag::$variant as u8).put(out);
                            $($($field.put(out);)*)?
                        })*
                    }
                }
                fn take(input: &mut &'a [u8]) -> Option<Self> {
                    let tag = u8::take(input)?;
                    $(if tag == Tag::$variant as u8 {
                        return Some(Self::$variant $({ $($field: Wire::take(input)?),* })?);
                    })*
                    None
                }
            }
        };
    };
}

messages! {
    /// One set-up operation. No `path` is resolved through a symbolic link, or above its `at`.
    Step<'a> {
        /// Makes a user namespace without entering it. This takes root.
        NewUserNamespace { fd: Fd, uid_map: &'a [u8], gid_map: &'a [u8] },
        /// Enters a namespace of any kind.
        EnterNamespace { namespace: Fd },
        /// Enters a new user namespace that maps only the caller's own ids.
        UnshareUser { uid_map: &'a [u8], gid_map: &'a [u8] },
        /// Has the monitor remove a file or an empty directory once the run is over.
        RemoveAfterwards { path: &'a CStr },
        /// Starts init in new namespaces, and in a v2 `cgroup`. Init takes the remaining steps.
        /// The monitor ends the run once `deadline` can be read.
        StartInit { namespaces: u64, cgroup: Fd, deadline: Fd },
        /// Joins a v1 cgroup through its `tasks` file.
        JoinCgroup { tasks: Fd },
        /// Becomes the user namespace's root, with no other group.
        BecomeRoot,
        /// Stops mounts from propagating to or from the host.
        IsolateMounts,
        /// Opens a path, for use as a base.
        Open { fd: Fd, at: Fd, path: &'a CStr },
        /// Makes a detached private copy of the mounts at a path, id-mapped if `id_map` is a user
        /// namespace.
        CloneMount { fd: Fd, at: Fd, path: &'a CStr, attributes: u64, id_map: Fd },
        /// Makes a detached file system. `options` holds keys and values, each ended by a NUL; an
        /// empty value makes a flag.
        NewMount { fd: Fd, kind: &'a CStr, options: &'a [u8], attributes: u64 },
        /// Attaches a detached mount.
        Attach { mount: Fd, at: Fd, path: &'a CStr },
        /// Makes a directory, unless something is there.
        MakeDirectory { at: Fd, path: &'a CStr, mode: u32 },
        /// Makes a file, unless something is there.
        MakeFile { at: Fd, path: &'a CStr, mode: u32, contents: &'a [u8] },
        /// Makes a symbolic link, unless something is there.
        MakeLink { at: Fd, path: &'a CStr, target: &'a CStr },
        /// Makes an overlay whiteout, unless something is there.
        MakeWhiteout { at: Fd, path: &'a CStr },
        /// Makes a character device that anyone may use. This takes root.
        MakeDevice { at: Fd, path: &'a CStr, number: u32 },
        /// Makes a mount the root, and detaches the host's.
        Pivot { root: Fd },
        /// Enters new namespaces.
        Unshare { namespaces: u64 },
        /// Sends the namespace at a path in `/proc`, as [`Report::Descriptor`].
        SendNamespace { path: &'a CStr },
        /// Makes a socket and sends it, as [`Report::Socket`].
        SendSocket { family: u32, kind: u32, protocol: u32 },
        /// Brings the loopback interface up.
        RaiseLoopback,
        /// Opens `/dev/null` for reading.
        OpenNull { fd: Fd },
        /// Makes a pseudo-terminal, as init's controlling terminal.
        OpenTerminal { master: Fd, terminal: Fd },
        /// Sends a descriptor to the library, as [`Report::Descriptor`].
        Send { fd: Fd },
        /// Sends a detached mount to the library, as [`Report::Mount`].
        SendMount { mount: Fd },
        /// Sends the file system that holds the private directories, as [`Report::Stage`].
        SendStage { stage: Fd },
        /// Ends a part of the plan, and waits for the next.
        NextPart,
        /// Drops every capability, and sets `no_new_privs`.
        DropPrivileges,
        /// Makes a Landlock ruleset that denies these rights wherever no rule allows them.
        NewRuleset { fd: Fd, rights: u64, scopes: u64 },
        /// Allows rights beneath a path.
        Allow { ruleset: Fd, at: Fd, path: &'a CStr, rights: u64 },
        /// The same beneath a directory that is open.
        AllowOpened { ruleset: Fd, fd: Fd, rights: u64 },
        /// Enforces a ruleset.
        Restrict { ruleset: Fd },
        /// Installs the seccomp filter that asks init about renames, or where a listener cannot be
        /// had, the one that does not.
        Filter { assisted: &'a [u8], plain: &'a [u8] },
        /// Becomes the parent of every orphan among its descendants.
        AdoptOrphans,
        /// Makes a terminal init's controlling one.
        TakeTerminal { terminal: Fd },
        /// The same as [`Step::DropPrivileges`], in a helper that has no user namespace.
        Renounce,
        /// Has [`Step::Run`] put the command alone under a ruleset and a filter, and only then send
        /// [`Report::Ready`]. If it `listens`, init makes the calls that the filter holds: it changes
        /// attributes within `changeable`, and connects within `connectable`. Both list real paths.
        /// What C libraries keep in `/dev/shm`, it keeps in `shared_memory`. It passes calls
        /// on IP sockets to `network`. Where Landlock `judges_connections`, it leaves those to it.
        Guard {
            ruleset: Fd,
            filter: &'a [u8],
            listens: bool,
            changeable: &'a [u8],
            connectable: &'a [u8],
            shared_memory: &'a CStr,
            network: Fd,
            judges_connections: bool,
        },
        /// Lowers the limit on processes.
        LimitProcesses { count: u64 },
        /// Sets the working directory, following links.
        ChangeDirectory { path: &'a CStr },
        /// Has init send a [`Sighting`] on `socket` for each of these [`WatchedCall`]s that matters.
        Watch { socket: Fd, calls: &'a [u8] },
        /// Sends [`Report::Ready`].
        Announce,
        /// Starts the first of `programs` that exists, and supervises it to the end. The lists hold
        /// texts, each ended by a NUL. The nth [`Fd`] in `descriptors` becomes its descriptor n.
        /// With a `stack` of zero it keeps the limit that it inherits.
        Run {
            programs: &'a [u8],
            arguments: &'a [u8],
            environment: &'a [u8],
            descriptors: &'a [u8],
            terminal: Fd,
            stack: u64,
        },
        /// In place of [`Step::Run`]: sends [`Report::Ready`], and forks a leader for each socket
        /// that arrives on `requests`. A leader takes a plan of its own from that socket.
        Serve { requests: Fd },
        /// Opens `/dev/tty`.
        OpenOwnTerminal { fd: Fd },
        /// Opens `/` without `openat2`, which a command's filter may refuse.
        OpenRoot { fd: Fd },
        /// The same as [`Step::NewMount`] for an overlay, which it also sends as [`Report::Overlay`].
        NewOverlay { fd: Fd, options: &'a [u8], attributes: u64 },
    }
}

messages! {
    /// From the library to init. Closing the library's writing half ends the run.
    Control {
        /// Signals the command's process group.
        Signal { number: i32 },
        /// Sends every process `SIGTERM`.
        Terminate,
        /// Once the command has ended, the other processes have this long to end by themselves.
        Linger { micros: u64 },
    }
}

messages! {
    /// From the helper to the library.
    Report {
        /// The step at this index failed, and the command never started.
        Failed { step: u32, errno: i32 },
        /// Carries the descriptor of a [`Step::Send`].
        Descriptor,
        /// Carries the socket of a [`Step::SendSocket`], or says why there is none.
        Socket { errno: i32 },
        /// Carries the mount of a [`Step::SendMount`].
        Mount,
        /// Carries the mount of a [`Step::SendStage`].
        Stage,
        /// The sandbox is set up.
        Ready,
        /// The command was stopped by a signal.
        Stopped,
        /// The command has ended, and what it left running has a moment to finish.
        Lingering,
        /// The command and all of its descendants have ended. A plan with no [`Step::Run`] ends
        /// with a status of zero.
        Ended { wait_status: i32, cpu_micros: u64, largest_rss: u64 },
        /// Init has ended, and every other process with it.
        Gone { timed_out: bool },
        /// The first of two carries an overlay's context, and the second its mount.
        Overlay,
    }
}

/// Room for any [`Control`] or [`Report`].
pub const MAX_MESSAGE: usize = 32;

messages! {
    /// What a call means to do with the path that it names.
    Intent {
        Execute,
        Read,
        /// The next argument holds the flags of `open`.
        Open,
        /// The next argument points at them.
        OpenHow,
        /// It makes the path, unless that exists.
        Create,
        Write,
        /// The path is a socket address, and the next argument its length.
        Connect,
    }
}

messages! {
    /// A call that init looks at.
    WatchedCall {
        /// `base` and `path` are the positions of arguments. With no such `base`, a path starts at
        /// the working directory.
        Path { number: u32, base: u8, path: u8, intent: Intent },
    }
}

messages! {
    /// Something that init saw the command do. Every path is absolute.
    Sighting<'a> {
        /// It started the program that `path` names.
        Executed { path: &'a CStr, real: &'a CStr },
        /// It tried to execute, read or write a path, and could not.
        Failed { path: &'a CStr, intent: Intent, errno: i32 },
        /// It tried to connect to this `struct sockaddr`.
        Connected { address: &'a [u8] },
    }
}

messages! {
    /// What init leaves to the library, after a first message that carries the listener.
    Passed {
        /// A held call, with its six arguments. One for a TCP socket carries the socket.
        Call { id: u64, thread: u32, number: u32, a: u64, b: u64, c: u64, d: u64, e: u64, f: u64 },
    }
}

/// Room for any [`Passed`].
pub const MAX_PASSED: usize = 72;

/// Room for any [`Sighting`].
pub const MAX_SIGHTING: usize = 2 * 4096 + 16;

/// Writes a message at the start of `room`, which must be enough for it.
pub fn encode<'a, 'b>(message: &impl Wire<'a>, room: &'b mut [u8]) -> &'b [u8] {
    let mut length = 0;
    message.put(&mut |part| {
        room[length..][..part.len()].copy_from_slice(part);
        length += part.len();
    });
    &room[..length]
}
