//! What a call costs a model.

use serde_json::json;

use super::client::{Client, shell, with};
use crate::support::World;

fn client(world: &World, name: &str, options: &[&str]) -> Client {
    Client::named(
        world
            .stockade(&["mcp", "--background-after", "50s"])
            .args(options),
        name,
        json!({}),
    )
}

on_both_backends!(a_client_that_shows_the_fields_gets_short_text_whatever_the_draft_holds);
fn a_client_that_shows_the_fields_gets_short_text_whatever_the_draft_holds(world: &World) {
    let _stopper = crate::boxes::Boxed::with_namespaces(world);
    world.write(".gitignore", "built\n");
    world.git_init();
    let fill =
        "mkdir -p built; for n in $(seq 150); do echo > built/file-$n; echo > a-long-name-$n; done";
    for (name, options) in [
        ("claude-code", ["--draft", "d"]),
        ("codex-mcp-client", ["--box", "b"]),
    ] {
        let filled = client(world, name, &options).call("exec", shell(fill));
        assert!(
            filled.text.ends_with("[draft: 150 added]"),
            "{}",
            filled.text
        );
        let mut client = client(world, name, &options);
        assert!(
            client
                .tools()
                .iter()
                .all(|it| it.get("outputSchema").is_none())
        );
        for ending in ["hi\n[draft: 150 added]", "ms)\nhi"] {
            let answer = client.call("exec", shell("echo hi"));
            assert!(answer.structured.is_null() && answer.text.len() < 60);
            assert!(
                answer.text.starts_with("exit 0") && answer.text.ends_with(ending),
                "{}",
                answer.text
            );
        }
    }
}

for_each_user!(the_flag_decides_before_the_name);
fn the_flag_decides_before_the_name(world: &World) {
    let has_fields = |name, options: &[&str]| {
        !client(world, name, options)
            .call("exec", shell(":"))
            .structured
            .is_null()
    };
    assert!(has_fields("other", &[]) && has_fields("claude-code", &["--results", "full"]));
    assert!(!has_fields("other", &["--results", "compact"]));
}

on_both_backends!(no_description_is_cut);
fn no_description_is_cut(world: &World) {
    let mut long = vec!["--allow-host".to_owned(), "--ask".into()];
    for number in 0..40 {
        let path = world.mkdir(&world.in_outside(&format!("directory-{number}")));
        long.extend([
            format!("--read={path}"),
            format!("--host-port={}", 2000 + number),
        ]);
    }
    for options in [Vec::new(), Vec::from_iter(long.iter().map(String::as_str))] {
        for tool in client(world, "test", &options).tools() {
            let description = tool["description"].as_str().unwrap();
            assert!(description.chars().count() < 2000, "{description}");
            let has_all = description.contains("uarantee") && description.ends_with("tty.");
            assert!(tool["name"] != "exec" || has_all, "{description}");
        }
    }
}

for_each_user!(a_call_sets_variables_and_gets_a_handle_at_once);
fn a_call_sets_variables_and_gets_a_handle_at_once(world: &World) {
    let mut client = Client::of(
        world
            .stockade(&["mcp", "--background-after", "1h"])
            .env("OWN", "x"),
    );
    client
        .exec(with(shell("echo $A"), json!({"env": {"A": "a b"}})))
        .prints("a b\n");
    client
        .call("exec", with(shell(":"), json!({"env": {"OWN": null}})))
        .refused("E_INVALID_ARGS");
    let server = client.call("exec", with(shell("sleep 500"), json!({"wait_ms": 0})));
    assert_eq!(server["status"], "backgrounded");
}
