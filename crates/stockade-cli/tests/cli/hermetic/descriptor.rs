//! Reading a descriptor, and which runners it may name.

use serde_json::{Value, json};

use super::{Store, script};
use crate::support::{Ran, SECRET, World};

fn run(world: &World, toolchain: &str, more: &[&str]) -> Ran {
    world.run(
        &[&["--toolchain", toolchain], more].concat(),
        &["./artefact", "a b"],
    )
}

for_each_user!(the_runner_gets_the_artefact_and_then_its_arguments);
fn the_runner_gets_the_artefact_and_then_its_arguments(world: &World) {
    let store = Store::new(world);
    let runner = store.runner(world, "engine");
    store.describe(
        world,
        json!({"schema": 1, "runner": runner, "platform_floor": "14", "later": {}}),
    );
    let result = run(world, &store.payload, &["--json"]).json();
    assert_eq!(result["stdout"], "engine ./artefact a b\n");
    assert_eq!(
        result["runner"],
        json!({"program": runner, "source": "payload"})
    );
}

for_each_user!(without_a_runner_the_artefact_runs_through_its_shebang);
fn without_a_runner_the_artefact_runs_through_its_shebang(world: &World) {
    let store = Store::new(world);
    run(world, &store.payload, &[]).prints("shebang a b\n");
    store.describe(world, json!({"schema": 1, "frontend": "bin/cc"}));
    let result = world
        .run(&["--json", "--toolchain", &store.payload], &["artefact"])
        .json();
    assert_eq!(
        (&result["stdout"], &result["runner"]),
        (&json!("shebang\n"), &Value::Null)
    );
}

for_each_user!(a_relative_runner_is_in_the_payload_and_the_compilers_path_finds_it);
fn a_relative_runner_is_in_the_payload_and_the_compilers_path_finds_it(world: &World) {
    let store = Store::new(world);
    script(
        world,
        &format!("{}/tools/engine", store.payload),
        "echo own",
    );
    let compiler = script(world, &format!("{}/emscripten/em++", store.payload), "");
    let deep = script(world, &format!("{}/1/2/3/4/5/6/7/cc", store.payload), "");
    let text = json!({"schema": 1, "frontend": "emscripten/em++", "runner": "tools/engine"});
    let file = store.describe(world, json!({}));
    world.write(&file, format!("\u{feff}{text:#}").replace('\n', "\r\n"));
    run(world, &compiler, &[]).prints("own\n");
    run(world, &deep, &[]).prints("shebang a b\n");
}

for_each_user!(a_malformed_descriptor_is_refused_by_file_and_key);
fn a_malformed_descriptor_is_refused_by_file_and_key(world: &World) {
    let store = Store::new(world);
    let file = store.describe(world, json!({}));
    let refused = |text: String, named: &str| {
        world.write(&file, &text);
        let error = run(world, &store.payload, &["--json", "--no-runner"])
            .exits(125)
            .refusal("E_INVALID_ARGS");
        assert!(error["action"].as_str().unwrap().contains(&file), "{text}");
        assert!(
            error["subject"].as_str().unwrap().contains(named),
            "{text}: {error}"
        );
    };
    let values = json!([
        7,
        null,
        ["node"],
        "",
        "bin\\node",
        "./node",
        "bin/../node",
        "/store/./node",
        "/store/../node"
    ]);
    for key in ["runner", "frontend"] {
        for value in values.as_array().unwrap() {
            refused(json!({"schema": 1, key: value}).to_string(), key);
        }
    }
    refused(
        json!({"schema": 1, "frontend": "/usr/bin/cc"}).to_string(),
        "frontend",
    );
    for schema in [json!({"schema": 2}), json!({"schema": "1"}), json!({})] {
        refused(schema.to_string(), "schema");
    }
    for broken in ["{\"schema\": 1,", "", "[]"] {
        refused(broken.into(), "JSON");
    }
}

for_each_user!(a_runner_outside_the_store_is_ignored_with_a_note);
fn a_runner_outside_the_store_is_ignored_with_a_note(world: &World) {
    let store = Store::new(world);
    let outside = script(
        world,
        &format!("{}/store-2/engine", world.outside),
        "echo outside",
    );
    world.host(&format!(
        "ln -s {outside} {0}/engine; mkdir -p {1}/e/1; ln -s {outside} {1}/e/1/e",
        store.payload, store.root
    ));
    for runner in [
        &outside,
        "/bin/echo",
        "engine",
        &format!("{}/e/1/e", store.root),
    ] {
        store.describe(world, json!({"schema": 1, "runner": runner}));
        run(world, &store.payload, &[])
            .stderr_has("outside the store")
            .prints("shebang a b\n");
    }
    store.describe(world, json!({"schema": 1, "runner": outside}));
    run(world, &store.payload, &["--store", &world.outside]).prints("outside\n");
    run(world, &store.payload, &["--store", &world.home]).exits(125);
}

for_each_user!(a_store_behind_a_link_is_still_that_store);
fn a_store_behind_a_link_is_still_that_store(world: &World) {
    let store = Store::new(world);
    let (real, link) = (
        store.runner(world, "engine"),
        format!("{}/link", world.outside),
    );
    world.host(&format!("ln -s store {link}"));
    let through_link = |path: &str| path.replace(&store.root, &link);
    for (payload, runner) in [
        (through_link(&store.payload), real.clone()),
        (store.payload.clone(), through_link(&real)),
    ] {
        store.describe(world, json!({"schema": 1, "runner": runner}));
        run(world, &payload, &[]).prints("engine ./artefact a b\n");
    }
}

for_each_user!(the_home_directory_is_never_inferred_to_be_the_store);
fn the_home_directory_is_never_inferred_to_be_the_store(world: &World) {
    let store = Store::at(world, &world.home);
    store.describe(
        world,
        json!({"schema": 1, "runner": store.runner(world, "engine")}),
    );
    run(world, &store.payload, &[])
        .stderr_has("--store")
        .prints("shebang a b\n");
    run(world, &store.payload, &["--store", &world.home]).prints("engine ./artefact a b\n");
}

for_each_user!(only_the_chosen_runners_package_is_granted);
fn only_the_chosen_runners_package_is_granted(world: &World) {
    let store = Store::new(world);
    let own = world.write(&format!("{}/engine/2.0/lib/data", store.root), "own");
    let other = world.decoy(&format!("{}/other/1.0/data", store.root));
    let runner = script(
        world,
        &store.runner(world, "engine"),
        &format!("cat {own} {other}"),
    );
    store.describe(world, json!({"schema": 1, "runner": runner}));
    run(world, &store.payload, &[])
        .fails()
        .stdout_has("own")
        .never_shows(SECRET);
    run(world, &store.payload, &["--read", &other]).stdout_has(SECRET);
}

for_each_user!(a_runner_that_is_not_installed_is_refused);
fn a_runner_that_is_not_installed_is_refused(world: &World) {
    let store = Store::new(world);
    store.describe(
        world,
        json!({"schema": 1, "runner": format!("{}/gone/1/bin/gone", store.root)}),
    );
    run(world, &store.payload, &["--json"])
        .exits(127)
        .refusal("E_TOOL_UNAVAILABLE");
}
