//! What the filter adds for a command that has Landlock and no namespaces.
//!
//! A call that Landlock does not check is refused, or held for init to check. With no listener,
//! what would be held is refused.

use libc::*;

use super::rules::{Action, Rule, SYS_FCHMODAT2, When, deny};
use crate::landlock;

/// What a command's ruleset and its init can do for it.
#[derive(Clone, Copy, Debug)]
pub struct Guarded {
    pub landlock_abi: u32,
    pub has_listener: bool,
    /// It may use the host's network, which only one with no listener is given.
    pub has_network: bool,
    /// It has root's uid.
    pub is_root: bool,
    /// It was granted nothing of the host's `/dev/shm`.
    pub has_own_shared_memory: bool,
    /// It was granted a device.
    pub has_devices: bool,
}

const fn is(argument: u32, values: &'static [u32]) -> When {
    When::IsOneOf { argument, values }
}

const fn is_not(argument: u32, values: &'static [u32]) -> When {
    When::IsNoneOf { argument, values }
}

/// `setxattrat` and the three calls like it, then `file_getattr` and `file_setattr`.
const BY_PATH_SINCE_6_13: &[c_long] = &[463, 464, 465, 466, 468, 469];
const SYS_QUOTACTL_FD: c_long = 443;

/// These only read, or write to a file that is open for writing.
#[rustfmt::skip]
const HARMLESS_IOCTLS: &[u32] = &[
    FICLONE as u32, FICLONERANGE as u32, FS_IOC_GETFLAGS as u32, /* FS_IOC_FIEMAP */ 0xc020_660b,
    SIOCGIFNAME as u32, SIOCGIFCONF as u32, SIOCGIFFLAGS as u32, SIOCGIFADDR as u32,
    SIOCGIFBRDADDR as u32, SIOCGIFNETMASK as u32, SIOCGIFMTU as u32, SIOCGIFINDEX as u32,
];

/// Many requests change a file that is open only for reading. These `$kinds` do not.
macro_rules! other_ioctls {
    ($($kind:literal),*) => {{
        const KINDS: &[u32] = &[$(($kind as u32) << 8),*];
        const OTHER: When = When::Masked { argument: 1, mask: 0xff00, values: KINDS, among: false };
        const HARMFUL: When = When::Both(&OTHER, &is_not(1, HARMLESS_IOCTLS));
        deny(&[SYS_ioctl], HARMFUL, ENOTTY)
    }};
}

const TERMINALS_ONLY: Rule = other_ioctls!(b'T');
/// No file system changes a file for a request of these drivers: NVIDIA's two, DRM, AMD's compute
/// driver, KVM, cameras, sound's two, and input.
const DRIVERS_TOO: Rule = other_ioctls!(b'T', 0, b'F', b'd', b'K', 0xae, b'V', b'A', b'U', b'E');

#[rustfmt::skip]
const ALWAYS: &[Rule] = &[
    // A later listener would be asked in place of init, and could allow anything.
    deny(&[SYS_seccomp], When::HasAnyBit {
        argument: 1, bits: SECCOMP_FILTER_FLAG_NEW_LISTENER as u32,
    }, EBUSY),
    // Landlock checks neither reading nor writing these. Tools tolerate this errno.
    deny(&[SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_getxattr, SYS_lgetxattr, SYS_fgetxattr,
           SYS_listxattr, SYS_llistxattr, SYS_flistxattr, SYS_removexattr, SYS_lremovexattr,
           SYS_fremovexattr], When::Always, EOPNOTSUPP),
    deny(BY_PATH_SINCE_6_13, When::Always, ENOSYS),
    deny(&[SYS_QUOTACTL_FD], When::Always, EPERM),
    // These are the host's, and known by number or name alone.
    deny(&[SYS_msgget, SYS_msgsnd, SYS_msgrcv, SYS_msgctl, SYS_semget, SYS_semop, SYS_semtimedop,
           SYS_semctl, SYS_mq_open, SYS_mq_unlink], When::Always, ENOSYS),
    // A file that is opened neither to read nor to write is not checked by Landlock.
    #[cfg(target_arch = "x86_64")]
    deny(&[SYS_open], When::Masked { argument: 1, mask: 3, values: &[3], among: true }, EACCES),
    deny(&[SYS_openat], When::Masked { argument: 2, mask: 3, values: &[3], among: true }, EACCES),
    // A lease blocks whoever next opens the file, be it init or the host.
    deny(&[SYS_fcntl], is(1, &[F_SETLEASE as u32]), EINVAL),
    // These reach every process of a group or of the user.
    deny(&[SYS_setpriority], is_not(0, &[0]), EPERM),
    deny(&[SYS_ioprio_set], is_not(0, &[1]), EPERM),
];

