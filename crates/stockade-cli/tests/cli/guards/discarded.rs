//! A write that reaches neither the draft nor the host is refused or named.

use serde_json::Value;

use super::BACKENDS;
use crate::support::World;

fn discarded(result: &Value) -> String {
    let notes = result["notes"].as_array().into_iter().flatten();
    let notes = notes.filter_map(Value::as_str);
    notes.filter(|it| it.contains("reach the host: ")).collect()
}

for_each_user!(a_file_that_leaves_the_workspace_is_not_lost_in_silence);
fn a_file_that_leaves_the_workspace_is_not_lost_in_silence(world: &World) {
    world.write("notes.txt", "kept");
    let elsewhere = world.write(&world.in_outside("tree/notes.txt"), "kept");
    for (backend, kept) in BACKENDS.into_iter().zip([&[][..], &["--draft", "d"]]) {
        for (tree, line) in [
            (".", "mv notes.txt ../notes.txt"),
            (".", "mv notes.txt ~/notes.txt"),
            (
                ".",
                "mkdir -p ~/.config/tool && cp notes.txt ~/.config/tool",
            ),
            (".", "mkdir ../cache && cp notes.txt ../cache"),
            (elsewhere.trim_end_matches("notes.txt"), "cp notes.txt .."),
        ] {
            let options = [&backend[..], &["--workspace", tree]].concat();
            let result = world.result(&options, line);
            let is_named = discarded(&result).contains("/notes.txt");
            assert!(is_named || result["exit_code"] != 0, "{line}: {result:#}");
            // Only where there are no mounts is the way out of the copy closed.
            assert!(is_named || (backend == BACKENDS[1] && line.contains("..")));
        }
        let options = [&backend[..], kept].concat();
        let changed = world.result(&options, "git config --global user.name Other");
        assert!(discarded(&changed).contains(".gitconfig"), "{changed:#}");
    }
    let granted = ["--write", &world.outside];
    let result = world.result(&granted, &format!("cp notes.txt {}", world.outside));
    assert_eq!(discarded(&result), "");
}

for_each_user!(an_install_into_a_toolchain_is_named);
fn an_install_into_a_toolchain_is_named(world: &World) {
    let bin = world.mkdir(&world.in_home(".cargo/bin"));
    let registry = world.mkdir(&world.in_home(".cargo/registry"));
    let result = world.result(&[], &format!("touch {bin}/tool"));
    assert!(discarded(&result).ends_with(&bin), "{result:#}");
    let fetched = format!("mkdir -p {registry}/src/x/bin; touch {registry}/src/x/bin/y");
    assert_eq!(discarded(&world.result(&[], &fetched)), "");
}

for_each_user!(caches_and_temporary_files_go_without_a_word);
fn caches_and_temporary_files_go_without_a_word(world: &World) {
    let line = "set -e; mkdir -p ~/.cache/tool ~/.npm/_logs ~/empty; cd
        touch .cache/tool/x .npm/_logs/y .python_history $TMPDIR/notes.txt; git config user.name";
    for backend in BACKENDS {
        for kept in [&[][..], &["--draft", "d"], &["--draft", "d"]] {
            let result = world.result(&[&backend[..], kept].concat(), line);
            assert_eq!(result["exit_code"], 0, "{result:#}");
            assert_eq!(discarded(&result), "");
        }
    }
}

for_each_user!(many_temporary_files_hide_no_write_to_the_home);
fn many_temporary_files_hide_no_write_to_the_home(world: &World) {
    let line = "set -e; (cd /dev/shm; seq 21000 | xargs touch); echo kept > ~/notes.txt";
    let result = world.result(&[], line);
    assert!(discarded(&result).contains("/notes.txt"), "{result:#}");
}

for_each_user!(a_search_that_stops_short_says_so);
fn a_search_that_stops_short_says_so(world: &World) {
    for (count, stops) in [(21_000, true), (100, false)] {
        let line = format!("set -e; mkdir ~/.tool; cd ~/.tool; seq {count} | xargs mkdir");
        let said = discarded(&world.result(&[], &line));
        assert_eq!(said.contains("past the first 20000"), stops, "{said}");
    }
}

for_each_user!(a_kept_home_follows_the_hosts_settings_and_keeps_its_own);
fn a_kept_home_follows_the_hosts_settings_and_keeps_its_own(world: &World) {
    for backend in BACKENDS {
        let options = [&backend[..], &["--draft", backend[1]]].concat();
        let name = "git config user.name; true";
        for host in ["First", "Second"] {
            world.host(&format!("git config --global user.name {host}"));
            world.sh(&options, name).prints(&format!("{host}\n"));
        }
        let hiding = [&options[..], &["--hide", "~/.gitconfig"]].concat();
        world.sh(&hiding, name).prints("");
        (world.sh(&options, "git config --global user.name Own")).succeeds();
        world.host("git config --global user.name Third");
        world.sh(&options, name).prints("Own\n");
    }
}

for_each_user!(a_file_that_is_moved_out_for_good_can_be_had_back);
fn a_file_that_is_moved_out_for_good_can_be_had_back(world: &World) {
    let saved = || {
        let line = "cd $XDG_STATE_HOME/stockade; cat moved/*$HOME/out/*; rm -r moved";
        world.host(&format!("({line}) 2> /dev/null || true")).stdout
    };
    for (options, is_saved) in [
        (&["--write", "."][..], true),
        (&["--write", ".", "--backend", "linux_landlock"], true),
        (&[], true),
        (&["--discard"], false),
    ] {
        world.host(
            "mkdir -p out; for n in $(seq 20); do printf x > out/$n; done; touch -d @9 out/*",
        );
        let said = discarded(&world.result(options, "mv out ~"));
        assert!(
            said.contains(&world.in_home("out")) && !said.contains("out/"),
            "{said}"
        );
        assert_eq!(said.contains("stockade/moved/"), is_saved, "{said}");
        assert_eq!(saved(), "x".repeat(if is_saved { 20 } else { 0 }));
    }
}
