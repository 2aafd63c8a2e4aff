//! Nothing that someone else leaves on disk makes a grant wider than it reads.

use crate::support::{SECRET, World};

fn secret_in_home(world: &World) -> String {
    world.decoy(&format!("{}/.ssh/id", world.home))
}

fn is_refused_for_a_link(world: &World, options: &[&str]) {
    let ran = world.sh(&[&["--json"], options].concat(), "true");
    let refusal = ran.refusal("E_INVALID_ARGS");
    assert!(refusal["subject"].as_str().unwrap().contains("is a link"));
}

for_each_user!(a_link_in_a_cache_does_not_make_a_secret_a_toolchain);
fn a_link_in_a_cache_does_not_make_a_secret_a_toolchain(world: &World) {
    secret_in_home(world);
    world
        .host("mkdir -p ~/.cache ~/.cargo; ln -s ../.ssh ~/.cache/pip; ln -s ../.ssh ~/.cargo/git");
    let read = "cat ~/.ssh/id ~/.cache/pip/id ~/.cargo/git/id";
    let run = || world.shell(&[], read).env_remove("XDG_CACHE_HOME").run();
    run().fails().never_shows(SECRET);

    // A cache that was moved to another disk under its own name is still one.
    let moved = world.decoy(&format!("{}/pip/id", world.outside));
    world.host(&format!("ln -sfn $(dirname {moved}) ~/.cache/pip"));
    run().stdout_has(SECRET);
}

for_each_user!(a_link_in_the_workspace_does_not_redirect_a_write_grant);
fn a_link_in_the_workspace_does_not_redirect_a_write_grant(world: &World) {
    world.git_init();
    world.host("mkdir -p .git/hooks real; ln -s .git/hooks dist; ln -s . out");
    is_refused_for_a_link(world, &["--write", "dist"]);
    is_refused_for_a_link(world, &["--write", "out"]);
    world.sh(&["--write", "real"], "touch real/made").succeeds();
    assert!(world.exists("real/made"));
}

for_each_user!(a_link_where_a_command_can_write_does_not_redirect_a_read_grant);
fn a_link_where_a_command_can_write_does_not_redirect_a_read_grant(world: &World) {
    secret_in_home(world);
    let (out, link) = (&world.outside, format!("{}/cache", world.outside));
    world.host(&format!("ln -s ~/.ssh {link}"));
    is_refused_for_a_link(world, &["--write", out, "--read", &link]);
    world
        .sh(&["--read", &link], &format!("cat {link}/id"))
        .prints(SECRET);
}

for_each_user!(a_link_does_not_make_the_home_directory_the_workspace);
fn a_link_does_not_make_the_home_directory_the_workspace(world: &World) {
    secret_in_home(world);
    world.host("ln -s ~ package");
    is_refused_for_a_link(world, &["--workspace", "package"]);
    is_refused_for_a_link(world, &["--workspace", "package/"]);
    world
        .sh(&["--workspace", &world.home], "cat ~/.ssh/id")
        .prints(SECRET);
}

for_each_user!(a_link_in_the_workspace_does_not_redirect_the_receipt);
fn a_link_in_the_workspace_does_not_redirect_the_receipt(world: &World) {
    let secret = secret_in_home(world);
    world.host("ln -s ~/.ssh/id receipt.json");
    is_refused_for_a_link(world, &["--receipt", "receipt.json"]);
    assert_eq!(world.read(&secret), SECRET);

    world.host("$STOCKADE run --receipt /dev/stdout echo said > log");
    assert!(world.read("log").starts_with("said\n{\"schema\":1"));
}

for_each_user!(a_marker_in_a_shared_directory_does_not_choose_the_workspace);
fn a_marker_in_a_shared_directory_does_not_choose_the_workspace(world: &World) {
    let shared = &world.outside;
    let secret = world.decoy(&format!("{shared}/private/key"));
    world.write(&format!("{shared}/.git"), "");
    let job = world.mkdir(&format!("{shared}/job"));
    let read = || {
        world
            .shell(&[], &format!("cat {secret}"))
            .in_dir(&job)
            .run()
    };
    read().prints(SECRET);
    world.chmod(shared, 0o1777);
    read().fails();
}

