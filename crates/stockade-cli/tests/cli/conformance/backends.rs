//! What each backend must hold. The lists are written here, and not asked of Stockade.

use rustix::process::Signal;

use super::{AXES, attempts, backend, diagnose, doctor, holds_exactly, without_guests};
use crate::support::{Sleeper, World, cgroups, eventually, skip, under_outer_filter};

fn with_ceilings(world: &World, axes: &[&'static str]) -> Vec<&'static str> {
    let resources = cgroups::offered(world).then_some("resources");
    axes.iter().copied().chain(resources).collect()
}

for_each_user!(each_native_backend_holds_what_it_should);
fn each_native_backend_holds_what_it_should(world: &World) {
    let diagnosis = &diagnose(doctor(world));
    assert_eq!(diagnosis["chosen"], "linux_namespaces");
    let namespaces = backend(diagnosis, "linux_namespaces");
    holds_exactly(namespaces, &with_ceilings(world, &AXES[..5]));
    let landlock = backend(diagnosis, "linux_landlock");
    holds_exactly(landlock, &with_ceilings(world, &AXES[..4]));

    let copied_tree = backend(diagnosis, "copied_tree");
    holds_exactly(copied_tree, &["filesystem"]);
    // With nothing in the way, every attempt must be seen to get through. It is lent no secret.
    let is_unlent =
        |it: &serde_json::Value| it["detail"].to_string().contains("cannot enforce --secret");
    for axis in &AXES[1..5] {
        let attempts = attempts(copied_tree, axis);
        let through = attempts
            .iter()
            .all(|it| it["result"] == "got_through" || is_unlent(it));
        assert!(through && !attempts.is_empty(), "{attempts:#?}");
    }
}

for_each_user!(landlock_holds_as_much_with_each_older_abi);
fn landlock_holds_as_much_with_each_older_abi(world: &World) {
    let is_x86_64 = cfg!(target_arch = "x86_64");
    if !is_x86_64 && std::env::var_os("STOCKADE_TEST_BINARY").is_some() {
        return skip("on this processor only a debug build can be given an older Landlock ABI");
    }
    let own = stockade_sys::landlock::abi();
    assert!(own >= 2, "this kernel has Landlock ABI {own}");
    // These are the last without truncation, without scopes and without Unix sockets.
    for abi in [2, 5, 8].into_iter().filter(|&abi| abi <= own) {
        let abi = &abi.to_string();
        let doctor = match is_x86_64 {
            true => under_outer_filter(world, &["landlock-abi", abi], doctor(world)),
            false => doctor(world).env("STOCKADE_TEST_LANDLOCK_ABI", abi),
        };
        let diagnosis = diagnose(without_guests(doctor));
        let landlock = backend(&diagnosis, "linux_landlock");
        let by = &landlock["guarantees"]["network"]["by"];
        assert_eq!(*by, format!("Landlock {abi} and seccomp"));
        holds_exactly(landlock, &with_ceilings(world, &AXES[..4]));
    }
}

// The doctor cannot try this half of `process_tree`, since it would have to kill itself.
for_each_user!(a_daemon_dies_with_stockade_in_each_backend_that_says_so);
fn a_daemon_dies_with_stockade_in_each_backend_that_says_so(world: &World) {
    for name in ["linux_namespaces", "linux_landlock"] {
        let sleeper = Sleeper::new();
        let options = ["--backend", name, "--require", "process_tree"];
        let line = format!("(setsid {sleeper} &); read go");
        let running = world.shell(&options, &line).spawn();
        sleeper.started(1);
        running.signal(Signal::KILL);
        eventually("the daemon ends", || sleeper.alive().is_empty());
    }
}

for_each_user!(wasi_holds_everything);
fn wasi_holds_everything(world: &World) {
    if let Some(guests) = crate::wasi::Guests::of(world) {
        let diagnosis = diagnose(guests.stockade(&["doctor", "--json"]));
        holds_exactly(backend(&diagnosis, "wasi"), &AXES);
    }
}
