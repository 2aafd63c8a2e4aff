//! Ordinary work with no flags, on a machine whose user namespaces are blocked.

use std::path::Path;

use serde_json::json;

use super::without_namespaces;
use crate::mcp::client::{Client, shell, with};
use crate::support::{Invocation, Terminal, Toolchain, World, installed, skip};
use crate::wasi::{Guests, RUNTIME};

fn sh(world: &World, line: &str) -> Invocation {
    without_namespaces(world, &["sh", line])
}

for_each_user!(cargo_tests_with_a_crate_that_is_cached_but_not_unpacked);
fn cargo_tests_with_a_crate_that_is_cached_but_not_unpacked(world: &World) {
    let Some(rust) = Toolchain::rust(world) else {
        return;
    };
    let manifest = "[package]\nname = 'demo'\nedition = '2021'\n[dependencies]\nitoa = '1'\n";
    world.write("Cargo.toml", manifest);
    let test = r#"#[test] fn pads() { assert_eq!(itoa::Buffer::new().format(7), "7") }"#;
    world.write("src/lib.rs", test);
    let before = world.fingerprint(&world.home);
    let ran = rust.equip(sh(world, "cargo test --offline")).run();
    ran.succeeds().stdout_has("test pads ... ok");
    assert_eq!(world.fingerprint(&world.home), before);
}

for_each_user!(a_venv_and_pytest_work);
fn a_venv_and_pytest_work(world: &World) {
    let wheels = Path::new(env!("CARGO_TARGET_TMPDIR")).join("wheels");
    let Some(pyenv) = Toolchain::pyenv() else {
        return;
    };
    if !wheels.exists() {
        return skip("pytest's wheels are missing; scripts/test fetches them");
    }
    world.host(&format!("cp -r '{}' .", wheels.display()));
    let test = "def test_it(tmp_path):\n    (tmp_path / 'a').touch(mode=0o600)\n";
    world.write("test_demo.py", test);
    let line = "python3 -m venv .venv && . .venv/bin/activate &&
        pip install -q --no-index --find-links wheels pytest && pytest -q";
    let ran = pyenv.equip(sh(world, line)).run();
    ran.succeeds().stdout_has("1 passed");
    assert!(!world.exists(".venv"));
}

for_each_user!(git_commits_on_the_copy_and_in_a_linked_work_tree);
fn git_commits_on_the_copy_and_in_a_linked_work_tree(world: &World) {
    world.write("sub/file", "text\n");
    world.git_init();
    world.host("git worktree add -q ../linked");
    let before = world.fingerprint(&world.home);
    let line = "echo new > new && git add -A && git commit -qm second && git gc -q &&
        git log -1 --format='%s by %an' && git status --porcelain && git init -q ~/other";
    for directory in [".", "sub", "../linked"] {
        let ran = sh(world, line).in_dir(directory).run();
        ran.prints("second by Scratch User\n");
    }
    assert_eq!(world.fingerprint(&world.home), before);
}

for_each_user!(a_toolchain_is_found_and_only_its_cache_is_writable);
fn a_toolchain_is_found_and_only_its_cache_is_writable(world: &World) {
    world.write_script(&world.in_outside("cargo/bin/tool"), "echo found");
    world.decoy(&world.in_outside("cargo/credentials.toml"));
    world.mkdir(&world.in_outside("builds"));
    let before = world.fingerprint(&world.outside);
    let line = "$CARGO_HOME/bin/tool && touch $CARGO_HOME/lock $GOCACHE/new &&
        ! touch $CARGO_HOME/bin/new && ! cat $CARGO_HOME/credentials.toml";
    let run = sh(world, line).env("CARGO_HOME", world.in_outside("cargo"));
    run.env("GOCACHE", world.in_outside("builds"))
        .run()
        .prints("found\n");
    assert_eq!(world.fingerprint(&world.outside), before);
}

for_each_user!(compilers_archives_and_terminals_work);
fn compilers_archives_and_terminals_work(world: &World) {
    if !installed(&["cc", "make", "node"]) {
        return;
    }
    world.write("answer.c", "int main(void) { return 0; }\n");
    let line =
        "make -s answer && install answer ~/bin && cp -a answer kept && tar c kept | tar x -C ~ &&
        ~/kept && ~/bin && rm $(mktemp) && node -e 'child_process.execSync(\"true\")' &&
        python3 -c 'import os, asyncio; os.openpty(); asyncio.run(asyncio.sleep(0))' &&
        echo works > /dev/stdout";
    sh(world, line).slow().run().prints("works\n");
}