for_each_user!(a_work_tree_inside_a_bare_repository_does_not_show_its_neighbours);
fn a_work_tree_inside_a_bare_repository_does_not_show_its_neighbours(world: &World) {
    world.git_init();
    world.host(
        "git clone -q --bare . ~/bare; cd ~/bare; git worktree add -q one; git worktree add -q two",
    );
    let [one, two] = ["one", "two"].map(|name| format!("{}/bare/{name}", world.home));
    world.decoy(&format!("{two}/.env"));
    let read = |options| {
        world
            .shell(options, "git status -s && cat ../two/.env")
            .in_dir(&one)
            .run()
    };
    read(&[]).exits(1).never_shows(SECRET);
    read(&["--read", &two]).prints(SECRET);
}

as_root!(a_proc_mounted_inside_a_grant_shows_no_process);
fn a_proc_mounted_inside_a_grant_shows_no_process(world: &World) {
    let chroot = &world.outside;
    world.write(&format!("{chroot}/plain"), "shown");
    world.host(&format!(
        "mkdir {chroot}/proc; mount -t proc proc {chroot}/proc"
    ));
    let look = format!(
        "cat {chroot}/plain; test -e {chroot}/proc/{}",
        std::process::id()
    );
    world
        .sh(&["--read", chroot], &look)
        .exits(1)
        .stdout_has("shown");
    world.host(&look);
}

for_each_user!(a_quoted_glob_hides_what_it_seems_to);
fn a_quoted_glob_hides_what_it_seems_to(world: &World) {
    world.git_init();
    let secrets = [
        secret_in_home(world),
        world.decoy(".env"),
        world.decoy("[id]/a.pem"),
    ];
    let read = |options: &[&str]| {
        let options = [&["--read", &world.home], options].concat();
        let line = format!("cat '{}'", secrets.join("' '"));
        world
            .shell(&options, &line)
            .in_dir(world.mkdir("sub"))
            .run()
    };
    read(&[]).prints(&SECRET.repeat(3));
    let odd = world.path("[id]/*.pem");
    read(&["--hide", "~/.ssh/*", "--hide", "**/.env", "--hide", &odd])
        .fails()
        .never_shows(SECRET);
}

for_each_user!(the_command_cannot_change_the_limits_of_init);
fn the_command_cannot_change_the_limits_of_init(world: &World) {
    world.sh(&[], "prlimit --pid 1 --nofile=64:64").fails();
    world.sh(&[], "prlimit --pid $$ --nofile=64:64").succeeds();
}

for_each_user!(a_link_in_the_workspace_does_not_undo_hiding);
fn a_link_in_the_workspace_does_not_undo_hiding(world: &World) {
    world.decoy("secrets/key");
    world.host("ln -s secrets/key data");
    for options in [
        &["--read", "data", "--hide", "secrets"][..],
        &["--hide", "data"],
    ] {
        let refusal = world
            .sh(&[&["--json"], options].concat(), "true")
            .refusal("E_INVALID_ARGS");
        assert!(refusal["recovery"].to_string().contains("secrets/key"));
    }
    let line = "cat data secrets/key";
    world
        .sh(&["--hide", "data", "--hide", "secrets"], line)
        .exits(1)
        .never_shows(SECRET);
    world
        .sh(&["--read", "secrets/key", "--hide", "secrets"], line)
        .stdout_has(SECRET);
}

for_each_user!(a_damaged_repository_still_bounds_its_workspace);
fn a_damaged_repository_still_bounds_its_workspace(world: &World) {
    world.decoy("outer");
    world.host("mkdir -p .git inner/.git plain; touch .git/HEAD");
    let look_from = |directory| world.shell(&[], "cat ../outer").in_dir(directory).run();
    look_from("inner").exits(1).never_shows(SECRET);
    look_from("plain").prints(SECRET);
}
