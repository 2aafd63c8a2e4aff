use serde_json::{Value, json};

use super::explained;
use crate::support::{SECRET, World};

fn settings(world: &World, document: Value) -> String {
    world.write(
        &format!("{}/.srt-settings.json", world.home),
        document.to_string(),
    )
}

for_each_user!(its_paths_keep_their_meaning);
fn its_paths_keep_their_meaning(world: &World) {
    for path in [
        "../notes",
        "secrets/key",
        "secrets/open",
        "frozen/inner/file",
        "src/file",
        "a.pem",
    ] {
        world.decoy(path);
    }
    let policy = settings(
        world,
        json!({"filesystem": {
            "allowRead": ["~/notes", "secrets/open", "src", "~/absent"],
            "denyRead": ["sec*", "**/*.pem"],
            "allowWrite": [".", "frozen/inner"],
            "denyWrite": ["frozen/**", "secrets/key", "a.pem", "~/.gitconfig"],
        }}),
    );
    let sh = |line| world.sh(&["--policy", &policy], line);
    let ran = sh("cat ~/notes secrets/open; echo new > src/file").prints(&SECRET.repeat(2));
    ran.stderr_has("reads are closed by default")
        .stderr_has("absent does not exist");
    assert_eq!(world.read("src/file"), "new\n");
    sh("cat secrets/key || cat a.pem")
        .fails()
        .never_shows(SECRET);
    sh("echo new > frozen/inner/file || touch frozen/new").fails();
}

as_unprivileged!(its_domains_become_rules);
fn its_domains_become_rules(world: &World) {
    let policy = settings(
        world,
        json!({"network": {
            "allowedDomains": ["*.a.test"], "deniedDomains": ["b.a.test"], "allowLocalBinding": false,
        }}),
    );
    let expected = json!([
        {"access": "allowed", "subject": "*.a.test"}, {"access": "denied", "subject": "b.a.test"},
    ]);
    assert_eq!(
        explained(world, &["--policy", &policy])["network"],
        expected
    );
}

as_unprivileged!(what_cannot_be_kept_is_refused_by_name);
fn what_cannot_be_kept_is_refused_by_name(world: &World) {
    for (document, name) in [
        (
            json!({"network": {"allowAllUnixSockets": true}}),
            "network.allowAllUnixSockets",
        ),
        (
            json!({"network": {"httpProxyPort": 1}}),
            "network.httpProxyPort",
        ),
        (
            json!({"network": {"allowedDomains": "a.test"}}),
            "network.allowedDomains",
        ),
        (
            json!({"network": {"deniedDomains": ["*"]}}),
            "network.deniedDomains",
        ),
        (
            json!({"filesystem": {"denyWrite": ["*.lock"]}}),
            "filesystem.denyWrite",
        ),
        (
            json!({"filesystem": {"allowWrite": ["."], "denyWrite": [".env"]}}),
            "filesystem.denyWrite",
        ),
        (json!({"invented": false}), "invented"),
    ] {
        let ran = world.sh(&["--json", "--policy", &settings(world, document)], "true");
        let refusal = ran.refusal("E_INVALID_ARGS");
        assert!(refusal["subject"].to_string().contains(name), "{refusal}");
    }
}
