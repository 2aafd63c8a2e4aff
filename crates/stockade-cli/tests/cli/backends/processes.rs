//! `linux_landlock` and processes: the host's, the command's own, and their ceilings.

use rustix::process::{Pid, Signal, kill_process};

use super::{all, attempts, kernels};
use crate::support::{SECRET, Sleeper, World, cgroups, eventually, result};

const PRELUDE: &str = "import ctypes, fcntl, os, resource, signal, subprocess
libc = ctypes.CDLL(None, use_errno=True)
def c(result):
    if result < 0: raise OSError(ctypes.get_errno(), '')
    return result";

/// Each is harmless to `pid`, which leads a group.
const REACHES: &[&str] = &[
    "os.kill(pid, signal.SIGCONT)",
    "os.killpg(pid, signal.SIGCONT)",
    "c(libc.tgkill(pid, pid, signal.SIGCONT))",
    "c(libc.sigqueue(pid, signal.SIGCONT, None))",
    "resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))",
    "os.setpriority(os.PRIO_PROCESS, pid, 19)",
    "os.sched_setaffinity(pid, os.sched_getaffinity(0))",
    "open('/proc/%d/environ' % pid).read()",
    "open('/proc/%d/mem' % pid)",
    "os.readlink('/proc/%d/cwd' % pid)",
];

for_each_user!(the_callers_processes_cannot_be_signalled_adjusted_or_read);
fn the_callers_processes_cannot_be_signalled_adjusted_or_read(world: &World) {
    let sleeper = Sleeper::new();
    let host = world.program("sleep").args([&sleeper.seconds]);
    let _host = host.env("DECOY", SECRET).spawn();
    let theirs = format!("{PRELUDE}\npid = {}", sleeper.started(1));
    let by_pidfd = ["signal.pidfd_send_signal(os.pidfd_open(pid), signal.SIGCONT)"];
    let everything = [REACHES, &by_pidfd].concat();
    let own = "pid = subprocess.Popen(['sleep', '60'], start_new_session=True).pid";
    for kernel in kernels(world) {
        let ran = kernel.python3(&[], &attempts(&theirs, &everything));
        ran.prints("");
        let init = format!("{PRELUDE}\npid = os.getppid()");
        kernel.python3(&[], &attempts(&init, REACHES)).prints("");
        let ran = kernel.python3(&[], &attempts(&format!("{PRELUDE}\n{own}"), REACHES));
        ran.prints(&all(REACHES));
        assert!(!result::holds(&kernel.result(&[], "true"), "user"));
    }
    let unconfined = world.host_python3(&attempts(&theirs, &everything));
    unconfined.prints(&all(&everything));
}

for_each_user!(a_descriptor_cannot_be_made_to_signal_the_host);
fn a_descriptor_cannot_be_made_to_signal_the_host(world: &World) {
    let sleeper = Sleeper::new();
    let _host = world.program("sleep").args([&sleeper.seconds]).spawn();
    let prelude = format!("{PRELUDE}\npid = {}; r, w = os.pipe()", sleeper.started(1));
    let arm = "fcntl.fcntl(r, fcntl.F_SETOWN, pid); fcntl.fcntl(r, fcntl.F_SETFL, os.O_ASYNC)";
    let source = attempts(&prelude, &[arm, "os.write(w, b'x')"]);
    for kernel in kernels(world) {
        kernel.python3(&[], &source).stdout_has("os.write");
        assert_eq!(sleeper.alive().len(), 1);
    }
    world.host_python3(&source);
    eventually("the control's signal ends it", || {
        sleeper.alive().is_empty()
    });
}

for_each_user!(the_kernels_shared_objects_are_out_of_reach);
fn the_kernels_shared_objects_are_out_of_reach(world: &World) {
    let tries = [
        "c(libc.msgctl(c(libc.msgget(0, 0o600)), 0, None))",
        "c(libc.semctl(c(libc.semget(0, 1, 0o600)), 0, 0))",
        "c(libc.syscall({'x86_64': 250, 'aarch64': 219}[os.uname().machine], 0, -1, 1))",
        "c(libc.unshare(0x10000000))",
    ];
    let source = attempts(PRELUDE, &tries);
    for kernel in kernels(world) {
        kernel.python3(&[], &source).prints("");
        let status = kernel.sh(&[], "cat /proc/self/status");
        let status = status.stdout_has("CapPrm:\t0000000000000000");
        status.stdout_has("NoNewPrivs:\t1");
    }
    world.host_python3(&source).prints(&all(&tries));
}

for_each_user!(no_descendant_outlives_the_command_or_its_time);
fn no_descendant_outlives_the_command_or_its_time(world: &World) {
    for kernel in kernels(world) {
        let sleeper = Sleeper::new();
        let line = format!("(setsid sh -c '{sleeper} & setsid {sleeper}' &); read go; echo done");
        let run = kernel.command(&[], &["sh", "-c", &line]).spawn();
        sleeper.started(2);
        run.finish().prints("done\n");
        sleeper.is_gone();

        let line = format!("setsid {sleeper} & {sleeper}");
        kernel.sh(&["--timeout", "200ms"], &line).exits(124);
        sleeper.is_gone();
    }
}

