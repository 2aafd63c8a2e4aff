//! System call numbers.

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
compile_error!("Stockade runs on x86-64 and AArch64");

pub const fn by_arch(x86_64: usize, aarch64: usize) -> usize {
    match cfg!(target_arch = "x86_64") {
        true => x86_64,
        false => aarch64,
    }
}

pub const CAPSET: usize = by_arch(126, 91);
pub const CHDIR: usize = by_arch(80, 49);
pub const CLONE: usize = by_arch(56, 220);
pub const CLOSE: usize = by_arch(3, 57);
pub const DUP3: usize = by_arch(292, 24);
pub const EXECVE: usize = by_arch(59, 221);
pub const EXIT_GROUP: usize = by_arch(231, 94);
pub const FACCESSAT: usize = by_arch(269, 48);
pub const FCHDIR: usize = by_arch(81, 50);
pub const FCHMODAT: usize = by_arch(268, 53);
pub const FCNTL: usize = by_arch(72, 25);
pub const FSTATFS: usize = by_arch(138, 44);
pub const GETDENTS64: usize = by_arch(217, 61);
pub const GETPGID: usize = by_arch(121, 155);
pub const GETPID: usize = by_arch(39, 172);
pub const GETPPID: usize = by_arch(110, 173);
pub const GETPRIORITY: usize = by_arch(140, 141);
pub const GETRUSAGE: usize = by_arch(98, 165);
pub const IOCTL: usize = by_arch(16, 29);
pub const KILL: usize = by_arch(62, 129);
pub const LSEEK: usize = by_arch(8, 62);
pub const MKDIRAT: usize = by_arch(258, 34);
pub const MKNODAT: usize = by_arch(259, 33);
pub const MMAP: usize = by_arch(9, 222);
pub const MOUNT: usize = by_arch(165, 40);
pub const OPENAT: usize = by_arch(257, 56);
pub const PIVOT_ROOT: usize = by_arch(155, 41);
pub const PPOLL: usize = by_arch(271, 73);
pub const PRCTL: usize = by_arch(157, 167);
pub const PRLIMIT64: usize = by_arch(302, 261);
pub const PROCESS_VM_READV: usize = by_arch(310, 270);
pub const READ: usize = by_arch(0, 63);
pub const READLINKAT: usize = by_arch(267, 78);
pub const RECVMSG: usize = by_arch(47, 212);
pub const RENAMEAT: usize = by_arch(264, 38);
pub const RENAMEAT2: usize = by_arch(316, 276);
pub const RT_SIGACTION: usize = by_arch(13, 134);
pub const RT_SIGPROCMASK: usize = by_arch(14, 135);
pub const SCHED_GETSCHEDULER: usize = by_arch(145, 120);
pub const SCHED_SETSCHEDULER: usize = by_arch(144, 119);
pub const SECCOMP: usize = by_arch(317, 277);
pub const SENDMSG: usize = by_arch(46, 211);
pub const SETGROUPS: usize = by_arch(116, 159);
pub const SETNS: usize = by_arch(308, 268);
pub const SETPGID: usize = by_arch(109, 154);
pub const SETPRIORITY: usize = by_arch(141, 140);
pub const SETRESGID: usize = by_arch(119, 149);
pub const SETRESUID: usize = by_arch(117, 147);
pub const SETSID: usize = by_arch(112, 157);
pub const SIGNALFD4: usize = by_arch(289, 74);
pub const SOCKET: usize = by_arch(41, 198);
pub const STATX: usize = by_arch(332, 291);
pub const SYMLINKAT: usize = by_arch(266, 36);
pub const TIMERFD_CREATE: usize = by_arch(283, 85);
pub const TIMERFD_SETTIME: usize = by_arch(286, 86);
pub const UMASK: usize = by_arch(95, 166);
pub const UMOUNT2: usize = by_arch(166, 39);
pub const UNLINKAT: usize = by_arch(263, 35);
pub const UNSHARE: usize = by_arch(272, 97);
pub const UTIMENSAT: usize = by_arch(280, 88);
pub const WAIT4: usize = by_arch(61, 260);
pub const WAITID: usize = by_arch(247, 95);
pub const WRITE: usize = by_arch(1, 64);

// Newer calls have one number everywhere.
pub const OPEN_TREE: usize = 428;
pub const MOVE_MOUNT: usize = 429;
pub const FSOPEN: usize = 430;
pub const FSCONFIG: usize = 431;
pub const FSMOUNT: usize = 432;
pub const PIDFD_OPEN: usize = 434;
pub const CLONE3: usize = 435;
pub const CLOSE_RANGE: usize = 436;
pub const OPENAT2: usize = 437;
pub const MOUNT_SETATTR: usize = 442;
pub const LANDLOCK_CREATE_RULESET: usize = 444;
pub const LANDLOCK_ADD_RULE: usize = 445;
pub const LANDLOCK_RESTRICT_SELF: usize = 446;