const READ_AND_TRUNCATE: &[u32] = &[O_TRUNC as u32];
const OPEN_MASK: u32 = 3 | O_TRUNC as u32;

#[rustfmt::skip]
const WITHOUT_TRUNCATE: &[Rule] = &[
    #[cfg(target_arch = "x86_64")]
    deny(&[SYS_open], When::Masked {
        argument: 1, mask: OPEN_MASK, values: READ_AND_TRUNCATE, among: true,
    }, EACCES),
    deny(&[SYS_openat], When::Masked {
        argument: 2, mask: OPEN_MASK, values: READ_AND_TRUNCATE, among: true,
    }, EACCES),
];

#[rustfmt::skip]
const ATTRIBUTES: &[c_long] = &[
    SYS_fchmod, SYS_fchmodat, SYS_FCHMODAT2, SYS_fchown, SYS_fchownat, SYS_utimensat,
    #[cfg(target_arch = "x86_64")] SYS_chmod,
    #[cfg(target_arch = "x86_64")] SYS_chown,
    #[cfg(target_arch = "x86_64")] SYS_lchown,
    #[cfg(target_arch = "x86_64")] SYS_utime,
    #[cfg(target_arch = "x86_64")] SYS_utimes,
    #[cfg(target_arch = "x86_64")] SYS_futimesat,
];

#[rustfmt::skip]
const ADJUSTMENTS: &[c_long] = &[
    SYS_prlimit64, SYS_sched_setaffinity, SYS_sched_setscheduler, SYS_sched_setparam,
    SYS_sched_setattr,
];

const SIGNALS: &[c_long] = &[
    SYS_kill,
    SYS_tkill,
    SYS_tgkill,
    SYS_rt_sigqueueinfo,
    SYS_rt_tgsigqueueinfo,
];

const fn opens_shared_memory(argument: u32) -> When {
    const READ_WRITE: u32 = O_RDWR as u32;
    const NOFOLLOW: u32 = O_NOFOLLOW as u32;
    const EXCL: u32 = O_EXCL as u32;
    When::Masked {
        argument,
        mask: 3 | NOFOLLOW | EXCL,
        values: &[
            READ_WRITE | NOFOLLOW,
            READ_WRITE | EXCL,
            READ_WRITE | NOFOLLOW | EXCL,
        ],
        among: true,
    }
}

/// The calls that `sem_open`, `shm_open` and the like make.
#[rustfmt::skip]
const SHARED_MEMORY: &[(&[c_long], When)] = &[
    (&[SYS_openat], opens_shared_memory(2)),
    #[cfg(target_arch = "x86_64")] (&[SYS_open], opens_shared_memory(1)),
    #[cfg(target_arch = "x86_64")] (&[SYS_link, SYS_unlink], When::Always),
    #[cfg(target_arch = "aarch64")] (&[SYS_linkat, SYS_unlinkat], is(0, &[AT_FDCWD as u32])),
];

const UNIX: When = is(0, &[AF_UNIX as u32]);

/// A datagram names its destination in memory, each time anew.
const UNIX_DATAGRAMS: When = When::Both(
    &UNIX,
    &When::Masked {
        argument: 1,
        mask: 0xf,
        values: &[SOCK_STREAM as u32, SOCK_SEQPACKET as u32],
        among: false,
    },
);

const FAST_OPEN: u32 = MSG_FASTOPEN as u32;

/// The first two connect to an address in memory. The others would let a server get data before it
/// has shown, by the time to live of its answer, that it is the command's own.
#[rustfmt::skip]
const NO_SHORT_CUTS: &[Rule] = &[
    deny(&[SYS_sendto, SYS_sendmmsg], When::HasAnyBit { argument: 3, bits: FAST_OPEN }, EOPNOTSUPP),
    deny(&[SYS_sendmsg], When::HasAnyBit { argument: 2, bits: FAST_OPEN }, EOPNOTSUPP),
    deny(&[SYS_setsockopt], When::Both(
        &is(1, &[IPPROTO_TCP as u32]), &is(2, &[TCP_FASTOPEN_CONNECT as u32]),
    ), ENOPROTOOPT),
    deny(&[SYS_setsockopt], When::Both(
        &is(1, &[IPPROTO_IP as u32]), &is(2, &[IP_MINTTL as u32]),
    ), ENOPROTOOPT),
    deny(&[SYS_setsockopt], When::Both(
        &is(1, &[IPPROTO_IPV6 as u32]), &is(2, &[IPV6_MINHOPCOUNT as u32]),
    ), ENOPROTOOPT),
];

