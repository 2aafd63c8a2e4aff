//! `--workspace-at` and `--mount`, where they meet the other grants.

use serde_json::json;

use super::furnish;
use crate::support::{SECRET, World};

const AT: &str = "--workspace-at=/testbed";

for_each_user!(the_workspace_is_there_alone_with_all_that_narrows_it);
fn the_workspace_is_there_alone_with_all_that_narrows_it(world: &World) {
    if !furnish(world) {
        return;
    }
    world.git_init();
    world.decoy("keys/key");
    world.write("keys/public", "public\n");
    world.mkdir(".git/hooks");
    for root in ["--quiet", "--image=box"] {
        for way in ["--discard", "--write=.", "--read-only"] {
            let sh = |more: &[&str], line: &str| world.sh(&[&[AT, root, way], more].concat(), line);
            let line = format!("pwd; test ! -e {}", world.workspace);
            sh(&[], &line).prints("/testbed\n");
            sh(&[], "cat keys/key").stdout_has(SECRET);
            sh(
                &["--hide=keys", "--read=keys/public"],
                "cat keys/key; cat keys/public",
            )
            .prints("public\n");
        }
        world
            .sh(
                &[AT, root, "--write=."],
                "touch a && ! touch .git/hooks/planted",
            )
            .succeeds();
        world.host("rm a").succeeds();
        let from_inside = world
            .shell(&[AT, root], "pwd; echo x > new")
            .in_dir(world.path("keys"));
        from_inside.run().prints("/testbed/keys\n");
        world.apply(&[]).succeeds();
        world.host("rm keys/new").succeeds();
    }
    let tool = world.write_script("bin/tool", "echo found");
    let path = world
        .shell(&[AT], "tool")
        .path_first(tool.trim_end_matches("/tool"));
    path.run().prints("found\n");
}

for_each_user!(a_mount_is_read_only);
fn a_mount_is_read_only(world: &World) {
    if !furnish(world) {
        return;
    }
    let source = world.mkdir(&world.in_outside("a:b,c"));
    let file = world.write(&format!("{source}/file"), "given\n");
    world.mkdir("point");
    let mounts = [
        format!("--mount={source}:/data/d"),
        format!("--mount={file}:/tmp/f"),
        format!("--mount={source}:/testbed/point"),
    ];
    for root in ["--quiet", "--image=box"] {
        let options = [AT, root, &mounts[0], &mounts[1], &mounts[2]];
        let line = format!("cat /data/d/file /tmp/f point/file; test ! -e '{source}'");
        world.sh(&options, &line).prints(&"given\n".repeat(3));
        for line in ["echo x > /tmp/f", "touch /data/d/new", "rm point/file"] {
            world.sh(&options, line).fails();
        }
        assert_eq!(
            world.result(&options, "true")["changes"]["paths"],
            json!([])
        );
    }
    world.write("own.toml", "mount = [\"point:/p\"]\n");
    world
        .sh(&["--policy=own.toml"], "touch point/a; ls /p")
        .prints("");
}

for_each_user!(what_would_uncover_something_is_refused);
fn what_would_uncover_something_is_refused(world: &World) {
    world.decoy("d/key");
    let refused = |options: &[&str], code| {
        world
            .sh(&[&["--json"], options].concat(), "true")
            .refusal(code)
    };
    world.sh(&["--mount=d:/d"], "cat /d/key").stdout_has(SECRET);
    for hidden in ["--hide=d/key", "--hide=d", "--hide=**/key"] {
        refused(&["--mount=d:/d", hidden], "E_UNENFORCEABLE");
    }
    refused(
        &[&format!("--mount={}:/all", world.root)],
        "E_UNENFORCEABLE",
    );
    let copies = format!("/var/tmp/stockade-{}", rustix::process::geteuid().as_raw());
    if world.exists(&copies) {
        refused(&[&format!("--mount={copies}:/all")], "E_UNENFORCEABLE");
    }
    refused(&[AT, "--backend=linux_landlock"], "E_UNENFORCEABLE");
    refused(&[AT, "--read", &world.home], "E_INVALID_ARGS");
    world.host(&format!("ln -s {} planted", world.outside));
    refused(&["--mount=planted:/d"], "E_INVALID_ARGS");
    for target in [
        "/",
        "d",
        "/a/../b",
        "/proc/a",
        "/usr",
        "/usr/missing",
        "/lib/a",
        "/var",
        "/d:ro",
    ] {
        refused(&[&format!("--mount=d:{target}")], "E_INVALID_ARGS");
    }
    refused(&["--mount=d:/d", "--mount=d/key:/d"], "E_INVALID_ARGS");
}
