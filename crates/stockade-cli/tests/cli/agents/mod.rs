//! Real coding agents, our own copies, against a scripted model.

mod profiles;

use std::path::Path;

use serde_json::Value;

use crate::secrets::{KEY, SEARCH, certify};
use crate::support::{Invocation, Running, World, binary, eventually, installed, skip};

const HOSTS: &[&str] = &["api.anthropic.com", "api.openai.com"];

struct Model<'a> {
    world: &'a World,
    bin: String,
    _server: Running,
}

impl<'a> Model<'a> {
    fn start(world: &'a World) -> Option<Model<'a>> {
        let bin = concat!(env!("CARGO_TARGET_TMPDIR"), "/agents/bin");
        if !Path::new(bin).exists() {
            skip("scripts/prepare-agents has not been run");
            return None;
        }
        installed(&["node", "openssl"]).then_some(())?;
        certify(world, &[HOSTS, &["localhost"]].concat());
        let script = world.write(&world.in_outside("model.py"), include_str!("model.py"));
        let paths = ["server.pem", "server.key", "log"].map(|it| world.in_outside(it));
        let server = world
            .program("python3")
            .args([script])
            .args(paths)
            .args(["443"])
            .spawn();
        server.wait_for("\n");
        world.git_init();
        Some(Model {
            world,
            bin: bin.into(),
            _server: server,
        })
    }

    fn agent(&self, name: &str, options: &[&str], arguments: &[&str]) -> Invocation {
        let pins = HOSTS.iter().map(|it| format!("--resolve={it}=127.0.0.1"));
        let stockade = self
            .world
            .stockade(&["agent", name])
            .args(pins)
            .args(options);
        // Nothing in a work tree is taken for an installation.
        let stockade = stockade
            .args(["--read", self.bin.trim_end_matches("/bin"), "--"])
            .args(arguments);
        stockade
            .path_first(&self.bin)
            .env("SSL_CERT_FILE", self.world.in_outside("root.pem"))
            .slow()
    }

    fn requests(&self) -> Vec<Value> {
        let log = self.world.read(&self.world.in_outside("log"));
        log.lines()
            .map(|it| serde_json::from_str(it).unwrap())
            .collect()
    }

    fn last_result(&self) -> String {
        let requests = self.requests();
        let mut results = requests.iter().filter_map(|it| it["tool_result"].as_str());
        results.next_back().expect("a tool was called").into()
    }

    /// Has the agent search for its key and make an edit, which is diffed while it waits.
    fn works(&self, name: &str, variable: &str, arguments: &[&str]) {
        let world = self.world;
        let own = r#""${CLAUDE_CONFIG_DIR-$CODEX_HOME}""#;
        world.write("work.sh", format!(
            "{SEARCH} {own}; echo \"key: ${{{variable}:-stockade-placeholder}}\"; echo edited > file; until [ -e go ]; do sleep 0.1; done"
        ));
        let agent = self.agent(name, &[], arguments).env(variable, KEY);
        std::thread::scope(|scope| {
            let running = scope.spawn(|| agent.run());
            eventually("the edit shows", || {
                running.is_finished()
                    || world
                        .stockade(&["diff", name])
                        .run()
                        .stdout
                        .contains("+edited")
            });
            if !running.is_finished() {
                world
                    .stockade(&["sh", "--box", name, "cat file; touch go"])
                    .run()
                    .prints("edited\n");
            }
            let ran = running
                .join()
                .unwrap()
                .succeeds()
                .stdout_has("done")
                .never_shows(KEY);
            let ran = ran
                .stderr_has(&format!("2 added in draft {name}"))
                .stderr_has("only a placeholder");
            assert!(!ran.stderr.contains("can read its token"), "{ran}");
        });
        let result = self.last_result();
        assert!(
            result.contains("stockade-placeholder")
                && !result.contains("5ecre7")
                && !result.contains("/stockade/"),
            "{result}"
        );
        assert!(
            self.requests()
                .iter()
                .filter(|it| it["key"].is_string())
                .all(|it| it["key"] == KEY)
        );
        assert!(!world.exists("file") && world.stockade(&["ps"]).run().stdout.is_empty());
        world.stockade(&["discard", name]).run().succeeds();
    }
}

offline!(claude_code_works_and_stays_logged_in);
fn claude_code_works_and_stays_logged_in(world: &World) {
    let Some(model) = Model::start(world) else {
        return;
    };
    let settings = serde_json::json!({"sandbox": {"enabled": true}, "env": {"OTHER_TOKEN": KEY}, "permissions": {"allow": ["Bash"]}});
    world.write(
        &world.in_home(".claude/settings.json"),
        settings.to_string(),
    );
    world.write(&world.in_home(".claude/CLAUDE.md"), "Be brief.");
    let before = world.fingerprint(&world.in_home(".claude"));
    model.works("claude", "ANTHROPIC_API_KEY", &["-p", "RUN:sh work.sh"]);
    assert_eq!(world.fingerprint(&world.in_home(".claude")), before);

    // Its own login takes a browser, so a command leaves what that would.
    let status = |options: &[&str]| model.agent("claude", options, &["auth", "status"]).run();
    status(&[]).fails();
    world.write("login", r#"{"claudeAiOauth":{"accessToken":"a-made-up-login-0123456789","refreshToken":"r","expiresAt":9999999999999,"scopes":["user:inference"]}}"#);
    let log_in = model.agent(
        "claude",
        &[],
        &[
            "-p",
            "RUN:sh -c 'cp login $CLAUDE_CONFIG_DIR/.credentials.json'",
        ],
    );
    log_in
        .env("ANTHROPIC_API_KEY", KEY)
        .run()
        .stderr_has("can read its token");
    world.stockade(&["discard", "--all"]).run().succeeds();
    status(&["--workspace", &world.mkdir(&world.in_home("other"))])
        .succeeds()
        .stderr_has("can read its token");
}

offline!(codex_works_and_stays_logged_in);
fn codex_works_and_stays_logged_in(world: &World) {
    let Some(model) = Model::start(world) else {
        return;
    };
    world.write(&world.in_home(".codex/config.toml"), "model = 'gpt-5.5'\n");
    let status = |options: &[&str]| model.agent("codex", options, &["login", "status"]).run();
    status(&[]).fails();
    model.works("codex", "OPENAI_API_KEY", &["exec", "RUN:sh work.sh"]);
    status(&["--workspace", &world.mkdir(&world.in_home("other"))]).succeeds();
    model
        .agent("codex", &[], &["exec", "RUN:echo again"])
        .env("OPENAI_API_KEY", KEY)
        .run()
        .succeeds();
    assert!(
        model.last_result().contains("again") && model.requests().last().unwrap()["key"] == KEY
    );
}

/// The client itself, unconfined, whose API is the scripted one.
fn client(model: &Model<'_>, name: &str) -> Invocation {
    let world = model.world;
    let client = world
        .program(&format!("{}/{name}", model.bin))
        .env("SSL_CERT_FILE", world.in_outside("root.pem"));
    let client = client
        .env("ANTHROPIC_BASE_URL", "https://localhost")
        .env("ANTHROPIC_API_KEY", KEY)
        .env("CODEX_API_KEY", KEY);
    client
        .env("TMPDIR", world.mkdir(&world.in_outside("tmp")))
        .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
        .slow()
}

offline!(echo_hi_costs_a_model_under_200_bytes);
fn echo_hi_costs_a_model_under_200_bytes(world: &World) {
    let Some(model) = Model::start(world) else {
        return;
    };
    world
        .sh(
            &["--draft", "d"],
            "mkdir __pycache__; for n in $(seq 200); do touch __pycache__/$n.pyc file-$n; done",
        )
        .succeeds();
    let (program, arguments) = (
        "env",
        serde_json::json!([
            format!("XDG_STATE_HOME={}", world.state),
            binary(),
            "mcp",
            "--draft",
            "d"
        ]),
    );
    let servers =
        serde_json::json!({"mcpServers": {"stockade": {"command": program, "args": arguments}}});
    let claude =
        client(&model, "claude").args(["-p", "MCP:echo hi", "--mcp-config", &servers.to_string()]);
    let settings = [
        format!("mcp_servers.stockade.command={program}"),
        format!("mcp_servers.stockade.args={arguments}"),
        "mcp_servers.stockade.default_tools_approval_mode=approve".into(),
        "openai_base_url=https://localhost/v1".into(),
        "features.api_key_model_discovery=false".into(),
        "features.plugins=false".into(),
    ];
    let codex = client(&model, "codex").args(settings.iter().flat_map(|it| ["-c", it]));
    for client in [
        claude.args(["--allowedTools", "mcp__stockade__exec"]),
        codex.args(["exec", "MCP:echo hi"]),
    ] {
        world.write(&world.in_outside("log"), "");
        client.run().succeeds();
        let result = model.last_result();
        assert!(
            result.len() < 200 && result.contains("exit 0") && result.contains("hi"),
            "{result}"
        );
    }
}

offline!(claude_codes_own_shell_goes_through_a_box);
fn claude_codes_own_shell_goes_through_a_box(world: &World) {
    let Some(model) = Model::start(world) else {
        return;
    };
    let decoy = world.decoy(&world.in_home("decoy"));
    let prefix = profiles::install_prefix(world);
    let prompt = format!("RUN:cat {decoy}; echo $STOCKADE > made");
    let claude = || client(&model, "claude").args(["-p", &prompt, "--allowedTools", "Bash"]);
    claude()
        .env("CLAUDE_CODE_SHELL_PREFIX", prefix)
        .run()
        .succeeds();
    assert_eq!(world.read("made"), "shell\n");
    assert!(
        !model.last_result().contains(crate::support::SECRET)
            && !model.last_result().contains("Exit code")
    );
    claude().run().succeeds();
    assert!(model.last_result().contains(crate::support::SECRET));
}
