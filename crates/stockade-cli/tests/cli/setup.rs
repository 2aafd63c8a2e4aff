//! `stockade setup`, on a scratch root. The parser is the real one, and never loads anything.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};

use crate::support::{Invocation, World, binary, skip};

const PROFILE: &str = "etc/apparmor.d/stockade-init";
const HELPERS: &str = "usr/local/libexec/stockade";

/// Makes the workspace a root that has AppArmor 4, whose parser logs its arguments.
fn scratch_root(world: &World) -> Option<String> {
    let tools = concat!(env!("CARGO_TARGET_TMPDIR"), "/apparmor");
    let Ok(abi) = fs::read(format!("{tools}/etc/apparmor.d/abi/4.0")) else {
        skip("needs scripts/prepare-apparmor");
        return None;
    };
    world.write("etc/apparmor.d/abi/4.0", abi);
    world.mkdir("usr/local");
    let (root, log) = (&world.workspace, world.in_outside("log"));
    // With no AppArmor in the kernel, it has to be told what Ubuntu's supports.
    let parser = format!(
        "echo \"$*\" >> {log}; cd {root}/etc/apparmor.d
        exec {tools}/parser --base . --kernel-features abi/4.0 \"$@\""
    );
    Some(world.write_script("sbin/apparmor_parser", &parser))
}

/// Runs `command` where all that `setup` touches is the scratch root's.
fn inside(world: &World, command: &[&str]) -> Invocation {
    let line = r#"for it in etc usr/local sbin; do mount -n --bind $it /$it; done
        umask 077; exec "$@""#;
    let unshare = world.program("unshare");
    (unshare.args(["--mount", "sh", "-ec", line, "-"])).args(command)
}

fn setup(world: &World, options: &[&str]) -> Invocation {
    inside(world, &[binary(), "setup"]).args(options)
}

fn helpers(world: &World) -> Vec<String> {
    let entries = fs::read_dir(world.path(HELPERS)).into_iter().flatten();
    (entries.map(|it| it.unwrap().path().display().to_string())).collect()
}

as_root!(setup_installs_a_profile_that_parses_and_removes_it);
fn setup_installs_a_profile_that_parses_and_removes_it(world: &World) {
    let Some(parser) = scratch_root(world) else {
        return;
    };
    let shown = setup(world, &["--yes"]).run().succeeds();
    shown.stdout_has(&world.read(PROFILE));
    let installed = world.fingerprint(HELPERS);
    setup(world, &["--yes"]).run().succeeds();
    assert_eq!(world.fingerprint(HELPERS), installed);

    let parse = |option| world.program(&parser).args([option, "stockade-init"]).run();
    parse("--names").prints("stockade-init\n");
    assert!(
        world
            .read(PROFILE)
            .contains(&format!(" /{HELPERS}/init-* "))
    );

    setup(world, &["--remove", "--yes"]).run().succeeds();
    assert!(!world.exists(PROFILE) && !world.exists(HELPERS));
    let log = world.read(&world.in_outside("log"));
    for operation in ["--replace", "--remove"] {
        assert!(log.contains(&format!("{operation} --skip-cache /{PROFILE}")));
    }
    let again = setup(world, &["--remove"]).run().succeeds();
    again.stderr_has("nothing is installed");
}

as_root!(setup_leaves_nothing_when_the_parser_refuses);
fn setup_leaves_nothing_when_the_parser_refuses(world: &World) {
    if scratch_root(world).is_none() {
        return;
    }
    world.write("etc/apparmor.d/local/stockade-init", "no such rule\n");
    let refused = setup(world, &["--yes"]).run().exits(125);
    refused.stderr_has("cannot load the profile");
    assert!(!world.exists(PROFILE) && !world.exists(HELPERS));
}

as_root!(setup_asks_first_and_spares_what_it_did_not_write);
fn setup_asks_first_and_spares_what_it_did_not_write(world: &World) {
    let image = |options| world.stockade(&["setup", "--root", "."]).args(options);
    let unneeded = image(vec!["--yes"]).run().succeeds();
    unneeded.stderr_has("nothing was changed");
    world.write("etc/apparmor.d/abi/4.0", "");
    image(vec![]).run().exits(125).stderr_has("add --yes");
    assert!(!world.exists(PROFILE));

    let answer = "import os, pty, subprocess, sys
ours, theirs = pty.openpty()
os.write(ours, sys.argv[1].encode() + b'\\n')
subprocess.run([sys.argv[2], 'setup', '--root', '.'], stdin=theirs, check=True)";
    for (word, agrees) in [("", false), ("no", false), ("y", true)] {
        let python = world.program("python3");
        python.args(["-c", answer, word, binary()]).run().succeeds();
        assert_eq!(world.exists(PROFILE), agrees);
    }

    world.write(PROFILE, "mine");
    for options in [vec!["--yes"], vec!["--yes", "--remove"]] {
        let refused = image(options).run().exits(125);
        refused.stderr_has("did not write it");
    }
    assert_eq!(world.read(PROFILE), "mine");
}

