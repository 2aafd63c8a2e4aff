//! `--read`, `--write` and `--hide`, alone and together.

use crate::support::{SECRET, World};

/// Prints, for each file, whether it is absent (`-`), only readable (`r`) or writable (`w`).
const SURVEY: &str = r#"for f; do
    if ! grep -qs . "$f"; then printf %s -; elif (echo x >> "$f") 2> /dev/null; then printf w
    else printf r; fi; done"#;

#[track_caller]
fn survey(world: &World, options: &[&str], files: &[&str]) -> String {
    let run = world.shell(options, SURVEY).args(["sh"]).args(files);
    run.run().succeeds().stdout
}

for_each_user!(a_grant_of_one_file_leaves_its_neighbours_out);
fn a_grant_of_one_file_leaves_its_neighbours_out(world: &World) {
    let [file, neighbour] = ["file", "file2"].map(|name| world.decoy(&world.in_outside(name)));
    assert_eq!(
        survey(world, &["--read", &file], &[&file, &neighbour]),
        "r-"
    );
    assert_eq!(world.read(&file), SECRET);
    assert_eq!(
        survey(world, &["--write", &file], &[&file, &neighbour]),
        "w-"
    );
    assert_eq!(world.read(&file), format!("{SECRET}x\n"));
}

for_each_user!(a_granted_path_may_be_spelled_in_any_way);
fn a_granted_path_may_be_spelled_in_any_way(world: &World) {
    let file = world.decoy(&world.in_outside("dir/file"));
    world.host("ln -s ../outside/dir ~/link");
    for spelling in [
        "../../outside/dir",
        "../../outside//dir/",
        "./../../outside/dir/../dir",
    ] {
        assert_eq!(survey(world, &["--read", spelling], &[&file]), "r");
    }
    let link = world.in_home("link");
    assert_eq!(
        survey(world, &["--read", &link], &[&format!("{link}/file")]),
        "r"
    );
}

for_each_user!(the_most_specific_path_wins_in_any_order);
fn the_most_specific_path_wins_in_any_order(world: &World) {
    let dirs = ["a", "a/b", "a/b/c"].map(|dir| world.in_outside(dir));
    let files = dirs
        .each_ref()
        .map(|dir| world.decoy(&format!("{dir}/file")));
    let files = files.each_ref().map(String::as_str);
    let flag = |access| match access {
        'r' => "--read",
        'w' => "--write",
        _ => "--hide",
    };
    for expected in ["rwr", "wrw", "r-r", "r-w", "w-r", "w-w", "rw-", "wr-"] {
        let grants = expected
            .chars()
            .zip(&dirs)
            .map(|(access, dir)| [flag(access), dir]);
        let mut grants: Vec<_> = grants.collect();
        for _ in 0..2 {
            assert_eq!(
                survey(world, &grants.concat(), &files),
                expected,
                "{grants:?}"
            );
            grants.reverse();
        }
    }
}

for_each_user!(grants_inside_the_workspace_override_the_copy);
fn grants_inside_the_workspace_override_the_copy(world: &World) {
    let files = [
        "copied",
        "read/file",
        "write/file",
        "hide/file",
        "hide/open/file",
    ];
    for file in files {
        world.write(file, "old\n");
    }
    let options = [
        "--read=read",
        "--write=write",
        "--hide=hide",
        "--read=hide/open",
    ];
    assert_eq!(survey(world, &options, &files), "wrw-r");
    assert_eq!(world.read("copied"), "old\n");
    assert_eq!(world.read("write/file"), "old\nx\n");
    let read_only = [&options[..], &["--read-only"]].concat();
    assert_eq!(survey(world, &read_only, &files), "rrw-r");
}

for_each_user!(a_path_that_is_both_granted_and_hidden_is_never_shown);
fn a_path_that_is_both_granted_and_hidden_is_never_shown(world: &World) {
    let file = world.decoy(&world.in_outside("file"));
    for flag in ["--read", "--write"] {
        for options in [
            [flag, &file, "--hide", &file],
            ["--hide", &file, flag, &file],
        ] {
            world.run(&options, &["cat", &file]).never_shows(SECRET);
        }
    }
}

