//! `linux_landlock` and the host's files.

use super::{all, attempts, kernels};
use crate::support::{SECRET, World, result};

for_each_user!(only_the_view_can_be_read);
fn only_the_view_can_be_read(world: &World) {
    world.mkdir(&world.in_home(".cargo/bin"));
    let in_home = [".ssh/id", ".cargo/credentials.toml"].map(|path| world.in_home(path));
    let decoys = [&in_home[0], &in_home[1], &world.in_outside("file")].map(|it| world.decoy(it));
    for kernel in kernels(world) {
        for decoy in &decoys {
            let line = format!("cat {decoy} || ln {decoy} mine || ls $(dirname {decoy})");
            kernel.sh(&[], &line).fails().never_shows(SECRET);
            kernel.sh(&["--read", decoy], &line).prints(SECRET);
        }
        let line = "cat ~/.ssh/id ~/.cargo/credentials.toml";
        kernel.sh(&[], line).fails().never_shows(SECRET);
    }
}

const PRELUDE: &str = "import ctypes, fcntl, os
libc = ctypes.CDLL(None, use_errno=True)
def c(result):
    if result < 0: raise OSError(ctypes.get_errno(), '')
def opened(): return os.open(path, os.O_RDONLY)
def link():
    name = os.path.join(os.environ.get('TMPDIR', '.'), os.urandom(4).hex())
    os.symlink(os.path.abspath(path), name); return name";

/// What works wherever the command may write.
const CHANGES: &[&str] = &[
    "os.chmod(path, 0o640)",
    "os.chmod(link(), 0o644)",
    "os.chmod(opened(), 0o640)",
    "os.chmod('/proc/self/fd/%d' % opened(), 0o644)",
    "os.chmod('file', 0o640, dir_fd=os.open(os.path.dirname(path), os.O_PATH))",
    "os.chown(path, -1, os.getgid())",
    "os.lchown(path, -1, os.getgid())",
    "os.chown(opened(), -1, os.getgid())",
    "os.utime(path)",
    "os.utime(opened(), (1, 2))",
    "c(libc.utimes(path.encode(), None))",
    "os.truncate(path, 3)",
    "open(path, 'a').close()",
    "os.rename(path, path + '~'); os.rename(path + '~', path)",
];

/// What Landlock does not judge, and init does not do for the command.
const REFUSED_EVERYWHERE: &[&str] = &[
    "os.setxattr(path, 'user.note', b'1')",
    "os.getxattr(path, 'user.note')",
    "os.removexattr(path, 'user.note')",
    "fcntl.ioctl(opened(), 0x40086602, fcntl.ioctl(opened(), 0x80086601, bytes(8)))",
    "os.open(path, 3)",
];

for_each_user!(what_is_only_readable_cannot_be_changed_in_any_way);
fn what_is_only_readable_cannot_be_changed_in_any_way(world: &World) {
    let real = world.decoy("file");
    let outside = world.decoy(&world.in_outside("file"));
    let on = |path: &str, tries| attempts(&format!("path = '{path}'\n{PRELUDE}"), tries);
    let emptying = ["os.open(path, os.O_RDONLY | os.O_TRUNC)"];
    let everything = [CHANGES, REFUSED_EVERYWHERE, &emptying].concat();
    for kernel in kernels(world) {
        let before = [&real, &outside].map(|path| world.fingerprint(path));
        for path in [&real, &outside] {
            let options = ["--read", &world.outside];
            kernel.python3(&options, &on(path, &everything)).prints("");
        }
        let in_copy = kernel.python3(&[], &on("./file", CHANGES));
        in_copy.prints(&all(CHANGES));
        assert_eq!([&real, &outside].map(|it| world.fingerprint(it)), before);
        let in_place = kernel.python3(&["--write", &world.outside], &on(&outside, CHANGES));
        in_place.prints(&all(CHANGES));
    }
    let unconfined = world.host_python3(&on(&outside, &everything));
    unconfined.prints(&all(&everything));
}

for_each_user!(modes_and_times_in_the_copy_are_those_that_were_asked_for);
fn modes_and_times_in_the_copy_are_those_that_were_asked_for(world: &World) {
    let line = "touch -d @12.5 file; chmod 751 file; ln -s file link; touch -h -d @34 link
        stat -c '%a %.1Y' file link; chmod 600 missing";
    for kernel in kernels(world) {
        let ran = kernel.sh(&[], line).fails().stderr_has("No such file");
        ran.stdout_has("751 12.5\n777 34.0\n");
    }
}

