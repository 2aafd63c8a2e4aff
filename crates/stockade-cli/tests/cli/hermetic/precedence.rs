//! Which runner wins.

use serde_json::json;
use stockade::{RunnerSource, Runners, Slot, Toolchain};

use super::Store;
use crate::support::World;

for_each_user!(of_every_pair_the_earlier_wins);
fn of_every_pair_the_earlier_wins(world: &World) {
    let store = Store::new(world);
    let [flag, file, dependency, payload] =
        ["flag", "file", "dependency", "payload"].map(|name| store.runner(world, name));
    store.describe(world, json!({"schema": 1, "runner": payload}));
    let policy = world.write(
        &format!("{}/policy.toml", world.outside),
        format!("[target.wasm32-wasi]\nrunner = '{file}'\n"),
    );
    let ranks: [(&[&str], &str, Option<&str>); 5] = [
        (&["--no-runner"], "shebang", None),
        (&["--runner", &flag], "flag", Some("project")),
        (
            &["--policy", &policy, "--target", "wasm32-wasi"],
            "file",
            Some("project"),
        ),
        (
            &["--dependency-runner", &dependency],
            "dependency",
            Some("dependency"),
        ),
        (&["--toolchain", &store.payload], "payload", Some("payload")),
    ];
    for (rank, (earlier, name, source)) in ranks.iter().enumerate() {
        let later = ranks[rank + 1..].iter().map(|(options, ..)| *options);
        for later in later.chain([&[][..]]) {
            let result = world
                .run(&[&["--json"], later, earlier].concat(), &["./artefact"])
                .json();
            assert!(
                result["stdout"].as_str().unwrap().starts_with(name),
                "{result}"
            );
            assert_eq!(result["runner"]["source"].as_str(), *source);
        }
    }
    world
        .run(&["--policy", &policy, "--target", "other"], &["./artefact"])
        .prints("shebang\n");
}

#[test]
fn the_payload_answers_for_the_run_slot_only() {
    let world = &World::new();
    let store = Store::new(world);
    store.describe(
        world,
        json!({"schema": 1, "runner": store.runner(world, "engine")}),
    );
    for slot in [Slot::Run, Slot::Flash, Slot::Monitor, Slot::Debug] {
        let mut runners = Runners::new(slot);
        runners.toolchain = Some(Toolchain::find(&store.payload, None, None).unwrap());
        let source = |runners: &Runners| runners.choose().map(|runner| runner.source);
        assert_eq!(
            source(&runners),
            (slot == Slot::Run).then_some(RunnerSource::Payload)
        );
        runners.dependency = Some("probe".into());
        assert_eq!(source(&runners), Some(RunnerSource::Dependency));
    }
}

for_each_user!(a_runner_with_nothing_to_run_is_refused);
fn a_runner_with_nothing_to_run_is_refused(world: &World) {
    let ran = world
        .stockade(&["sh", "--json", "--runner", "echo", "true"])
        .run();
    ran.refusal("E_INVALID_ARGS");
    world.run(&["--runner", "echo"], &["-n"]).prints("./-n\n");
}
