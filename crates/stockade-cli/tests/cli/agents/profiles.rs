//! Agents that a profile describes, and the one-word shell.

use crate::secrets::{Api, KEY};
use crate::support::{World, binary, checkout};

/// `stockade-sh`, beside the command as an installation has it.
pub fn install_prefix(world: &World) -> String {
    let (bin, script) = (
        world.mkdir(&world.in_outside("bin")),
        checkout().join("crates/stockade-cli/stockade-sh"),
    );
    world.host(&format!(
        "cp {} {bin}; ln -s {} {bin}/stockade",
        script.display(),
        binary()
    ));
    format!("{bin}/stockade-sh")
}

fn describe(world: &World, name: &str, more: &str) {
    let program = world.write_script(
        &world.in_outside("own/agent"),
        r#"for last; do :; done; eval "$last""#,
    );
    let profile = format!("env = ['MORE=more']\n[agent]\nprograms = ['{program}']\n{more}");
    world.write(
        &world.in_home(&format!(".config/stockade/profiles/{name}.toml")),
        profile,
    );
}

offline!(a_profile_extends_an_agent_and_its_key_follows_the_base_url);
fn a_profile_extends_an_agent_and_its_key_follows_the_base_url(world: &World) {
    let Some(api) = Api::start(world) else { return };
    describe(world, "claude", "keys.KEY = 'other.test'");
    let line = r#"curl -sS -u "a:$ANTHROPIC_API_KEY" $ANTHROPIC_BASE_URL; curl -sS -u "a:$KEY" https://other.test; echo $1 $MORE"#;
    let agent = api
        .stockade("agent", &["claude", "--", line])
        .env("ANTHROPIC_API_KEY", KEY);
    agent
        .env("ANTHROPIC_BASE_URL", "https://api.test/")
        .run()
        .prints("hello\nhello\n--settings more\n");
    let refused = api.stockade("agent", &["claude", "--", "curl -fs https://api.test/open"]);
    refused
        .run()
        .fails()
        .stderr_has("stockade agent claude --net api.test:443");
}

offline!(its_home_lasts_and_leads_nowhere_on_the_host);
fn its_home_lasts_and_leads_nowhere_on_the_host(world: &World) {
    describe(
        world,
        "own",
        "home-variable = 'OWN'\nlinks.'.own/data' = 'data'\nsettings-from = '~/.own'\nsettings = ['a.toml', 'skills', 'notes.md']",
    );
    let host = |path: &str, text: &str| world.write(&world.in_home(&format!(".own/{path}")), text);
    host(
        "a.toml",
        &format!(
            "\u{feff}model = 'one'\r\n[server]\r\nargs = ['--token', '{KEY}']\r\napi_key = '{KEY}'\r\n"
        ),
    );
    let (notes, decoy) = (
        host("notes.md", "notes\n"),
        world.write(&world.in_outside("decoy"), "decoy"),
    );
    host("skills/first/SKILL.md", "skill\n");
    let agent = |options: &[&str], line: &str| {
        world
            .stockade(&["agent", "own"])
            .args(options)
            .args(["--", line])
            .run()
    };

    let first = format!("cd $OWN; cat a.toml notes.md skills/first/*; echo kept > ~/.own/data/history; mkdir skills/second
        echo x >> notes.md; ln -sf {decoy} a.toml; ln -sf {decoy} a.toml.host");
    agent(&[], &first)
        .prints("model = \"one\"\n\n[server]\nnotes\nskill\n")
        .stderr_has("without api_key, args");
    host("a.toml", "model = 'two'");
    let elsewhere = ["--workspace", &world.mkdir(&world.in_home("other"))];
    agent(
        &elsewhere,
        "cd $OWN; cat a.toml ~/.own/data/history; ls skills",
    )
    .prints("model = \"two\"\nkept\nfirst\nsecond\n");
    assert_eq!(
        [world.read(&decoy), world.read(&notes)],
        ["decoy", "notes\n"]
    );
    agent(&["--hide", &notes], "cat $OWN/notes.md; true").prints("");

    // A shell starts the box again with no grant, and no way to the agent's home.
    let history = format!("cat {}/stockade/agents/own/data/history", world.state);
    world
        .stockade(&["sh", "--box", "own", &history])
        .run()
        .fails();
    agent(&[], &history)
        .prints("kept\n")
        .stderr_has("starts afresh");
    world
        .stockade(&["sh", "--box", "own", "sleep 60 > /dev/null 2>&1 &"])
        .run()
        .succeeds();
    agent(&[], "true")
        .exits(125)
        .stderr_has("`stockade stop own`")
        .never_shows("its keys");
    world.stockade(&["stop", "own"]).run().succeeds();
    world
        .stockade(&["agent", "unknown"])
        .run()
        .exits(125)
        .stderr_has("claude, codex, gemini, opencode");
}

offline!(one_word_stands_for_a_shell_and_a_cd_is_handed_back);
fn one_word_stands_for_a_shell_and_a_cd_is_handed_back(world: &World) {
    world.git_init();
    let prefix = install_prefix(world);
    world
        .stockade(&["sh", "-c", "echo $STOCKADE"])
        .run()
        .prints("1\n");
    world
        .program(&prefix)
        .args(["-lc", "mkdir a b; touch a/file b/file; exit 3"])
        .run()
        .exits(3);
    let file = world.in_outside("claude-12ab-cwd");
    let go = |to: &str| {
        world
            .program(&prefix)
            .args([format!("eval 'cd {to}' && pwd -P >| {file}")])
            .in_dir("a")
            .run()
            .succeeds()
    };
    go("/usr").stderr_has("starts where this one did");
    world.host("git init -q nested");
    go("../nested");
    assert!(!world.exists(&file));
    go("../b");
    assert_eq!(world.read(&file), world.path("b\n"));
}
