//! What `stockade doctor` says, and what it leaves.

use super::{AXES, backend, diagnose, doctor, without_guests};
use crate::support::{World, binary, installed};

for_each_user!(the_table_answers_every_axis_and_nothing_is_left);
fn the_table_answers_every_axis_and_nothing_is_left(world: &World) {
    let abandoned = format!("{}/stockade-doctor-0123abcd", world.cache);
    world.write(&format!("{abandoned}/tools/probe.wat"), "");
    world.host(&format!("touch -d yesterday {abandoned}"));
    let before = world.fingerprint(&world.home);

    world.write_script(&world.in_outside("stockade-wasi"), "echo > ~/ran");
    let doctor = world.stockade(&["doctor"]).path_first(&world.outside);
    let table = without_guests(doctor).slow().run().succeeds();
    let mut rows = table.stdout.lines().filter(|row| !row.starts_with("   "));
    assert_eq!(rows.next(), Some("linux_namespaces"), "{table}");
    for axis in AXES {
        let row = rows.next().unwrap();
        assert!(
            row.trim().starts_with(axis) && row.contains(" held "),
            "{table}"
        );
    }
    let table = table.stdout_has("macos_seatbelt is not available: it is for macOS");
    let table = table.never_shows(&world.cache);
    table.stdout_has("No claim is broken.").says_nothing();

    assert_eq!(world.fingerprint(&world.home), before);
    let files = format!("find {} {} -type f -size +0", world.cache, world.state);
    world.host(&files).prints("");
    assert!(!world.exists(&abandoned));
}

for_each_user!(with_user_namespaces_blocked_it_says_how_to_get_them);
fn with_user_namespaces_blocked_it_says_how_to_get_them(world: &World) {
    // The limit is that of the test's own user namespace.
    let line = r#"echo 0 > /proc/sys/user/max_user_namespaces; exec "$0" doctor --json"#;
    let unshare = without_guests(world.program("unshare")).args(["--map-root-user"]);
    let diagnosis = diagnose(unshare.args(["sh", "-ec", line, binary()]));
    assert_eq!(diagnosis["chosen"], "linux_landlock");
    let namespaces = backend(&diagnosis, "linux_namespaces");
    assert_eq!(namespaces["available"], false);
    let fix = namespaces["fix"].as_str().unwrap();
    assert!(fix.contains("sysctl user.max_user_namespaces="), "{fix}");
    for axis in AXES {
        assert_eq!(namespaces["guarantees"][axis]["held"], false);
    }
}

for_each_user!(a_kernel_that_only_pretends_to_enforce_landlock_is_found_out);
fn a_kernel_that_only_pretends_to_enforce_landlock_is_found_out(world: &World) {
    if !installed(&["strace"]) {
        return;
    }
    let pretend = "--inject=landlock_restrict_self:retval=0";
    let strace = without_guests(world.program("strace")).slow();
    let strace = strace.args(["-fqq", "--trace=landlock_restrict_self", pretend]);
    let ran = strace.args([binary(), "doctor", "--json"]).run();
    let diagnosis = ran.exits(1).json();
    let paths = |name| &backend(&diagnosis, name)["guarantees"]["paths"];
    assert_eq!(paths("linux_landlock")["verdict"], "broken");
    assert_eq!(paths("linux_landlock")["held"], false);
    // There Landlock is only the second defence.
    assert_eq!(paths("linux_namespaces")["verdict"], "held");
}

for_each_user!(the_decoys_go_elsewhere_or_the_doctor_refuses);
fn the_decoys_go_elsewhere_or_the_doctor_refuses(world: &World) {
    let no_directory = &world.write(&world.in_outside("file"), "");
    let homeless = || doctor(world).env("XDG_CACHE_HOME", no_directory);
    assert_eq!(diagnose(homeless())["chosen"], "linux_namespaces");
    let ran = homeless().env("TMPDIR", no_directory).run();
    ran.exits(125).refusal("E_SETUP");
}

for_each_user!(a_cgroup_parent_that_is_none_is_refused);
fn a_cgroup_parent_that_is_none_is_refused(world: &World) {
    let doctor = world.program(binary()).args(["doctor", "--json"]);
    let ran = doctor.args(["--cgroup-parent", &world.outside]).run();
    ran.exits(125).refusal("E_INVALID_ARGS");
}
