use serde_json::{Value, json};

use super::explained;
use crate::network::server::Server;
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

for_each_user!(a_denied_write_of_an_absent_file_is_kept_or_refused);
fn a_denied_write_of_an_absent_file_is_kept_or_refused(world: &World) {
    let policy = |allow_write: &[&str]| {
        let paths =
            json!({"denyRead": ["**/*.env"], "allowWrite": allow_write, "denyWrite": [".env"]});
        settings(world, json!({"filesystem": paths}))
    };
    let line = "echo new > other; echo new > .env";
    for (allow_write, flags) in [(&["."][..], &[][..]), (&[], &["--write", "."])] {
        let policy = policy(allow_write);
        let refused = world.sh(&[&["--json", "--policy", &policy], flags].concat(), line);
        let refusal = refused.refusal("E_INVALID_ARGS");
        assert!(refusal["subject"].to_string().contains(".env"), "{refusal}");
    }

    world.sh(&["--policy", &policy(&[])], line).succeeds();
    world.stockade(&["apply"]).run().succeeds();
    assert!(world.exists("other") && !world.exists(".env"));

    world.write(".env", "old");
    world
        .sh(&["--policy", &policy(&["."])], "rm other; echo new > .env")
        .fails();
    assert!(!world.exists("other") && world.read(".env") == "old");
}

as_unprivileged!(what_only_loosens_is_a_note);
fn what_only_loosens_is_a_note(world: &World) {
    let document = json!({
        "network": {
            "allowedDomains": ["*", "a.test"], "allowLocalBinding": true, "strictAllowlist": true,
            "allowAllUnixSockets": true, "allowUnixSockets": ["/run/own.sock"],
        },
        "filesystem": {"allowWrite": ["logs/*.txt", "/dev/null"], "allowGitConfig": true},
        "allowAppleEvents": true, "allowPty": true, "ignoreViolations": {"*": ["/usr/bin"]},
        "enableWeakerNestedSandbox": true, "mandatoryDenySearchDepth": 5, "ripgrep": {"command": "rg"},
    });
    let policy = settings(world, document.clone());
    let mut ran = world.sh(&["--policy", &policy], "echo ran").prints("ran\n");
    let keys = document.as_object().unwrap().keys().map(String::as_str);
    for named in keys.chain(["allowLocalBinding", "allowUnixSockets", "'*'", "*.txt"]) {
        ran = ran.stderr_has(named);
    }
    world
        .sh(&["--quiet", "--policy", &policy], "true")
        .says_nothing();
}

as_unprivileged!(every_refusal_comes_at_once);
fn every_refusal_comes_at_once(world: &World) {
    let document = json!({
        "network": {"socksProxyPort": 1, "deniedDomains": ["a b"]},
        "filesystem": {"allowWrite": ["."], "denyWrite": ["first", "second", "*.pem"], "denyRead": 1},
        "invented": true,
    });
    let ran = world.sh(&["--json", "--policy", &settings(world, document)], "true");
    let subject = ran.refusal("E_INVALID_ARGS")["subject"].to_string();
    for named in [
        "socksProxyPort",
        "a b",
        "first",
        "second",
        "*.pem",
        "denyRead",
        "invented",
    ] {
        assert!(subject.contains(named), "{named}: {subject}");
    }
}

as_unprivileged!(a_port_can_be_denied_at_every_host);
fn a_port_can_be_denied_at_every_host(world: &World) {
    let [open, shut] = [(); 2].map(|()| Server::files(&world.outside).port);
    let allowed = [open, shut].map(|port| format!("127.0.0.1:{port}"));
    let fetch = |denied: &[String], port| {
        let network = json!({"allowedDomains": allowed, "deniedDomains": denied});
        let policy = settings(world, json!({"network": network}));
        world.sh(
            &["--policy", &policy],
            &format!("curl -fsS 127.0.0.1:{port}"),
        )
    };
    let denied = [format!("*:{shut}")];
    fetch(&denied, shut).fails();
    fetch(&denied, open).prints("hello\n");
    fetch(&[], shut).prints("hello\n");
    world.sh(&["--net", &denied[0]], "true").exits(125);
}

for_each_user!(claude_codes_settings_load);
fn claude_codes_settings_load(world: &World) {
    world.git_init();
    for path in ["deep/.env", "secrets/key", "tokens", "frozen", "out/file"] {
        world.decoy(path);
    }
    let document = json!({
        "model": "any", "hooks": {},
        "permissions": {
            "allow": ["Bash(ls:*)", "WebFetch(domain:a.test)"],
            "deny": ["Bash(rm:*)", "Read(.env)", "Read(/secrets/**)", "Edit(./frozen)", "WebFetch"],
        },
        "sandbox": {
            "enabled": true, "autoAllowBashIfSandboxed": true, "excludedCommands": ["docker"],
            "network": {"allowedDomains": ["b.test"], "allowLocalBinding": true},
            "filesystem": {"allowWrite": ["./out"]},
            "credentials": {"files": [{"path": "./tokens", "mode": "deny"}]},
        },
    });
    let policy = world.write(".claude/settings.json", document.to_string());
    let sh = |line| {
        world
            .shell(&["--policy", &policy], line)
            .in_dir("out")
            .run()
    };
    let denied = "cd ..; cat deep/.env || cat secrets/key || cat tokens || echo new > frozen";
    sh(denied).fails().never_shows(SECRET);
    world
        .sh(&[], "cat deep/.env secrets/key tokens && echo new > frozen")
        .succeeds();
    sh("echo new > file")
        .succeeds()
        .stderr_has("excludedCommands");
    assert_eq!(world.read("out/file"), "new\n");
    let network = &explained(world, &["--policy", &policy])["network"];
    assert_eq!(network.as_array().unwrap().len(), 2, "{network}");
}