as_unprivileged!(setup_only_shows_without_root);
fn setup_only_shows_without_root(world: &World) {
    world.write("etc/apparmor.d/abi/4.0", "");
    let image = || world.stockade(&["setup", "--root", "."]);
    let shown = image().run().succeeds().stdout_has("userns,");
    shown.stdout_has("Every user").stderr_has("sudo ");
    let refused = image().args(["--yes"]).run().exits(125);
    refused.stderr_has("only root");
    assert!(!world.exists(PROFILE) && !world.exists("usr"));
}

as_root!(setup_takes_the_helper_of_another_program);
fn setup_takes_the_helper_of_another_program(world: &World) {
    world.write("etc/apparmor.d/abi/4.0", "");
    let take = |program: &str| {
        let arguments = ["setup", "--root", ".", "--yes", "--for", program];
        world.stockade(&arguments).run()
    };
    for bad in ["/bin/sh", "/dev/zero", "missing"] {
        take(bad).exits(125).stderr_has("give --for");
    }
    // This test program has the library, and so the command's helper.
    take(std::env::current_exe().unwrap().to_str().unwrap()).succeeds();
    take(binary()).succeeds();
    assert_eq!(helpers(world).len(), 1);
    // As one literal, this would be found in the test program too.
    let other = format!("stockade-helper:{:016x}{:08x}\x7fELF!", 0xab, 5);
    take(&world.write("other", other)).succeeds();
    let name = format!("{HELPERS}/init-00000000000000ab");
    assert_eq!(world.read(&name), "\x7fELF!");
    assert_eq!(helpers(world).len(), 2);
}

as_root!(setup_has_a_run_start_the_installed_helper_only_if_it_is_safe);
fn setup_has_a_run_start_the_installed_helper_only_if_it_is_safe(world: &World) {
    if scratch_root(world).is_none() {
        return;
    }
    setup(world, &["--yes"]).run().succeeds();
    let helper = helpers(world).remove(0);
    // Another user needs a way to the binary, and somewhere to work.
    let command = world.in_outside("stockade");
    fs::copy(binary(), &command).unwrap();
    world.chmod(&world.root, 0o755);
    let uses_installed = |user: u32| {
        let (id, home) = (user.to_string(), world.in_outside(&format!("home-{user}")));
        let project = world.mkdir(&format!("{home}/project"));
        for directory in [&home, &project] {
            chown(directory, Some(user), Some(user)).unwrap();
        }
        let ran = inside(world, &["strace", "-fy", "-e", "trace=execveat,execve"])
            .args(["setpriv", "--reuid", &id, "--regid", &id, "--clear-groups"])
            .args(["env", "-iC", &project, &format!("HOME={home}"), &command])
            .args(["run", "--backend=linux_namespaces", "/bin/echo", "ran"]);
        let calls = ran.run().prints("ran\n").stderr;
        let is_installed = calls.contains(&format!("/{HELPERS}/init-"));
        assert_ne!(is_installed, calls.contains("memfd:stockade"), "{calls}");
        is_installed
    };
    assert!(uses_installed(61234));
    assert!(!uses_installed(0));
    for mode in [0o757, 0o775, 0o744, 0o4755] {
        fs::set_permissions(&helper, fs::Permissions::from_mode(mode)).unwrap();
        assert!(!uses_installed(61234), "{mode:o}");
    }
    world.chmod(&helper, 0o755);
    chown(&helper, Some(61234), None).unwrap();
    assert!(!uses_installed(61234));
    chown(&helper, Some(0), None).unwrap();
    let mut bytes = fs::read(&helper).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&helper, bytes).unwrap();
    assert!(!uses_installed(61234));
    setup(world, &["--yes"]).run().succeeds();
    assert!(uses_installed(61234));
}
