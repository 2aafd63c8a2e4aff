//! The command has an identity of its own.

use crate::support::{SECRET, Sleeper, World, binary, result};

for_each_user!(the_command_has_no_capability_and_can_gain_none);
fn the_command_has_no_capability_and_can_gain_none(world: &World) {
    let line = "grep -E '^(Cap|NoNewPrivs)' /proc/self/status | cut -f2";
    let expected = format!("{}1\n", "0000000000000000\n".repeat(5));
    world.sh(&[], line).prints(&expected);
    assert_ne!(world.host(line).stdout, expected);
    assert!(result::holds(&world.result(&[], "true"), "user"));
}

for_each_user!(the_callers_processes_cannot_be_seen_or_signalled);
fn the_callers_processes_cannot_be_seen_or_signalled(world: &World) {
    let sleeper = Sleeper::new();
    let _decoy = world.program("sleep").args([&sleeper.seconds]).spawn();
    let pid = sleeper.started(1);
    let see = format!("pgrep -fx '{sleeper}'");
    world.sh(&[], &see).exits(1);
    world.host(&see).prints(&format!("{pid}\n"));

    world.sh(&[], &format!("kill -0 {pid}")).fails();
    world.host(&format!("kill -0 {pid}"));
}

for_each_user!(a_signal_to_the_process_group_stays_inside);
fn a_signal_to_the_process_group_stays_inside(world: &World) {
    // The caller is given a session of its own, so that the signal can reach nobody else.
    let caller = |launcher: &str| {
        let line = format!("trap 'echo hit' USR1; {launcher} sh -c 'kill -USR1 0'; echo end");
        let shell = world.program("setsid").env("STOCKADE", binary());
        shell.args(["--wait", "sh", "-c", &line]).run()
    };
    caller("$STOCKADE run").prints("end\n");
    caller("").prints("hit\nend\n");
}

for_each_user!(the_sandboxs_init_cannot_be_inspected);
fn the_sandboxs_init_cannot_be_inspected(world: &World) {
    let open = |pid| format!("(exec 3< /proc/{pid}/mem) || readlink /proc/{pid}/fd/*");
    world.sh(&[], &open("1")).fails();
    world.sh(&[], &open("self")).succeeds();
}

const KEYS: &str = "
import ctypes, os, sys
call = ctypes.CDLL(None).syscall
add_key, keyctl = {'x86_64': (248, 250)}.get(os.uname().machine, (217, 219))
SESSION, JOIN, SEARCH, READ = ctypes.c_long(-3), 1, 10, 11
if sys.argv[1] == 'keep':
    assert call(keyctl, JOIN, None) > 0
    assert call(add_key, b'user', b'decoy-key', sys.argv[2].encode(), len(sys.argv[2]), SESSION) > 0
    os.execvp(sys.argv[3], sys.argv[3:])
value = ctypes.create_string_buffer(99)
call(keyctl, READ, call(keyctl, SEARCH, SESSION, b'user', b'decoy-key', 0), value, 99)
print(value.value.decode(), 'decoy-key' in os.popen('cat /proc/keys').read())
";

for_each_user!(the_callers_keyring_is_out_of_reach);
fn the_callers_keyring_is_out_of_reach(world: &World) {
    world.write("keys.py", KEYS);
    // `keep` joins a new keyring, so the developer's own is never involved.
    let read = |launcher| format!("python3 keys.py keep {SECRET} {launcher} python3 keys.py read");
    world.host(&read("$STOCKADE run")).prints(" False\n");
    world.host(&read("")).prints(&format!("{SECRET} True\n"));
}

as_root!(the_callers_shared_memory_is_out_of_reach);
fn the_callers_shared_memory_is_out_of_reach(world: &World) {
    let count = |launcher| {
        let line = format!("ipcmk -M 4096 > /dev/null; {launcher} grep -c . /proc/sysvipc/shm");
        world.host(&format!("unshare --ipc sh -c '{line}'"))
    };
    count("$STOCKADE run").prints("1\n");
    count("").prints("2\n");
}

as_root!(root_cannot_read_root_only_system_files);
fn root_cannot_read_root_only_system_files(world: &World) {
    let scratch = &world.outside;
    let over_etc = format!("lowerdir=/etc,upperdir={scratch}/upper,workdir={scratch}/work");
    world.host(&format!(
        "cd {scratch}; mkdir bound upper work
        mount --bind bound /usr/local/share; mount -t tmpfs -o mode=755 tmpfs /usr/local/include
        mount -t overlay -o {over_etc} overlay /etc"
    ));
    for dir in ["/usr/local/share", "/usr/local/include", "/etc"] {
        for (name, mode) in [("public", 0o644), ("owner", 0o600), ("group", 0o640)] {
            world.chmod(&world.decoy(&format!("{dir}/decoy-{name}")), mode);
        }
        world.decoy(&format!("{dir}/decoy-closed/file"));
        world.chmod(&format!("{dir}/decoy-closed"), 0o700);

        let line = format!("cd {dir}; cat decoy-public decoy-owner decoy-group decoy-closed/file");
        let result = world.result(&[], &line);
        assert_eq!(result["stdout"], SECRET, "{dir}");
        assert!(result::holds(&result, "user"));
        world.host(&line).prints(&SECRET.repeat(4));
    }
}

as_root!(root_is_another_user_on_the_host_and_still_owns_its_files);
fn root_is_another_user_on_the_host_and_still_owns_its_files(world: &World) {
    world.chmod(&world.decoy("private"), 0o600);
    let (sleeper, made) = (Sleeper::new(), world.in_outside("made"));
    let line = format!("id -u; cat private; touch {made}; {sleeper} & read go; true");
    let running = world.shell(&["--write", &world.outside], &line).spawn();
    let status = world.read(&format!("/proc/{}/status", sleeper.started(1)));
    for field in ["Uid:", "Gid:", "Groups:"] {
        let ids = status.lines().find(|line| line.starts_with(field)).unwrap();
        assert!(ids.split_whitespace().all(|id| id != "0"), "{ids}");
    }
    running.finish().prints(&format!("0\n{SECRET}"));
    world.host(&format!("stat -c %u:%g {made}")).prints("0:0\n");
}

as_root!(root_leaves_no_set_uid_program_on_the_host);
fn root_leaves_no_set_uid_program_on_the_host(world: &World) {
    // An empty file in a directory that only root can enter, so harmless if the guard fails.
    world.chmod(&world.root, 0o700);
    let line = format!(
        "cd {}; touch changed; chmod 4755 changed
        python3 -c \"import os; os.open('created', os.O_CREAT, 0o6755)\"; true",
        world.outside
    );
    let find = format!("find {} -type f -perm /6000 | wc -l", world.outside);
    world.sh(&["--write", &world.outside], &line).succeeds();
    world.host(&find).prints("0\n");
    world
        .host(&format!("rm {}/*; {line}; {find}", world.outside))
        .prints("2\n");
}
