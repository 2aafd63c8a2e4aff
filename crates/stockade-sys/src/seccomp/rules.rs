//! What the filter refuses, and why. Everything else is left to the namespaces and Landlock.

use libc::*;

/// The newest call that these rules were written against: `file_setattr`, from Linux 6.17. A later
/// one is answered as a kernel without it would.
pub const NEWEST_KNOWN: u32 = 469;

pub const SYS_FCHMODAT2: c_long = 452;
pub const SYS_RENAMEAT: c_long = if cfg!(target_arch = "x86_64") {
    264
} else {
    38
};
const SYS_OPEN_TREE_ATTR: c_long = 467;
const SYS_KEXEC_FILE_LOAD: c_long = if cfg!(target_arch = "x86_64") {
    320
} else {
    294
};

/// When a rule applies. Only an argument's low 32 bits are compared, as the kernel reads no more.
#[derive(Clone, Copy, Debug)]
pub enum When {
    Always,
    HasAnyBit {
        argument: u32,
        bits: u32,
    },
    IsOneOf {
        argument: u32,
        values: &'static [u32],
    },
    IsNoneOf {
        argument: u32,
        values: &'static [u32],
    },
    /// The bits of `mask` are `among` the values, or are not.
    Masked {
        argument: u32,
        mask: u32,
        values: &'static [u32],
        among: bool,
    },
    /// It is a user or group id, and neither `own` nor the -1 that changes nothing.
    IsOtherId {
        argument: u32,
        own: u32,
    },
    Both(&'static When, &'static When),
}

#[derive(Clone, Copy, Debug)]
pub enum Action {
    Errno(c_int),
    /// Holds the call until init has answered it through the listener.
    Notify,
}

#[derive(Clone, Copy, Debug)]
pub struct Rule<'a> {
    pub calls: &'a [c_long],
    pub when: When,
    pub action: Action,
}

