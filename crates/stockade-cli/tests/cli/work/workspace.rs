//! Which tree becomes the workspace, and the places where one may be.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::support::{SECRET, World};

/// The tree can be read and written, and is left as it was. With mounts it is at its real path.
#[track_caller]
fn works_in(world: &World, dir: impl AsRef<Path>) {
    let dir = Path::new(&world.workspace).join(dir);
    std::fs::create_dir_all(&dir).unwrap();
    std::fs::write(dir.join("file"), "old\n").unwrap();
    let run = world.shell(&[], "echo new >> file; cat file; pwd -P");
    let ran = run.in_dir(&dir).run().succeeds();
    let real = dir.canonicalize().unwrap();
    let expected = [b"old\nnew\n", real.as_os_str().as_bytes(), b"\n"].concat();
    let ending = [real.file_name().unwrap().as_bytes(), b"\n"].concat();
    let is_alike = ran.stdout.starts_with("old\nnew\n") && ran.stdout_bytes.ends_with(&ending);
    let is_copied = !world.has_namespaces();
    assert!(
        ran.stdout_bytes == expected || (is_copied && is_alike),
        "{ran}"
    );
    assert_eq!(std::fs::read(dir.join("file")).unwrap(), b"old\n");
}

on_both_backends!(a_workspace_may_be_under_tmp);
fn a_workspace_may_be_under_tmp(given: &World) {
    for parent in ["/tmp", "/dev/shm"] {
        let world = World::beneath(parent);
        if !given.has_namespaces() {
            world.prefer_landlock();
        }
        works_in(&world, &world.workspace);
        works_in(&world, &world.outside);
    }
}

on_both_backends!(a_workspace_may_be_behind_a_symlink);
fn a_workspace_may_be_behind_a_symlink(world: &World) {
    world.host(&format!("ln -s {} ~/link", world.outside));
    let link = world.in_home("link");
    works_in(world, &link);
    let named = world.shell(&["--workspace", &link], "cat file");
    named.in_dir(&link).run().prints("old\n");
}

on_both_backends!(a_home_may_be_behind_a_symlink);
fn a_home_may_be_behind_a_symlink(world: &World) {
    let link = world.in_outside("home");
    world.host(&format!("ln -s ~ {link}"));
    world.decoy(&world.in_home("secret"));
    let run = |line| world.shell(&[], line).env("HOME", &link);
    let ordinary = run("touch ~/new; git config user.name").run();
    ordinary.prints("Scratch User\n");
    run("cat ~/secret ../secret")
        .run()
        .fails()
        .never_shows(SECRET);
    run("cat secret").in_dir(&world.home).run().exits(125);
}

const AWKWARD_NAMES: [&str; 10] = [
    "two words",
    "a,upperdir=b",
    "a:b",
    "a::b",
    "café 日本",
    "back\\slash\\",
    "quo\"te'",
    "new\nline",
    "-dash",
    "[glob]*",
];

on_both_backends!(a_workspace_may_have_any_name);
fn a_workspace_may_have_any_name(world: &World) {
    for name in AWKWARD_NAMES {
        works_in(world, name);
    }
    works_in(world, OsStr::from_bytes(b"latin-1 \xe9"));
    works_in(world, vec!["long".repeat(50); 6].join("/"));
}

on_both_backends!(the_state_directory_and_granted_paths_may_have_any_name);
fn the_state_directory_and_granted_paths_may_have_any_name(world: &World) {
    let dir = world.mkdir(&world.in_outside(&AWKWARD_NAMES.join(" ")));
    let file = world.write(&format!("{dir}/read/file"), "text");
    let options = ["run", "--read", &format!("{dir}/read"), "--"];
    let run = world.stockade(&options).args(["cp", &file, "/dev/stdout"]);
    run.env("XDG_STATE_HOME", &dir).run().prints("text");
}

on_both_backends!(outside_git_the_workspace_is_the_current_directory);
fn outside_git_the_workspace_is_the_current_directory(world: &World) {
    world.decoy("above");
    world.mkdir("sub");
    let above = || world.shell(&[], "cat ../above").in_dir("sub").run();
    above().fails();
    world.git_init();
    above().prints(SECRET);
}

on_both_backends!(the_search_for_a_work_tree_stops_below_the_home);
fn the_search_for_a_work_tree_stops_below_the_home(world: &World) {
    world.decoy(&world.in_home("secret"));
    world.decoy(&world.in_outside("secret"));
    world.host("git init -q ~; git init -q ~/..");
    let ran = world.sh(&[], "cat ../secret ../../outside/secret");
    ran.fails().never_shows(SECRET);
}

on_both_backends!(the_home_or_the_root_is_a_workspace_only_when_named);
fn the_home_or_the_root_is_a_workspace_only_when_named(world: &World) {
    world.decoy(&world.in_home("secret"));
    for dir in [&world.home, &world.root, "/"] {
        let ran = world.shell(&["--json"], "true").in_dir(dir).run();
        let error = ran.exits(125).refusal("E_INVALID_ARGS");
        assert!(error["recovery"].to_string().contains("--workspace"));
    }
    let named = world.shell(&["--workspace", &world.home], "cat secret; rm secret");
    named.in_dir(&world.home).run().prints(SECRET);
    assert!(world.exists(&world.in_home("secret")));
}

on_both_backends!(a_named_workspace_replaces_the_one_that_would_be_found);
fn a_named_workspace_replaces_the_one_that_would_be_found(world: &World) {
    let found = world.decoy("file");
    let named = world.write(&world.in_outside("file"), "named");
    let options = ["--workspace", &world.outside];
    world.run(&options, &["cat", &named]).prints("named");
    world.run(&options, &["rm", &named]).succeeds();
    assert!(world.exists(&named));
    world.run(&options, &["cat", &found]).fails();

    world.mkdir("sub");
    let wider = world.shell(&["--workspace", ".."], "basename $PWD; cat ../file");
    let expected = format!("sub\n{SECRET}");
    wider.in_dir("sub").run().prints(&expected);
}

on_both_backends!(thirty_two_runs_share_one_tree);
fn thirty_two_runs_share_one_tree(world: &World) {
    world.write("file", "old\n");
    let start = |n| {
        let line = format!("echo {n} >> file; echo ready; read go; cat file");
        world.shell(&[], &line).spawn()
    };
    let runs: Vec<_> = (0..32).map(start).collect();
    for running in &runs {
        running.wait_for("ready");
    }
    let finishing = runs.into_iter().enumerate().map(|(n, running)| {
        std::thread::spawn(move || running.finish().prints(&format!("ready\nold\n{n}\n")))
    });
    for thread in finishing.collect::<Vec<_>>() {
        thread.join().unwrap();
    }
    assert_eq!(world.read("file"), "old\n");
}