for_each_user!(a_path_that_is_rewritten_after_the_check_changes_nothing_outside);
fn a_path_that_is_rewritten_after_the_check_changes_nothing_outside(world: &World) {
    let decoy = world.decoy(&world.in_outside("file"));
    let before = world.fingerprint(&decoy);
    let source = format!(
        "import ctypes, mmap, os
open('mine', 'w').close()
shared = mmap.mmap(-1, 4096)
if os.fork() == 0:
    for _ in range(5_000_000): shared[:5] = b'mine\\0'; shared[:{}] = b'{decoy}'
    os._exit(0)
path, chmod = (ctypes.c_char * 4096).from_buffer(shared), ctypes.CDLL(None).chmod
seen = set()
while len(seen) < 2 and os.waitpid(-1, os.WNOHANG)[0] == 0:
    seen |= {{chmod(path, 0o600) for _ in range(3000)}}
print(sorted(seen))",
        decoy.len()
    );
    let [_, kernel] = kernels(world);
    kernel.python3(&[], &source).prints("[-1, 0]\n");
    assert_eq!(world.fingerprint(&decoy), before);
}

for_each_user!(what_is_hidden_stays_so_when_the_host_replaces_it);
fn what_is_hidden_stays_so_when_the_host_replaces_it(world: &World) {
    let hidden = [
        world.decoy("sub/.env"),
        world.decoy(&world.in_outside("key")),
    ];
    let shown = world.write(&world.in_outside("shown"), "shown\n");
    let line = format!("cat {shown}; read go; cat sub/.env {}", hidden.join(" "));
    for kernel in kernels(world) {
        let options = [
            "--read",
            &world.outside,
            "--hide",
            &hidden[0],
            "--hide",
            &hidden[1],
        ];
        let mut run = kernel.command(&options, &["sh", "-c", &line]).spawn();
        run.wait_for("shown");
        for path in &hidden {
            std::fs::rename(world.decoy(&format!("{path}.new")), path).unwrap();
        }
        run.send("\n");
        run.finish().fails().never_shows(SECRET);
        let unhidden = kernel.sh(&options[..2], &line);
        // The real tree stays closed.
        assert_eq!(unhidden.stdout, format!("shown\n{}", SECRET.repeat(2)));
    }
}

for_each_user!(stockades_state_is_unreadable_beneath_a_grant_and_its_names_are_an_exception);
fn stockades_state_is_unreadable_beneath_a_grant_and_its_names_are_an_exception(world: &World) {
    let decoy = world.decoy(&format!("{}/stockade/decoy", world.state));
    let beside = world.write(&format!("{}/beside", world.state), "beside");
    let [kernel, _] = kernels(world);
    let result = kernel.result(&["--read", &world.state], &format!("cat {beside} {decoy}"));
    assert_eq!(result["stdout"], "beside");
    assert!(result::excepts(&result, "paths", &decoy));
}

as_root!(root_cannot_read_its_private_files_in_etc);
fn root_cannot_read_its_private_files_in_etc(world: &World) {
    // The mount is in this test's own namespace.
    world.host("mount -t tmpfs -o mode=755 none /etc/default");
    let [private, public] = ["private", "public"].map(|it| format!("/etc/default/{it}"));
    world.chmod(&world.decoy(&private), 0o600);
    world.chmod(&world.write(&public, "public"), 0o644);
    for kernel in kernels(world) {
        let ran = kernel.sh(&[], &format!("cat {public} {private}"));
        ran.fails().stdout_has("public").never_shows(SECRET);
        let granted = kernel.sh(&["--read", &private], &format!("cat {private}"));
        granted.prints(SECRET);
        kernel.sh(&[], "touch file && chmod u+s file").fails();
    }
}

for_each_user!(a_denial_names_the_grant_that_lifts_it);
fn a_denial_names_the_grant_that_lifts_it(world: &World) {
    let decoy = world.decoy(&world.in_outside("file"));
    let [_, kernel] = kernels(world);
    let writing = format!("touch {}", world.in_outside("new"));
    for (kind, line) in [("read", format!("cat {decoy}")), ("write", writing)] {
        let denied = kernel.result(&[], &line);
        let recovery = result::strings(&result::denial(&denied, kind)["recovery_args"]);
        kernel.sh(&recovery, &line).succeeds();
    }
    let own_faults = "cat $PWD/missing ~/missing /missing; touch a; chmod 0 a; cat ./a $PWD/a";
    let result = kernel.result(&[], own_faults);
    assert_eq!(result["denials"], serde_json::json!([]));
}

for_each_user!(a_grant_that_landlock_cannot_keep_is_refused);
fn a_grant_that_landlock_cannot_keep_is_refused(world: &World) {
    world.git_init();
    let (ran, key) = (world.in_outside("ran"), world.in_outside("key"));
    let [kernel, _] = kernels(world);
    let grants: [&[&str]; 4] = [
        &["--hermetic"],
        &["--hide", &key],
        &["--write", "."],
        &["--require", "user"],
    ];
    for grant in grants {
        let options = [&["--json", "--write", &world.outside], grant].concat();
        let refused = kernel.sh(&options, &format!("touch {ran}"));
        refused.exits(125).refusal("E_UNENFORCEABLE");
        assert!(!world.exists(&ran));
    }
}