pub const fn deny(calls: &'static [c_long], when: When, errno: c_int) -> Rule<'static> {
    let action = Action::Errno(errno);
    Rule {
        calls,
        when,
        action,
    }
}

const NEW_NAMESPACES: u32 = (CLONE_NEWUSER
    | CLONE_NEWNS
    | CLONE_NEWPID
    | CLONE_NEWNET
    | CLONE_NEWIPC
    | CLONE_NEWUTS
    | CLONE_NEWCGROUP) as u32;

#[rustfmt::skip]
pub const ALWAYS: &[Rule] = &[
    // A nested user namespace brings capabilities back, and with them much more of the kernel.
    deny(&[SYS_clone, SYS_unshare], When::HasAnyBit { argument: 0, bits: NEW_NAMESPACES }, EPERM),
    deny(&[SYS_setns], When::Always, EPERM),
    // Its flags are in memory, where a filter cannot look. C libraries fall back to `clone`.
    deny(&[SYS_clone3], When::Always, ENOSYS),
    // The view is fixed before the command starts.
    deny(&[SYS_mount, SYS_umount2, SYS_pivot_root, SYS_chroot, SYS_open_tree, SYS_OPEN_TREE_ATTR,
           SYS_move_mount, SYS_fsopen, SYS_fsconfig, SYS_fsmount, SYS_fspick, SYS_mount_setattr],
         When::Always, EPERM),
    // A handle names a file without a path, and so without the view.
    deny(&[SYS_open_by_handle_at], When::Always, EPERM),
    // The session keyring is inherited through every namespace.
    deny(&[SYS_keyctl, SYS_add_key, SYS_request_key], When::Always, EPERM),
    // Its operations do not pass through this filter. Runtimes fall back to ordinary calls.
    deny(&[SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register], When::Always, ENOSYS),
    // These watch the whole machine, or are common in kernel exploits.
    deny(&[SYS_bpf, SYS_perf_event_open, SYS_userfaultfd, SYS_syslog, SYS_fanotify_init],
         When::Always, EPERM),
    // These need a capability that the command lacks. The rule is defence in depth.
    deny(&[SYS_init_module, SYS_finit_module, SYS_delete_module, SYS_kexec_load,
           SYS_KEXEC_FILE_LOAD, SYS_reboot, SYS_swapon, SYS_swapoff, SYS_acct, SYS_quotactl],
         When::Always, EPERM),
    // Init shares the command's uid, and could be starved of descriptors.
    deny(&[SYS_prlimit64], When::IsOneOf { argument: 0, values: &[1] }, EPERM),
    // These type into a terminal, or load a line discipline.
    deny(&[SYS_ioctl], When::IsOneOf {
        argument: 1, values: &[TIOCSTI as u32, TIOCLINUX as u32, TIOCSETD as u32],
    }, EPERM),
    // Some families, such as vsock, ignore network namespaces.
    deny(&[SYS_socket, SYS_socketpair], When::IsNoneOf {
        argument: 0,
        values: &[AF_UNIX as u32, AF_INET as u32, AF_INET6 as u32, AF_NETLINK as u32],
    }, EAFNOSUPPORT),
];

const fn deny_set_id(calls: &'static [c_long], argument: u32) -> Rule<'static> {
    let bits = S_ISUID | S_ISGID;
    deny(calls, When::HasAnyBit { argument, bits }, EPERM)
}

/// For a command that writes real files in root's name, where a set-id bit would hand root's
/// rights to whoever runs the file on the host.
pub const NO_SET_ID: &[Rule] = &[
    #[cfg(target_arch = "x86_64")]
    deny_set_id(&[SYS_chmod, SYS_creat, SYS_mknod], 1),
    #[cfg(target_arch = "x86_64")]
    deny_set_id(&[SYS_open], 2),
    deny_set_id(&[SYS_fchmod], 1),
    deny_set_id(&[SYS_fchmodat, SYS_FCHMODAT2, SYS_mknodat], 2),
    deny_set_id(&[SYS_openat], 3),
    // Its mode is in memory.
    deny(&[SYS_openat2], When::Always, ENOSYS),
];

/// Each with the position of the owner, which the group follows.
const CHOWNS: &[(&[c_long], u32)] = &[
    #[cfg(target_arch = "x86_64")]
    (&[SYS_chown, SYS_lchown], 1),
    (&[SYS_fchown], 1),
    (&[SYS_fchownat], 2),
];

/// In another root, package managers and `tar` give files to other ids, and stop if that fails. So
/// the call is not made, and succeeds.
pub fn skip_owners() -> Vec<Rule<'static>> {
    let skip = |calls, argument| deny(calls, When::IsOtherId { argument, own: 0 }, 0);
    let both = |&(calls, at)| [skip(calls, at), skip(calls, at + 1)];
    CHOWNS.iter().flat_map(both).collect()
}

/// A user namespace answers `EINVAL` for an id that it does not map, where the host answers `EPERM`
/// to anyone without privilege. Programs such as fakeroot and `cp -p` go on only after the latter.
pub fn keep_owners(uid: u32, gid: u32) -> Vec<Rule<'static>> {
    let refuse = |calls, argument, own| deny(calls, When::IsOtherId { argument, own }, EPERM);
    let owners = CHOWNS.iter().map(|&(calls, at)| refuse(calls, at, uid));
    // Root's command has other groups mapped, and may name the one that its file has already.
    let groups = CHOWNS.iter().filter(|_| uid != 0);
    let groups = groups.map(|&(calls, at)| refuse(calls, at + 1, gid));
    owners.chain(groups).collect()
}

/// An overlay needs init's help to rename a directory.
pub const RENAMES: &[c_long] = &[
    #[cfg(target_arch = "x86_64")]
    SYS_rename,
    SYS_RENAMEAT,
    SYS_renameat2,
];

/// Has `calls` wait for init, unless init makes them.
pub const fn hold(calls: &[c_long]) -> Rule<'_> {
    let (argument, values) = (5, &[crate::wire::UNASSISTED]);
    let (when, action) = (When::IsNoneOf { argument, values }, Action::Notify);
    Rule {
        calls,
        when,
        action,
    }
}