for_each_user!(a_hidden_path_looks_absent_and_is_no_change);
fn a_hidden_path_looks_absent_and_is_no_change(world: &World) {
    for name in [".env", "keys/id", "shown"] {
        world.decoy(name);
    }
    let result = world.result(&["--hide", ".env", "--hide", "keys"], "ls -A");
    assert_eq!(result["stdout"], "shown\n");
    assert_eq!(result["changes"]["paths"], serde_json::json!([]));
    world.sh(&[], "ls -A").prints(".env\nkeys\nshown\n");
}

for_each_user!(hide_takes_globs);
fn hide_takes_globs(world: &World) {
    let files = ["a.pem", ".b.pem", "sub/deep/c.pem", "a.pem.txt"];
    for file in files {
        world.decoy(file);
    }
    assert_eq!(survey(world, &["--hide", "**/*.pem"], &files), "---w");
    assert_eq!(survey(world, &["--hide", "sub/*"], &files), "ww-w");
    let absolute = world.path("a.*");
    assert_eq!(survey(world, &["--hide", &absolute], &files), "-ww-");
    assert_eq!(survey(world, &["--hide", "*.none"], &files), "wwww");
}

for_each_user!(hide_takes_a_name_that_looks_like_a_glob);
fn hide_takes_a_name_that_looks_like_a_glob(world: &World) {
    let file = "pages/[id]/secret";
    world.decoy(file);
    assert_eq!(survey(world, &["--hide", file], &[file]), "-");

    world.decoy("pages/[id]/key.pem");
    let from_there = |options| {
        world
            .shell(options, "cat key.pem")
            .in_dir("pages/[id]")
            .run()
    };
    from_there(&["--hide", "*.pem"]).fails();
    from_there(&[]).prints(SECRET);
}

for_each_user!(a_hidden_file_is_hidden_through_its_symlinks);
fn a_hidden_file_is_hidden_through_its_symlinks(world: &World) {
    world.decoy("real/key");
    world.host("ln -s real alias; ln -s real/key link");
    let files = ["real/key", "alias/key", "link"];
    assert_eq!(survey(world, &["--hide", "real/key"], &files), "---");
    let from_outside = world.in_outside("link");
    world.host(&format!("ln -s \"$PWD/real/key\" '{from_outside}'"));
    assert_eq!(survey(world, &["--hide", &from_outside], &files), "---");
    assert_eq!(survey(world, &[], &files), "www");
}

for_each_user!(hide_reaches_the_default_view);
fn hide_reaches_the_default_view(world: &World) {
    let cached = world.decoy(&world.in_home(".cargo/registry/file"));
    let files = [&cached, "/etc/passwd", "/etc/group"];
    assert_eq!(survey(world, &[], &files[..1]), "w");
    let options = ["--hide", &world.in_home(".cargo"), "--hide", "/etc/passwd"];
    let readable = "for f; do grep -qs . $f && printf r || printf %s -; done";
    let run = |options| {
        world
            .shell(options, readable)
            .args(["sh"])
            .args(files)
            .run()
    };
    run(&options).prints("--r");
    run(&[]).prints("rrr");
}

for_each_user!(hundreds_of_paths_can_be_granted_and_hidden);
fn hundreds_of_paths_can_be_granted_and_hidden(world: &World) {
    let mut options = vec!["--hide=**/*.key".to_owned()];
    for n in 0..200 {
        world.decoy(&format!("{n}/{n}.key"));
        world.write(&world.in_outside(&format!("{n}/file")), "x");
        options.push(format!("--read={}/{n}", world.outside));
    }
    let options: Vec<_> = options.iter().map(String::as_str).collect();
    let line = format!("find . -type f; cat {}/*/file", world.outside);
    world.sh(&options, &line).prints(&"x".repeat(200));
}
