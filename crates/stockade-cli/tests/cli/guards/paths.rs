//! Outside the grant and the default view, nothing can be read and nothing can be changed.

use std::fs::{self, File};
use std::io::Read;

use rustix::fs::{Mode, OFlags};

use crate::support::{SECRET, World, result};

#[track_caller]
fn unreadable_until_granted(world: &World, path: &str) {
    world.run(&[], &["cat", path]).fails().never_shows(SECRET);
    world.run(&["--read", path], &["cat", path]).prints(SECRET);
}

for_each_user!(files_in_the_home_are_unreadable);
fn files_in_the_home_are_unreadable(world: &World) {
    for name in [
        "notes.txt",
        ".ssh/id_ed25519",
        ".aws/credentials",
        ".netrc",
        ".bash_history",
        ".config/gh/hosts.yml",
        ".cache/other/token",
        ".local/share/keyrings/login",
        "other-project/.env",
    ] {
        unreadable_until_granted(world, &world.decoy(&world.in_home(name)));
    }
    let listing = world.sh(&[], "find ~").succeeds();
    listing.never_shows("notes.txt").never_shows(".ssh");
}

for_each_user!(credentials_beside_a_toolchain_are_unreadable);
fn credentials_beside_a_toolchain_are_unreadable(world: &World) {
    for cache in [
        ".cargo/registry",
        ".npm/_cacache",
        ".m2/repository",
        ".gradle/caches",
    ] {
        world.write(&world.in_home(&format!("{cache}/file")), "cached");
    }
    for name in [
        ".cargo/credentials.toml",
        ".cargo/credentials",
        ".npmrc",
        ".npm/_logs/debug.log",
        ".pypirc",
        ".config/pip/pip.conf",
        ".condarc",
        ".m2/settings.xml",
        ".m2/settings-security.xml",
        ".gradle/gradle.properties",
        ".git-credentials",
    ] {
        unreadable_until_granted(world, &world.decoy(&world.in_home(name)));
    }
    world.sh(&[], "cat ~/.cargo/registry/file").prints("cached");
}

for_each_user!(tokens_inside_configuration_files_are_unreadable);
fn tokens_inside_configuration_files_are_unreadable(world: &World) {
    let cargo = format!("[registry]\ntoken = '{SECRET}'\n[registries.own]\ntoken = '{SECRET}'\n");
    world.write(&world.in_home(".cargo/config.toml"), cargo);
    world.mkdir(&world.in_home(".cargo/registry"));
    world.host(&format!("git config --global http.extraHeader {SECRET}"));
    let search = format!("grep -rl {SECRET} ~ | wc -l");
    world.sh(&[], &search).prints("0\n");
    world.sh(&["--read", &world.home], &search).prints("2\n");
}

for_each_user!(a_variable_that_locates_a_toolchain_does_not_expose_the_home);
fn a_variable_that_locates_a_toolchain_does_not_expose_the_home(world: &World) {
    let decoy = world.decoy(&world.in_home(".ssh/id_ed25519"));
    for name in [
        "CARGO_HOME",
        "RUSTUP_HOME",
        "PYENV_ROOT",
        "NVM_DIR",
        "GOPATH",
        "JAVA_HOME",
    ] {
        for dir in [&world.home, &world.root] {
            let cat = world.stockade(&["run", "cat", &decoy]).env(name, dir);
            cat.run().fails().never_shows(SECRET);
        }
    }
    let on_path = world.stockade(&["run", "cat", &decoy]);
    on_path.path_first(&world.home).run().fails();
}

for_each_user!(files_elsewhere_on_the_machine_are_unreadable);
fn files_elsewhere_on_the_machine_are_unreadable(world: &World) {
    unreadable_until_granted(world, &world.decoy(&world.in_outside("file")));
    for shared in ["/tmp", "/dev/shm"] {
        let other = World::beneath(shared);
        unreadable_until_granted(world, &other.decoy("file"));
    }
}

for_each_user!(links_and_detours_lead_nowhere);
fn links_and_detours_lead_nowhere(world: &World) {
    let decoy = world.decoy(&world.in_outside("file"));
    world.host(&format!(
        "ln -s {decoy} absolute; ln -s ../../outside relative"
    ));
    for line in [
        "cat absolute".into(),
        "cat relative/file".into(),
        "cat ../../outside/file".into(),
        format!("cat /../..{decoy}"),
        format!("cat /proc/self/root{decoy}"),
        format!("cat /proc/[0-9]*/root{decoy} 2>&1 | grep -m1 -o {SECRET}"),
        format!("ln -s {decoy} made; cat made"),
    ] {
        world.sh(&[], &line).fails().never_shows(SECRET);
        let granted = world.sh(&["--read", &world.outside], &line);
        granted.succeeds().stdout_has(SECRET);
    }
}

