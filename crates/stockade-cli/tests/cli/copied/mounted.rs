//! `linux_namespaces` where it cannot mount an overlay on the workspace.

use super::{Machine, overlay_on};
use crate::support::{SECRET, World};

for_each_user!(the_copy_is_at_the_real_path_and_the_grant_still_holds);
fn the_copy_is_at_the_real_path_and_the_grant_still_holds(world: &World) {
    let machine = Machine::with_state_on_an_overlay(world);
    let outside = world.decoy(&world.in_outside("file"));
    world.decoy("secret/key");
    world.host("mkdir out fixed secret/shown; touch fixed/f secret/shown/f");
    let peek = format!("cat secret/key {outside}");
    machine
        .sh(&["--read", &outside], &peek)
        .prints(&SECRET.repeat(2));

    let grant = "--hide secret --read secret/shown --read fixed --write out";
    let grant: Vec<_> = grant.split(' ').collect();
    machine.sh(&grant, &peek).fails().never_shows(SECRET);
    machine.sh(&grant, "touch fixed/f").fails();
    let result = machine.result(&grant, "touch new out/new; ls secret/shown/f; pwd");
    assert_eq!(
        result["stdout"],
        format!("secret/shown/f\n{}\n", world.workspace)
    );
    assert_eq!(result["changes"]["added"], 1);
    assert_eq!(result["guarantees"]["paths"]["held"], true);
    assert!(!result["guarantees"]["paths"].to_string().contains("secret"));
    assert!(world.exists("out/new") && !world.exists("new"));
}

as_root!(a_state_directory_without_user_attributes_gets_a_copied_tree);
fn a_state_directory_without_user_attributes_gets_a_copied_tree(world: &World) {
    world.host("mount -t ramfs scratch $XDG_STATE_HOME; mkdir -p d/sub; touch d/sub/old");
    let machine = Machine::with_mounts(world, "");
    let changes = machine.changes(&[], "rm -r d; mkdir d; touch d/new");
    assert_eq!(changes, ["added d/new", "deleted d/sub/old"]);
    machine.apply(&[]).succeeds();
    world.host("find d").prints("d\nd/new\n");
}

for_each_user!(toolchain_caches_stay_writable_on_a_copy_in_memory);
fn toolchain_caches_stay_writable_on_a_copy_in_memory(world: &World) {
    let machine = Machine::with_state_on_an_overlay(world);
    world.write(&world.in_home(".cargo/registry/cache/crate"), "");
    world.decoy(&world.in_home(".cargo/credentials.toml"));
    let line = "cd ~/.cargo; mkdir registry/src; ls registry; ! cat credentials.toml";
    assert_eq!(machine.result(&[], line)["stdout"], "cache\nsrc\n");
    assert!(!world.exists(&world.in_home(".cargo/registry/src")));
}

for_each_user!(a_mount_inside_the_workspace_is_copied_with_it);
fn a_mount_inside_the_workspace_is_copied_with_it(world: &World) {
    let (volume, point) = (&world.outside, world.mkdir("volume"));
    let kernels = world.mkdir("proc");
    world.write(&world.in_outside("f"), "old\n");
    let mounts = format!("mount --bind {volume} {point}; mount --rbind /proc {kernels}");
    let machine = Machine::with_mounts(world, &mounts);
    let result = machine.result(&[], "ls proc; cat volume/f; echo new > volume/f");
    assert_eq!(result["stdout"], "old\n");
    assert_eq!(world.read(&world.in_outside("f")), "old\n");
    machine.apply(&[]).succeeds();
    assert_eq!(world.read(&world.in_outside("f")), "new\n");

    assert_eq!(
        machine.changes(&[], "rm -r volume proc"),
        ["deleted volume/f"]
    );
    machine.apply(&[]).succeeds();
    assert!(!world.exists(&world.in_outside("f")));
}

for_each_user!(where_nothing_can_be_overlaid_the_result_says_what_is_weaker);
fn where_nothing_can_be_overlaid_the_result_says_what_is_weaker(world: &World) {
    // The kernel stacks no more than two.
    let twice = ["first", "second"].map(|name| overlay_on(world, &world.home, name));
    let machine = Machine::with_mounts(world, &twice.join("\n"));
    world.write(&world.in_home(".cargo/registry/crate"), "");
    let shared = world.mkdir(&world.in_home("shared"));
    let (inner, outer) = (world.decoy("key"), world.decoy(&format!("{shared}/key")));
    let peek = format!("cat {inner} {outer}");
    machine
        .sh(&["--read", &shared], &peek)
        .prints(&SECRET.repeat(2));

    let grant = ["--read", &shared, "--hide", &inner, "--hide", &outer];
    let line =
        format!("touch new; ls ~/.cargo/registry/crate; ! touch ~/.cargo/registry/new && ! {peek}");
    let result = machine.result(&grant, &line);
    assert!(!result.to_string().contains(SECRET));
    let exceptions = result["guarantees"]["paths"]["exceptions"].to_string();
    assert!(
        exceptions.contains(&outer) && !exceptions.contains(&inner),
        "{result}"
    );
    assert_eq!(result["changes"]["added"], 1);
}
