//! The harness itself: the other tests prove nothing if it runs them as the wrong user.

use crate::support::{World, binary, checkout, is_root};

as_root!(the_root_half_is_root);
fn the_root_half_is_root(world: &World) {
    world.host("id -u").prints("0\n");
}

as_unprivileged!(the_unprivileged_half_has_no_privilege);
fn the_unprivileged_half_has_no_privilege(world: &World) {
    assert!(!is_root());
    let status = world.host("cat /proc/self/status");
    status.stdout_has("CapEff:\t0000000000000000");
    assert!(world.exists(binary()));
    assert!(checkout().join("Cargo.toml").exists());
}

for_each_user!(the_environment_is_the_worlds_own);
fn the_environment_is_the_worlds_own(world: &World) {
    let env = world.program("env").run().succeeds().stdout;
    let names: Vec<_> = env
        .lines()
        .filter_map(|line| line.split('=').next())
        .collect();
    assert_eq!(
        names,
        ["HOME", "LANG", "PATH", "XDG_CACHE_HOME", "XDG_STATE_HOME"]
    );
    world.host("printf %s ~").prints(&world.home);
}