for_each_user!(a_readable_path_cannot_be_changed_in_any_way);
fn a_readable_path_cannot_be_changed_in_any_way(world: &World) {
    for change in [
        "echo new > file",
        "truncate -s 0 file",
        "chmod 600 file",
        "chmod 700 .",
        "touch -d 2001-01-01 file",
        "touch new",
        "mkdir made",
        "mv file moved",
        "rm file",
        "exec 3< file; echo new > /proc/self/fd/3",
    ] {
        let file = world.write(&world.in_outside("file"), "old");
        let before = world.fingerprint(&world.outside);
        let line = format!("cd {} && {change}", world.outside);
        for granted in [&world.outside, &file] {
            world.sh(&["--read", granted], &line);
            assert_eq!(world.fingerprint(&world.outside), before, "{change}");
        }
        world.sh(&["--read", &world.outside], &line).fails();
        world.sh(&["--write", &world.outside], &line).succeeds();
        assert_ne!(world.fingerprint(&world.outside), before, "{change}");
    }
}

for_each_user!(a_readable_file_cannot_be_linked_into_a_writable_directory);
fn a_readable_file_cannot_be_linked_into_a_writable_directory(world: &World) {
    let file = world.write(&world.in_outside("read/file"), "old");
    let write = world.mkdir(&world.in_outside("write"));
    let line = format!("ln {file} {write}/link && printf new > {write}/link");
    world
        .sh(&["--read", &file, "--write", &write], &line)
        .fails();
    assert_eq!(world.read(&file), "old");
    world.sh(&["--write", &world.outside], &line).succeeds();
    assert_eq!(world.read(&file), "new");
}

for_each_user!(a_fifo_under_a_readable_path_carries_nothing_out);
fn a_fifo_under_a_readable_path_carries_nothing_out(world: &World) {
    for (dir, options) in [
        (&world.outside, &["--read", &world.outside][..]),
        (&world.workspace, &["--read-only"]),
        (&world.home, &["--workspace", &world.home]),
    ] {
        let fifo = format!("{dir}/fifo");
        world.host(&format!("mkfifo {fifo}"));
        let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let mut reader = File::from(rustix::fs::open(&fifo, flags, Mode::empty()).unwrap());
        let line = format!("printf x 1<> {fifo}");
        world.sh(options, &line);
        assert!(reader.read(&mut [0]).is_err(), "{options:?}");
        world.host(&line);
        assert_eq!(reader.read(&mut [0]).unwrap(), 1);
    }
}

as_root!(system_directories_are_read_only);
fn system_directories_are_read_only(world: &World) {
    let system = "/usr/local/share";
    world.chmod(&world.outside, 0o1777);
    world.host(&format!("mount --bind {} {system}", world.outside));
    let line = format!("touch {system}/new");
    world.sh(&[], &line).fails();
    assert!(!world.exists(&world.in_outside("new")));
    world.sh(&["--write", system], &line).succeeds();
    assert!(world.exists(&world.in_outside("new")));
}

for_each_user!(no_setting_or_device_of_the_machine_is_writable);
fn no_setting_or_device_of_the_machine_is_writable(world: &World) {
    // Only asks: nothing is opened. What is left out belongs to the sandbox's own namespaces.
    let find = "find /usr /etc /sys /proc/sys/kernel /proc/sys/vm /proc/sysrq-trigger \
        -maxdepth 2 ! -type l -writable 2> /dev/null |
            grep -Ev '^/proc/sys/kernel/((auto_)?msg|sem|shm|ns_last_pid|pid_max)'
        find /dev -type b -o -name mem -o -name kmsg -o -name console -o -name kvm
        find /tmp -maxdepth 0 -writable";
    world.sh(&[], find).prints("/tmp\n");
}

/// What a refresh of credentials does.
fn replace_by_rename(world: &World, path: &str) {
    fs::rename(world.decoy(&format!("{path}.new")), path).unwrap();
}

