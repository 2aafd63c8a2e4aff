//! The user's configuration and profiles.

use serde_json::{Value, json};

use super::explained;
use crate::support::{SECRET, World};

fn configure(world: &World, name: &str, text: &str) -> String {
    world.write(&world.in_home(&format!(".config/stockade/{name}")), text)
}

for_each_user!(the_configuration_needs_no_trust_and_can_be_skipped);
fn the_configuration_needs_no_trust_and_can_be_skipped(world: &World) {
    world.decoy("../notes");
    let text = "\u{feff}read-if-present = ['~/notes', '~/absent']\r\n";
    configure(world, "config.toml", text);
    world.sh(&[], "cat ~/notes").prints(SECRET);
    world.sh(&["--no-policy"], "cat ~/notes").prints(SECRET);
    world.sh(&["--no-config"], "cat ~/notes").fails();

    let moved = || {
        world
            .shell(&[], "cat ~/notes")
            .env("XDG_CONFIG_HOME", &world.outside)
            .run()
    };
    moved().fails();
    world.write(&world.in_outside("stockade/config.toml"), text);
    moved().prints(SECRET);
}

as_unprivileged!(each_layer_yields_to_the_next);
fn each_layer_yields_to_the_next(world: &World) {
    let variables = |layer: &str, names: &str| {
        let lines = names
            .chars()
            .map(|name| format!("env.{name} = '{layer}'\n"));
        lines.collect::<String>()
    };
    let own = "timeout = '1ms'\nread-only = true\ndiscard = true\n";
    configure(world, "config.toml", &(variables("config", "ABCD") + own));
    configure(
        world,
        "profiles/slow.toml",
        &(variables("profile", "BCD") + "timeout = '1m'"),
    );
    world.write(
        "stockade.toml",
        variables("policy", "CD") + "read-only = false\ndraft = 'own'",
    );
    world.stockade(&["trust"]).run().succeeds();
    let line = "sleep 0.1; touch new && echo $A $B $C $D";
    world.sh(&[], "sleep 5").exits(124);
    world
        .sh(&["--profile", "slow", "--no-policy"], line)
        .fails();
    let result = world.result(&["--profile", "slow", "--env", "D=flag"], line);
    assert_eq!(result["stdout"], "config profile policy flag\n");
    assert_eq!(result["changes"]["draft"], "own");
}

as_unprivileged!(what_is_always_waived_can_still_be_required);
fn what_is_always_waived_can_still_be_required(world: &World) {
    configure(
        world,
        "config.toml",
        "waive = 'filesystem,resources,user'\nwrite = '.'",
    );
    world.sh(&[], "true").succeeds().says_nothing();
    world
        .sh(&["--require", "network"], "true")
        .succeeds()
        .says_nothing();
    for axes in ["filesystem", "all"] {
        world
            .sh(&["--json", "--require", axes], "true")
            .refusal("E_UNENFORCEABLE");
    }
}

for_each_user!(a_relative_path_starts_at_the_workspace);
fn a_relative_path_starts_at_the_workspace(world: &World) {
    world.git_init();
    world.decoy("deep/.env");
    world.decoy("key");
    configure(world, "config.toml", "hide = ['**/.env', 'key']");
    let cat = |options| world.shell(options, "cat .env ../key").in_dir("deep").run();
    cat(&[]).fails().never_shows(SECRET);
    cat(&["--no-config"]).prints(&SECRET.repeat(2));
}

as_unprivileged!(a_batch_reads_only_what_it_is_asked_to);
fn a_batch_reads_only_what_it_is_asked_to(world: &World) {
    configure(world, "config.toml", "env.A = 'config'");
    configure(world, "profiles/own.toml", "env.B = 'profile'");
    let line = json!({"id": 1, "arm": {"shell": {"text": "echo [$A$B]"}}}).to_string();
    let batch = |options: &[&str]| world.stockade(&["batch"]).args(options).feed(line.clone());
    batch(&[]).stdout_has("[]");
    batch(&["--profile", "own"]).stdout_has("[profile]");
    world.sh(&[], "echo $A").prints("config\n");
}

