//! Denials name the cause and the narrowest flag, and ordinary failures have none.

mod clones;
mod dotfiles;
pub mod follow;
mod guarded;
mod mirrors;
mod others;
mod packages;
mod summary;
mod unsupported;
mod writes;

use serde_json::{Value, json};

use crate::support::{SECRET, World};
use follow::{BACKENDS, follow_with};

/// The `recovery_args` of each denial in a result.
pub fn recovery_args(result: &Value) -> Vec<Vec<String>> {
    let denials = result["denials"].as_array().unwrap().iter();
    denials
        .map(|denial| serde_json::from_value(denial["recovery_args"].clone()).unwrap())
        .collect()
}

/// `line` fails with one denial of this kind, whose recovery is `expected` and makes it succeed.
#[track_caller]
fn recovers(world: &World, options: &[&str], line: &str, kind: &str, expected: [&str; 2]) {
    let refused = world.result(options, line);
    assert_eq!(refused["denials"][0]["kind"], kind, "{refused}");
    follow_with(|more| world.shell(&[options, more].concat(), line)).advised(&expected);
}

for_each_user!(a_read_outside_the_grant);
fn a_read_outside_the_grant(world: &World) {
    let path = world.decoy(&format!("{}/it is here", world.outside));
    std::os::unix::fs::symlink(&path, world.path("link")).unwrap();
    for line in [
        format!("cat '{path}'"),
        format!("cat < '{path}'"),
        format!("python3 -c \"open('{path}')\""),
        format!("node -e \"fs.readFileSync('{path}')\""),
        "cat '../../outside/it is here'".into(),
        "cat ./link".into(),
    ] {
        recovers(world, &[], &line, "read", ["--read", &path]);
        // A copy has the workspace's neighbours beside it, and nothing further up.
        if !line.contains("../..") && !line.contains("link") {
            recovers(world, &BACKENDS[1], &line, "read", ["--read", &path]);
        }
    }
    let in_home = world.decoy("../.ssh/key");
    let real = format!("{}/.ssh/key", world.home);
    recovers(
        world,
        &[],
        &format!("cat {in_home}"),
        "read",
        ["--read", &real],
    );
}

for_each_user!(a_write_outside_the_grant);
fn a_write_outside_the_grant(world: &World) {
    let outside = &world.outside;
    for line in [format!("touch {outside}/f"), format!("echo > {outside}/g")] {
        recovers(world, &BACKENDS[1], &line, "write", ["--write", outside]);
    }
    for line in [
        format!("touch {outside}/a"),
        format!("echo > {outside}/b"),
        format!("bash -c 'echo > {outside}/c'"),
        format!("python3 -c \"open('{outside}/d', 'w')\""),
    ] {
        recovers(world, &[], &line, "write", ["--write", outside]);
    }
    let (readable, existing) = (["--read", outside.as_str()], format!("{outside}/a"));
    recovers(
        world,
        &readable,
        &format!("echo > {existing}"),
        "write",
        ["--write", &existing],
    );
    recovers(
        world,
        &readable,
        &format!("mkdir {outside}/e"),
        "write",
        ["--write", outside],
    );

    let result = world.result(&["--read-only"], "touch new");
    assert_eq!(result["denials"][0]["recovery"], "drop --read-only");
}

as_root!(a_system_file_that_only_root_may_use);
fn a_system_file_that_only_root_may_use(world: &World) {
    world.host("mount -t tmpfs -o mode=755 tmpfs /opt");
    world.chmod(&world.decoy("/opt/private"), 0o600);
    world.write("/opt/public", "");
    recovers(
        world,
        &[],
        "cat /opt/private",
        "read",
        ["--read", "/opt/private"],
    );
    recovers(
        world,
        &[],
        "echo > /opt/public",
        "write",
        ["--write", "/opt/public"],
    );
}

for_each_user!(a_denial_does_not_reveal_whether_a_file_exists);
fn a_denial_does_not_reveal_whether_a_file_exists(world: &World) {
    world.mkdir("secrets");
    world.mkdir("../.nvm");
    let options = ["--hide", "secrets", "--hide", "**/*.pem"];
    let outside = format!("{}/file", world.outside);
    for (path, kind) in [
        ("secrets/key", "hidden"),
        ("a.pem", "hidden"),
        ("../.nvm/.npmrc", "hidden"),
        ("../.aws/credentials", "read"),
        (&outside, "read"),
    ] {
        let line = format!("cat {path}");
        let absent = world.result(&options, &line);
        world.decoy(path);
        let present = world.result(&options, &line);
        assert_eq!(present["denials"][0]["kind"], kind, "{present}");
        assert_eq!(present["denials"], absent["denials"], "{path}");
        assert!(!present.to_string().contains(SECRET));
    }
}

for_each_user!(an_ordinary_failure_has_none);
fn an_ordinary_failure_has_none(world: &World) {
    world.chmod(&world.write("closed", ""), 0);
    let decoy = world.decoy(&format!("{}/file", world.outside));
    for line in [
        "false",
        "cat absent ./absent /etc/absent /no/such/file /tmp/stockade-absent",
        "cat closed; ./closed; /etc/passwd",
        "no-such-program",
        "echo 'Permission denied: Operation not permitted: Network is unreachable' >&2; false",
        "echo \"touch: cannot touch 'closed': Read-only file system\" >&2; false",
        "echo \"cat: /etc/passwd: Permission denied\" >&2; false",
        &format!("echo 'see {decoy}' >&2; false"),
        &format!("cat {decoy}; true"),
    ] {
        assert_eq!(world.result(&[], line)["denials"], json!([]), "{line}");
    }
}

for_each_user!(the_summary_names_a_denial_after_long_streamed_output);
fn the_summary_names_a_denial_after_long_streamed_output(world: &World) {
    let path = world.decoy(&format!("{}/file", world.outside));
    let (line, advice) = (
        format!("seq 200000 >&2; cat {path}"),
        format!("allow it with --read {path}"),
    );
    world.sh(&[], &line).fails().stderr_has(&advice);
    world.sh(&["--quiet"], &line).fails().never_shows(&advice);
    // Python's pty module gives Stockade a terminal for all three streams.
    let code = "import os, pty, sys; pty.spawn([os.environ['STOCKADE'], 'sh', sys.argv[1]])";
    world
        .host(&format!("python3 -c \"{code}\" 'cat {path}'"))
        .stdout_has(&advice);
}