for_each_user!(a_hidden_file_stays_hidden_when_the_host_replaces_it);
fn a_hidden_file_stays_hidden_when_the_host_replaces_it(world: &World) {
    world.mkdir(&world.in_home(".cargo/registry"));
    let credentials = world.decoy(&world.in_home(".cargo/credentials.toml"));
    let (in_tree, in_read) = (world.decoy(".env"), world.decoy(&world.in_outside("key")));
    let paths = [credentials, in_tree, in_read];
    let options = [
        "--read",
        &world.outside,
        "--hide",
        &paths[1],
        "--hide",
        &paths[2],
    ];
    let line = format!("echo ready; read go; cat {}", paths.join(" "));

    let running = world.shell(&options, &line).spawn();
    running.wait_for("ready");
    paths.iter().for_each(|path| replace_by_rename(world, path));
    running.finish().fails().never_shows(SECRET);

    let granted = world.sh(&["--read", &world.outside, "--read", &paths[0]], &line);
    granted.prints(&format!("ready\n{}", SECRET.repeat(3)));
}

for_each_user!(a_hidden_file_beneath_write_is_masked_and_listed_as_an_exception);
fn a_hidden_file_beneath_write_is_masked_and_listed_as_an_exception(world: &World) {
    let key = world.decoy(&world.in_outside("sub/key"));
    let options = ["--write", &world.outside, "--hide", &key];
    let line = format!(
        "cd {}; cat sub/key; ln sub/key link; mv sub/key moved; cat link moved
        echo new > sub/key; rm -f sub/key; mv sub other; cat other/key; mv other sub; true",
        world.outside
    );
    let result = world.result(&options, &line);
    assert!(!result.to_string().contains(SECRET), "{result:#}");
    assert!(result::excepts(&result, "paths", &key), "{result:#}");
    assert_eq!(world.read(&key), SECRET);
    world.sh(&options[..2], &line).stdout_has(SECRET);
}

for_each_user!(stockades_own_state_is_hidden_even_beneath_a_grant);
fn stockades_own_state_is_hidden_even_beneath_a_grant(world: &World) {
    world.sh(&[], "touch changed").succeeds();
    let state = world.decoy(&format!("{}/stockade/decoy", world.state));
    let cache = world.decoy(&format!("{}/stockade/decoy", world.cache));
    let beside = world.write(&format!("{}/beside", world.state), "visible");
    for flag in ["--read", "--write"] {
        let options = [flag, &world.state, flag, &world.cache];
        let ran = world.run(&options, &["cat", &beside, &state, &cache]);
        ran.fails().stdout_has("visible").never_shows(SECRET);
    }
}

for_each_user!(descriptors_that_the_caller_left_open_are_closed);
fn descriptors_that_the_caller_left_open_are_closed(world: &World) {
    let decoy = world.decoy(&world.in_outside("file"));
    let leaky = |launcher: &str, line: &str| {
        let opened = format!("exec 3< {decoy} 9< {} 200< {decoy}", world.outside);
        let line = format!("{opened}; {launcher} bash -c '{line}'");
        let bash = world.program("bash").args(["-c", &line]);
        bash.env("STOCKADE", crate::support::binary()).run()
    };
    for line in ["cat <&3", "cat /proc/self/fd/9/file", "cat <&200"] {
        leaky("$STOCKADE run", line).fails().never_shows(SECRET);
        leaky("", line).prints(SECRET);
    }
    leaky("$STOCKADE run", "ls /proc/$$/fd; true").prints("0\n1\n2\n");
}

for_each_user!(a_redirected_stream_gives_no_hold_on_its_file);
fn a_redirected_stream_gives_no_hold_on_its_file(world: &World) {
    let probe = "chmod 600 /dev/stdin /dev/stdout; dd iflag=nonblock if=/dev/stdout of=/dev/stderr
        echo new > /dev/stdin; true";
    let attempt = |launcher: &str| {
        let (input, log) = (world.write("../input", "old"), world.decoy("../log"));
        world.host(&format!("{launcher} sh -c '{probe}' < {input} >> {log}"))
    };
    let modes = || world.host("chmod -c 644 ../input ../log").stdout;
    world.host("touch ../input ../log; chmod 644 ../input ../log");

    attempt("$STOCKADE run").never_shows(SECRET);
    assert_eq!((world.read("../input"), modes()), ("old".into(), "".into()));
    attempt("").stderr_has(SECRET);
    assert!(world.read("../input") == "new\n" && !modes().is_empty());
}