as_unprivileged!(a_built_in_profile_gives_way_to_the_users_own);
fn a_built_in_profile_gives_way_to_the_users_own(world: &World) {
    world.decoy("app/.env");
    let line = "cat app/.env || touch new";
    world
        .sh(&["--profile", "review"], line)
        .fails()
        .never_shows(SECRET);
    let strict = world.sh(&["--json", "--profile", "strict", "--write", "."], "true");
    strict.refusal("E_UNENFORCEABLE");
    configure(world, "profiles/review.toml", "");
    world.sh(&["--profile", "review"], line).prints(SECRET);

    configure(world, "config.toml", "profile = 'named'");
    configure(world, "profiles/named.toml", "env.A = 'named'");
    world
        .sh(&["--profile", "named"], "echo $A")
        .prints("named\n");
}

as_unprivileged!(a_bad_configuration_is_refused_with_a_way_out);
fn a_bad_configuration_is_refused_with_a_way_out(world: &World) {
    let refused = |options: &[&str]| {
        world
            .sh(options, "echo ran")
            .exits(125)
            .never_shows("ran\n")
    };
    configure(world, "profiles/nested.toml", "profile = 'review'");
    refused(&["--profile", "nested"]).stderr_has("cannot name another");
    let path = configure(world, "config.toml", "\nreed = []");
    refused(&[]).stderr_has(&path).stderr_has("line 2");
    for name in ["absent", "../config", ""] {
        refused(&["--no-config", "--profile", name]).stderr_has("nested, review, shell, strict");
    }
    for make in ["ln -s absent", "mkfifo"] {
        world.host(&format!("rm {path}; {make} {path}"));
        refused(&[]).stderr_has("--no-config");
    }
    world.sh(&["--no-config"], "true").succeeds();
}

as_unprivileged!(explain_says_where_each_setting_came_from);
fn explain_says_where_each_setting_came_from(world: &World) {
    let config = configure(
        world,
        "config.toml",
        &format!("timeout = '1m'\nenv.KEY = '{SECRET}'"),
    );
    let policy = world.write("policy", "timeout = '2m'");
    let options = [
        "--profile",
        "review",
        "--policy",
        "policy",
        "--net",
        "a.test",
    ];
    let explanation = explained(world, &options);
    let of = |key: &str| -> Vec<Value> {
        let settings = explanation["settings"].as_array().unwrap().iter();
        let named = settings.filter(|it| it["key"] == key);
        named
            .map(|it| json!([it["value"], it["source"], it["file"]]))
            .collect()
    };
    assert_eq!(of("env"), [json!(["KEY", "config", config])]);
    assert_eq!(of("read-only"), [json!([true, "profile", null])]);
    assert_eq!(of("timeout"), [json!(["2m", "policy", policy])]);
    assert_eq!(of("net"), [json!(["a.test", "flag", null])]);
    let text = world
        .stockade(&["explain"])
        .args(options)
        .run()
        .never_shows(SECRET);
    text.stdout_has(&format!("KEY, from {config}"))
        .stdout_has("from the built-in profile review");
}

as_root!(explain_writes_sizes_for_people);
fn explain_writes_sizes_for_people(world: &World) {
    let options = ["--memory", "1234568K"];
    world
        .stockade(&["explain"])
        .args(options)
        .run()
        .stdout_has("1.2 GiB");
    assert_eq!(
        explained(world, &options)["limits"]["memory_bytes"],
        1_234_568 << 10
    );
}

for_each_user!(a_missing_path_is_traced_to_its_file);
fn a_missing_path_is_traced_to_its_file(world: &World) {
    for (name, options) in [
        ("profiles/own.toml", &["--profile", "own"][..]),
        ("config.toml", &[]),
    ] {
        let file = configure(world, name, "read = ['../util']");
        let refused = world.sh(options, "true").exits(125);
        refused.stderr_has(&file).stderr_has("read-if-present");
        configure(world, name, "write = ['../util']");
        let refused = world.sh(options, "true").exits(125);
        refused.stderr_has(&file).never_shows("read-if-present");
        configure(world, name, "read-if-present = ['../util']");
        world.sh(options, "true").succeeds();
    }
    let typed = world.sh(&["--read", "../util"], "true");
    typed.exits(125).never_shows("config.toml");
}