/// The calls by which the command has a loopback of its own.
#[rustfmt::skip]
const LOOPBACK: &[(&[c_long], When)] = &[
    (&[SYS_socket], is(0, &[AF_INET as u32, AF_INET6 as u32])),
    (&[SYS_bind, SYS_listen, SYS_connect, SYS_getsockname, SYS_getpeername], When::Always),
    (&[SYS_setsockopt], is(1, &[IPPROTO_IP as u32, IPPROTO_IPV6 as u32])),
    (&[SYS_recvfrom], is_not(4, &[0])),
    // As musl's resolver calls it. Most other callers give a flag, and are not slowed.
    (&[SYS_recvmsg], is(2, &[0])),
];

impl Guarded {
    /// Whether the command can signal only its own processes.
    pub fn keeps_signals_inside(&self) -> bool {
        self.has_listener || landlock::scopes(self.landlock_abi) != 0
    }

    /// Whether the kernel itself keeps the command from the host's Unix sockets.
    pub fn landlock_judges_sockets(&self) -> bool {
        self.handles(landlock::CONNECT)
    }

    fn handles(&self, right: u64) -> bool {
        landlock::rights(self.landlock_abi) & right != 0
    }

    /// The first rule that applies decides, so every refusal comes before the calls that are held.
    pub(super) fn rules(&self) -> Vec<Rule<'static>> {
        let mut rules = ALWAYS.to_vec();
        rules.push(match self.has_devices {
            true => DRIVERS_TOO,
            false => TERMINALS_ONLY,
        });
        // Its flags are in memory. Merely opening some of root's devices has an effect.
        if self.is_root || !self.handles(landlock::IOCTL_DEV) {
            rules.push(deny(&[SYS_openat2], When::Always, ENOSYS));
        }
        if !self.handles(landlock::TRUNCATE) {
            rules.extend(WITHOUT_TRUNCATE);
            rules.push(self.hold(&[SYS_truncate], When::Always));
        }
        self.add_sockets(&mut rules);
        const SEGMENTS: &[c_long] = &[SYS_shmget, SYS_shmat, SYS_shmctl];
        rules.push(match self.has_listener {
            true => self.hold(SEGMENTS, When::Always),
            false => deny(SEGMENTS, When::Always, ENOSYS),
        });
        if landlock::scopes(self.landlock_abi) == 0 && self.has_listener {
            // The owner of a descriptor gets its signals, and a pidfd can be swapped.
            const SET_OWNER: When = is(1, &[F_SETOWN as u32, /* F_SETOWN_EX */ 15]);
            rules.push(deny(&[SYS_fcntl], SET_OWNER, EPERM));
            rules.push(deny(&[SYS_pidfd_send_signal], When::Always, ENOSYS));
            rules.push(self.hold(SIGNALS, When::Always));
        }
        if self.has_listener && self.has_own_shared_memory {
            let held = |&(calls, when)| self.hold(calls, when);
            rules.extend(SHARED_MEMORY.iter().map(held));
        }
        rules.extend([
            self.hold(ATTRIBUTES, When::Always),
            self.hold(ADJUSTMENTS, is_not(0, &[0])),
            self.hold(&[SYS_setpriority, SYS_ioprio_set], is_not(1, &[0])),
            self.hold(&[SYS_ioctl], is(1, &[TIOCGPTPEER as u32])),
        ]);
        rules
    }

    fn add_sockets(&self, rules: &mut Vec<Rule<'static>>) {
        const OTHER_NETLINK: When = When::Both(
            &is(0, &[AF_NETLINK as u32]),
            &is_not(2, &[NETLINK_ROUTE as u32]),
        );
        let unwanted = match self.has_network || self.has_listener {
            true => OTHER_NETLINK,
            false => is_not(0, &[AF_UNIX as u32]),
        };
        rules.push(deny(&[SYS_socket, SYS_socketpair], unwanted, EACCES));
        // Even one of a pair can take an abstract name, and hear from the host without listening.
        rules.push(deny(&[SYS_socket, SYS_socketpair], UNIX_DATAGRAMS, EACCES));
        if !self.has_listener {
            // Without init's help no Unix socket may listen, and on an old kernel none may connect.
            return rules.push(deny(&[SYS_socket], UNIX, EACCES));
        }
        rules.extend(NO_SHORT_CUTS);
        rules.extend(LOOPBACK.iter().map(|&(calls, when)| self.hold(calls, when)));
    }

    fn hold(&self, calls: &'static [c_long], when: When) -> Rule<'static> {
        let mut rule = deny(calls, when, EPERM);
        if self.has_listener {
            rule.action = Action::Notify;
        }
        rule
    }
}