for_each_user!(a_shell_on_a_terminal_is_interrupted_and_suspended);
fn a_shell_on_a_terminal_is_interrupted_and_suspended(world: &World) {
    let mut terminal = Terminal::open(world);
    let run = "$STOCKADE run --backend linux_landlock --";
    let line = "stty size > /dev/stderr; exec tr a-z A-Z";
    terminal.enter(&format!("{run} sh -c '{line}'"));
    terminal.expect("24 80");
    terminal.press("\x1a");
    terminal.expect("Stopped");
    terminal.prompt();
    terminal.enter("fg");
    // Until the job has the terminal back, Ctrl-C would go to the shell.
    terminal.enter("resumed");
    terminal.expect("RESUMED");
    terminal.press("\x03");
    terminal.prompt();
    assert_eq!(terminal.ask("echo $?"), "130\n");
    // The caller's own terminal is not the sandbox's.
    let opened = terminal.ask(&format!("{run} sh -c \"exec 3> $(tty)\""));
    assert!(opened.contains("Permission denied"), "{opened}");
}

for_each_user!(drafts_are_kept_added_to_and_applied);
fn drafts_are_kept_added_to_and_applied(world: &World) {
    world.write("file", "old\n");
    world.write("gone", "");
    let add = |line| without_namespaces(world, &["sh", "--draft", "work", line]).run();
    add("echo new > file; rm gone; echo kept > ~/note").succeeds();
    add("chmod +x file; cat file ~/note; ls").prints("new\nkept\nfile\n");
    sh(world, "cat file").run().prints("old\n");
    world.stockade(&["diff", "work"]).run().stdout_has("+new");
    world.stockade(&["apply", "work"]).run().succeeds();
    world
        .host("test -x file; ls; cat file")
        .prints("file\nnew\n");
}

for_each_user!(links_that_a_command_left_in_a_kept_home_are_not_written_through);
fn links_that_a_command_left_in_a_kept_home_are_not_written_through(world: &World) {
    world.mkdir(&world.in_home(".cargo/bin"));
    let add = |line: &str| without_namespaces(world, &["sh", "--draft", "work", line]).run();
    let plant = "cd; rm -r .cargo .gitconfig; ln -s $to .cargo; ln -s $to/file .gitconfig";
    add(&format!("to={}; {plant}", world.outside)).succeeds();
    add("test -L ~/.cargo").succeeds();
    world.host(&format!("ls -A {}", world.outside)).prints("");
}

for_each_user!(explain_states_the_backend_and_its_costs);
fn explain_states_the_backend_and_its_costs(world: &World) {
    let ran = without_namespaces(world, &["explain"]).run().succeeds();
    let ran = ran.stdout_has("linux_landlock guarantees");
    let ran = ran.stdout_has("another path").stdout_has("UDP serves only");
    ran.never_shows("its own loopback");
}

for_each_user!(the_mcp_server_shares_a_draft_among_its_jobs);
fn the_mcp_server_shares_a_draft_among_its_jobs(world: &World) {
    let options = ["mcp", "--draft", "work", "--allow-apply"];
    let mut client =
        Client::of(without_namespaces(world, &options).args(["--background-after", "1ms"]));
    let description = client.description();
    assert!(description.contains("linux_landlock") && description.contains("another path"));
    assert!(!description.contains("private loopback"));
    let waits = shell("echo job > made; echo up; read");
    let job = client.background(with(waits, json!({"tty": true})), "up\n");
    client.sh("cat made").prints("job\n");
    client.job("kill", &job);
    client.changes("apply");
    assert_eq!(world.read("made"), "job\n");
}

for_each_user!(a_guest_writes_to_the_copy);
fn a_guest_writes_to_the_copy(world: &World) {
    if Guests::of(world).is_none() {
        return;
    }
    world.write("file", "old");
    let source = "print(open('file').read()); open('file', 'w').write('new'); open('/tmp/a', 'w')";
    let python = without_namespaces(world, &["python", "-c", source]);
    python.env("STOCKADE_WASI", RUNTIME).run().prints("old\n");
    assert_eq!(world.read("file"), "old");
    world.stockade(&["diff"]).run().stdout_has("+new");
}
