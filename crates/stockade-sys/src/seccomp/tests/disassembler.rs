//! A filter as text, an instruction a line.
//!
//! A comparison shows how many instructions it skips if true, and then if false. Those counts are
//! relative, so that a new rule changes only its own lines.

use libc::*;

use super::interpreter::{AND, JA, JEQ, JGE, JGT, JSET, LD, RET, decode};

macro_rules! named {
    ($($constant:ident)*) => { &[$(($constant as u32, stringify!($constant))),*] };
}

const CALLS: &[(u32, &str)] = named!(
    SYS_access SYS_acct SYS_add_key SYS_bpf SYS_chdir SYS_chmod SYS_chown SYS_chroot SYS_clone
    SYS_clone3 SYS_connect SYS_creat SYS_delete_module SYS_execve SYS_execveat SYS_faccessat
    SYS_faccessat2 SYS_fanotify_init SYS_fchmod SYS_fchmodat SYS_fchown SYS_fchownat SYS_fcntl
    SYS_fgetxattr SYS_finit_module SYS_flistxattr SYS_fremovexattr SYS_fsconfig SYS_fsetxattr
    SYS_fsmount SYS_fsopen SYS_fspick SYS_futimesat SYS_getxattr SYS_init_module SYS_io_uring_enter
    SYS_io_uring_register SYS_io_uring_setup SYS_ioctl SYS_ioprio_set SYS_kexec_file_load
    SYS_kexec_load SYS_keyctl SYS_kill SYS_lchown SYS_lgetxattr SYS_link SYS_linkat SYS_listen
    SYS_listxattr SYS_llistxattr SYS_lremovexattr SYS_lsetxattr SYS_lstat SYS_mkdir SYS_mkdirat
    SYS_mknod SYS_mknodat SYS_mount SYS_mount_setattr SYS_move_mount SYS_mq_open SYS_mq_unlink
    SYS_msgctl SYS_msgget SYS_msgrcv SYS_msgsnd SYS_newfstatat SYS_open SYS_open_by_handle_at
    SYS_open_tree SYS_openat SYS_openat2 SYS_perf_event_open SYS_pidfd_send_signal SYS_pivot_root
    SYS_prlimit64 SYS_quotactl SYS_readlink SYS_readlinkat SYS_reboot SYS_removexattr SYS_rename
    SYS_renameat SYS_renameat2 SYS_request_key SYS_rmdir SYS_rt_sigqueueinfo SYS_rt_tgsigqueueinfo
    SYS_sched_setaffinity SYS_sched_setattr SYS_sched_setparam SYS_sched_setscheduler SYS_seccomp
    SYS_semctl SYS_semget SYS_semop SYS_semtimedop SYS_setns SYS_setpriority SYS_setxattr SYS_shmat
    SYS_recvfrom SYS_recvmsg SYS_shmctl SYS_shmget SYS_socket SYS_socketpair SYS_stat SYS_statx SYS_swapoff SYS_swapon
    SYS_symlink SYS_symlinkat SYS_syslog SYS_tgkill SYS_tkill SYS_truncate SYS_umount2 SYS_unlink
    SYS_unlinkat SYS_unshare SYS_userfaultfd SYS_utime SYS_utimensat SYS_utimes
);

/// The `libc` crate does not have all of these.
const NEWER_CALLS: &[(u32, &str)] = &[
    (443, "quotactl_fd"),
    (452, "fchmodat2"),
    (463, "setxattrat"),
    (464, "getxattrat"),
    (465, "listxattrat"),
    (466, "removexattrat"),
    (467, "open_tree_attr"),
    (468, "file_getattr"),
    (469, "file_setattr"),
];

const ERRNOS: &[(u32, &str)] =
    named!(EACCES EAFNOSUPPORT EBUSY EINVAL ENOSYS ENOTTY EOPNOTSUPP EPERM);

const ACTIONS: &[(u32, &str)] =
    named!(SECCOMP_RET_ALLOW SECCOMP_RET_KILL_PROCESS SECCOMP_RET_USER_NOTIF);

fn name(names: &[(u32, &str)], value: u32) -> String {
    match names.iter().find(|(named, _)| *named == value) {
        Some((_, name)) => name.replace("SYS_", "").replace("SECCOMP_RET_", ""),
        None => format!("{value:#x}"),
    }
}

pub fn disassemble(filter: &[u8]) -> String {
    let calls = [CALLS, NEWER_CALLS].concat();
    let mut holds_number = false;
    let line = |sock_filter { code, jt, jf, k }| {
        let jump = |mnemonic: &str| {
            let value = name(if holds_number { &calls } else { &[] }, k);
            format!("{mnemonic:4} {value:20} +{jt} +{jf}\n")
        };
        match code {
            LD => {
                holds_number = k == 0;
                match k {
                    0 => "ld   nr\n".into(),
                    4 => "ld   arch\n".into(),
                    16.. if k % 8 == 0 => format!("ld   args[{}]\n", (k - 16) / 8),
                    _ => format!("ld   [{k}]\n"),
                }
            }
            AND => format!("and  {k:#x}\n"),
            JA => format!("ja   +{k}\n"),
            JEQ => jump("jeq"),
            JGT => jump("jgt"),
            JGE => jump("jge"),
            JSET => jump("jset"),
            RET if k & !SECCOMP_RET_DATA == SECCOMP_RET_ERRNO => {
                format!("ret  {}\n", name(ERRNOS, k & SECCOMP_RET_DATA))
            }
            RET => format!("ret  {}\n", name(ACTIONS, k)),
            _ => panic!("unknown opcode {code:#x}"),
        }
    };
    decode(filter).into_iter().map(line).collect()
}