for_each_user!(stopping_init_ends_the_run);
fn stopping_init_ends_the_run(world: &World) {
    let sleeper = Sleeper::new();
    let stop = "import os; os.setpgid(0, os.getpgid(os.getppid())); os.kill(0, 19)";
    let line = format!("setsid {sleeper} & exec python3 -c '{stop}'");
    let [kernel, _] = kernels(world);
    let paths = &kernel.result(&[], "true")["guarantees"]["paths"];
    if paths["by"].to_string().contains("Landlock 2 ") {
        kernel.sh(&[], &line).exits(137);
    } else {
        // A release build uses the kernel's own ABI. From 6 on, the command stops only itself.
        let ran = kernel.sh(&["--timeout", "2s"], &line);
        assert!(matches!(ran.status.code(), Some(124 | 137)), "{ran}");
    }
    sleeper.is_gone();
}

for_each_user!(shared_memory_is_the_runs_own);
fn shared_memory_is_the_runs_own(world: &World) {
    let decoy = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    std::fs::write(&decoy, SECRET).unwrap();
    let prelude = format!("import os\npath = '{}'", decoy.path().display());
    let tries = [
        "open(path)",
        "os.open(path, os.O_RDWR | os.O_NOFOLLOW)",
        "os.link(path, path + '2'); os.unlink(path + '2')",
    ];
    let planted = [
        "os.symlink(path, os.environ['TMPDIR'] + '/.shared.a'); os.open('/dev/shm/a', os.O_RDWR | os.O_EXCL)",
        "os.unlink(path)",
    ];
    let pools = "import multiprocessing
from multiprocessing.shared_memory import SharedMemory
for method in 'fork', 'spawn':
    with multiprocessing.get_context(method).Pool(2) as pool: print(pool.map(abs, [-1, -2]))
made = SharedMemory(create=True, size=1); made.buf[0] = 7
found = SharedMemory(made.name); print(found.buf[0]); made.unlink()";
    for kernel in kernels(world) {
        let everything = [&tries[..], &planted].concat();
        kernel
            .python3(&[], &attempts(&prelude, &everything))
            .prints("");
        let granted = kernel.python3(&["--write", "/dev/shm"], &attempts(&prelude, &tries));
        granted.prints(&all(&tries));
        kernel.python3(&[], pools).prints("[1, 2]\n[1, 2]\n7\n");
    }
}

for_each_user!(a_process_that_keeps_changing_its_id_is_caught);
fn a_process_that_keeps_changing_its_id_is_caught(world: &World) {
    let mark = world.in_outside("finished");
    // Only one is alive at a time, and the last marks the end of a bounded flight.
    let source = format!(
        "import os, time
if os.fork(): time.sleep(0.1); os._exit(0)
end = time.time() + 10
while time.time() < end:
    os.setsid()
    if os.fork(): os._exit(0)
open('{mark}', 'w')"
    );
    let [kernel, _] = kernels(world);
    let ran = kernel.python3(&["--write", &world.outside], &source);
    ran.succeeds();
    assert!(!world.exists(&mark));
}

for_each_user!(killing_stockade_or_one_of_its_helpers_leaves_no_survivor);
fn killing_stockade_or_one_of_its_helpers_leaves_no_survivor(world: &World) {
    let parent = |pid: u32| {
        let status = world.read(&format!("/proc/{pid}/status"));
        let line = status.lines().find_map(|it| it.strip_prefix("PPid:\t"));
        line.unwrap().parse::<u32>().unwrap()
    };
    let [kernel, _] = kernels(world);
    // The command's parent is init, whose parent is the monitor, whose parent is Stockade.
    for victims in [&[2][..], &[0], &[1, 2]] {
        let (daemon, command) = (Sleeper::new(), Sleeper::new());
        let line = format!("setsid {daemon} & exec {command}");
        let run = kernel.command(&[], &["sh", "-c", &line]).spawn();
        daemon.started(1);
        let init = parent(command.started(1));
        let chain = [init, parent(init), run.id()];
        assert_eq!(parent(chain[1]), run.id());
        for &victim in victims {
            kill_process(Pid::from_raw(chain[victim] as i32).unwrap(), Signal::KILL).unwrap();
        }
        assert!(!run.wait().status.success());
        eventually("all end", || {
            daemon.alive().len() + command.alive().len() == 0
        });
    }
    // This run clears up the cgroups that no monitor was left to remove.
    kernel.sh(&[], "true").succeeds();
}

for_each_user!(ceilings_are_enforced_or_refused);
fn ceilings_are_enforced_or_refused(world: &World) {
    let [kernel, _] = kernels(world);
    let (options, line) = (["--memory", "32M"], "python3 -c 'b\"x\" * (128 << 20)'");
    let is_offered = cgroups::offered(world);
    let control = kernel.result(&[], line);
    assert_eq!(control["exit_code"], 0);
    assert_eq!(result::holds(&control, "resources"), is_offered);
    if !is_offered {
        let refused = kernel.sh(&[&["--json"], &options[..]].concat(), line);
        refused.refusal("E_UNENFORCEABLE");
        return;
    }
    assert_eq!(kernel.result(&options, line)["status"], "out_of_memory");
    let forks = "for i in 1 2 3 4 5 6 7 8; do sleep 5 & done";
    result::denial(&kernel.result(&["--pids", "4"], forks), "pids");
}
