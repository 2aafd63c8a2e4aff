//! A narrower grant never allows more.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use super::BACKENDS;
use crate::network::server::Server;
use crate::support::{World, runner};

/// From the workspace. Every kind of entry is here: guarded, linked, generated and a toolchain's.
#[rustfmt::skip]
const FILES: &[&str] = &[
    "file", "sub/file", "sub/deep/file", "sub/.envrc", "AGENTS.md", ".git/config", ".git/hooks/hook",
    ".git/description", "../file", "../.bashrc", "../.claude/settings.json", "../.claude/state",
    "../.nvm/.npmrc", "../.nvm/file", "../.cargo/credentials.toml", "../.cargo/bin/tool",
    "../../outside/file", "../../outside/sub/file", "../../outside/sub/.envrc",
];

#[rustfmt::skip]
const PATHS: &[&str] = &[
    ".", "..", "../..", "sub", "sub/deep", "sub/file", ".git", ".git/hooks", "AGENTS.md", "../.claude",
    "../.nvm", "../.cargo", "../.cargo/bin", "../../outside", "../../outside/sub",
];

const GLOBS: &[&str] = &["**/file", "*", "../.*", "**/.envrc", "../../outside/*"];

/// Prints what can be read, and appends to everything. The host then sees what was written.
const PROBE: &str = r#"for name; do
    case $name in ../*) path=/$REAL/$name ;; *) path=$name ;; esac
    path=$(realpath -ms "$path")
    grep -qs decoy "$path" && echo "read $name"
    { echo written >> "$path"; } 2> /dev/null
    { echo written > "$path.new"; } 2> /dev/null
done; true"#;

fn flag(
    names: &'static [&str],
    values: &[&'static str],
) -> impl Strategy<Value = Vec<String>> + use<> {
    (select(names), select(values.to_vec())).prop_map(|(name, it)| vec![name.into(), it.into()])
}

/// What a command could do under `options`, unless they were refused.
fn allowed(world: &World, options: &[String]) -> Option<BTreeSet<String>> {
    for file in FILES {
        world.write(file, "# decoy\n");
        let _ = std::fs::remove_file(world.path(&format!("{file}.new")));
    }
    // An absolute path would be pointed at the copy.
    let real = format!("REAL={}", &world.workspace[1..]);
    let fixed = ["--discard", "--env", &real];
    let options: Vec<&str> = options.iter().map(String::as_str).chain(fixed).collect();
    let ran = world.shell(&options, PROBE).args(["sh"]).args(FILES).run();
    if ran.status.code() == Some(125) {
        return None;
    }
    let read = ran.succeeds().stdout;
    let written = FILES.iter().filter(|it| world.read(it).contains("written"));
    let made = FILES.iter().filter(|it| world.exists(&format!("{it}.new")));
    let all = (read.lines().map(String::from))
        .chain(written.map(|file| format!("write {file}")))
        .chain(made.map(|file| format!("make {file}.new")));
    Some(all.collect())
}

for_each_user!(hiding_or_making_read_only_allows_nothing_new);
fn hiding_or_making_read_only_allows_nothing_new(world: &World) {
    world.git_init();
    let hide = || flag(&["--hide"], &[PATHS, GLOBS].concat());
    let grant = prop_oneof![4 => flag(&["--read", "--write", "--write"], PATHS), 1 => hide()];
    let narrowing = prop_oneof![5 => hide(), 1 => Just(vec!["--read-only".to_owned()])];
    let backend = prop_oneof![3 => Just(BACKENDS[0]), 1 => Just(BACKENDS[1])];
    let cases = (backend, prop::collection::vec(grant, 1..4), narrowing);
    let narrowed = std::cell::Cell::new(0);
    let checked = runner(0x7a11, 80).run(&cases, |(backend, grants, narrowing)| {
        let wide = [backend.map(String::from).into(), grants.concat()].concat();
        let narrow = allowed(world, &[&wide[..], &narrowing].concat());
        if let Some((narrow, wide)) = narrow.and_then(|it| Some((it, allowed(world, &wide)?))) {
            let gained: Vec<_> = narrow.difference(&wide).collect();
            prop_assert!(gained.is_empty(), "{gained:?}");
            narrowed.set(narrowed.get() + u32::from(narrow != wide));
        }
        Ok(())
    });
    checked.unwrap();
    assert!(narrowed.get() > 0, "no case took anything away");
}

for_each_user!(denying_a_destination_makes_nothing_reachable);
fn denying_a_destination_makes_nothing_reachable(world: &World) {
    let (first, second) = (Server::echo().port, Server::echo().port);
    let hosts = ["a.test", "x.a.test", "b.test", "127.0.0.1"];
    let names = ["*", "*.test", "*.a.test"].into_iter().chain(hosts);
    let rules = names.flat_map(|it| [it.into(), format!("{it}:{first}"), format!("{it}:{second}")]);
    let rules: Vec<String> = rules.collect();
    let probe = format!(
        "for host in {}; do for port in {first} {second}; do
            (exec 3<> /dev/tcp/$host/$port && echo hi >&3 && read -u 3) && echo $host:$port
        done; done; true",
        hosts.join(" ")
    );
    let reached = |allowed: &[String], denied: &[String]| {
        let pins = hosts[..3]
            .iter()
            .map(|it| format!("--resolve={it}=127.0.0.1"));
        let allowed = allowed.iter().map(|rule| format!("--net={rule}"));
        let denied = denied.iter().map(|rule| format!("--deny-net={rule}"));
        let run = world
            .stockade(&["run"])
            .args(pins.chain(allowed).chain(denied));
        let ran = run.args(["bash", "-c", &probe]).run();
        let lines = ran.stdout.lines().map(String::from);
        ran.status.success().then(|| BTreeSet::from_iter(lines))
    };
    let some = |most| subsequence(rules.clone(), 0..=most);
    let narrowed = std::cell::Cell::new(0);
    let cases = (some(5), some(1), select(rules.clone()));
    let checked = runner(0x7a11, 25).run(&cases, |(allowed, denied, more)| {
        let narrow = reached(&allowed, &[&denied[..], &[more]].concat());
        if let Some((narrow, wide)) = narrow.zip(reached(&allowed, &denied)) {
            prop_assert!(narrow.is_subset(&wide), "{narrow:?} {wide:?}");
            narrowed.set(narrowed.get() + u32::from(narrow != wide));
        }
        Ok(())
    });
    checked.unwrap();
    assert!(narrowed.get() > 0, "no case took anything away");
}
