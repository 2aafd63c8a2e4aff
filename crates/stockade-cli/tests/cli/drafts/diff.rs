//! The patch, the table and the JSON.

use serde_json::json;

use crate::support::{World, binary, installed};

for_each_user!(a_patch_reads_as_gits_does);
fn a_patch_reads_as_gits_does(world: &World) {
    world.host("seq 20 > edit; echo bye > gone; touch tool; printf '\\0old' > image");
    world.draft(&[], "sed -i 's/^10$/ten/' edit; rm gone; chmod +x tool; ln -s edit link; printf '\\0newer' > image; mkdir empty");
    world.diff(&[]).prints(
        "diff --git a/edit b/edit\n--- a/edit\n+++ b/edit\n\
         @@ -7,7 +7,7 @@\n 7\n 8\n 9\n-10\n+ten\n 11\n 12\n 13\n\
         diff --git a/gone b/gone\ndeleted file mode 100644\n--- a/gone\n+++ /dev/null\n\
         @@ -1 +0,0 @@\n-bye\n\
         diff --git a/link b/link\nnew file mode 120000\n--- /dev/null\n+++ b/link\n\
         @@ -0,0 +1 @@\n+edit\n\\ No newline at end of file\n\
         diff --git a/tool b/tool\nold mode 100644\nnew mode 100755\n\
         # new directory: empty\n\
         # Binary files a/image and b/image differ (4 to 6 bytes)\n",
    );
    world
        .diff(&["--stat"])
        .succeeds()
        .stdout_has("M edit  | +1 -1\n")
        .stdout_has("M image | binary\n")
        .stdout_has("2 added, 3 modified, 1 deleted\n");
    assert_eq!(
        world.diff(&["--json", "--", "tool"]).json()["paths"],
        json!([{"path": "tool", "kind": "modified", "type": "file", "old_mode": "0644",
            "new_mode": "0755", "insertions": 0, "deletions": 0, "binary": false, "ignored": false,
            "sensitive": false, "conflict": false}])
    );
}

const AWKWARD: &str = r#"
    printf 'one\r\nTWO\r\n' > crlf; printf 'caf\351\n' > latin; printf 'a\rB\r' > mac
    printf '\357\273\277bom' > bom; printf 'now ends\n' > unended; : > empty; rm was-empty
    printf 'x\033]0;title\007\n\302\233\342\200\256\n' | tee escapes new-escapes > /dev/null; rm old-escapes
    echo '-- dashes' > 'with space'; chmod +x 'mode only'; ln -s "$(printf '\033[2J')" link
    rm retyped; ln -s crlf retyped
    for name in '\033[2J' 'new\nline' 'q"uo\\te' 'caf\303\251' 'bad\377' '\302\233' 'tab\tbed'; do
        echo x > "$(printf "$name")"
    done"#;

fn draft_awkward_files(world: &World) -> super::Snapshot {
    world.host(
        r"printf 'one\r\ntwo\r\n' > crlf; printf 'a\rb\r' > mac; printf 'no end' > unended
        printf '\033[m\n' | tee escapes old-escapes; touch was-empty 'mode only' retyped",
    );
    world.draft(&[], AWKWARD);
    world.directly(AWKWARD)
}

for_each_user!(git_applies_awkward_names_and_contents_exactly);
fn git_applies_awkward_names_and_contents_exactly(world: &World) {
    if !installed(&["git"]) {
        return;
    }
    let expected = draft_awkward_files(world);
    world.host("$STOCKADE diff > ../patch; git apply ../patch");
    world.snapshot().assert_is(&expected);
}

#[track_caller]
fn assert_inert(output: &str) {
    let acts = |c: char| (c.is_control() && !"\n\t".contains(c)) || c == '\u{202e}';
    assert_eq!(output.replace("\r\n", "\n").find(acts), None, "{output:?}");
}

for_each_user!(nothing_in_a_draft_can_drive_a_terminal);
fn nothing_in_a_draft_can_drive_a_terminal(world: &World) {
    draft_awkward_files(world);
    world.diff(&[]).stdout_has(r"# +x\u{1b}]0;title\u{7}");
    world.draft(&["--draft", "named"], "touch '\x1b[2J'");
    world.write("\x1b[2J", "a conflict");
    for args in [
        &["diff"][..],
        &["diff", "--stat"],
        &["diff", "--json"],
        &["drafts"],
        &["apply"],
        &["apply", "--", "crlf"],
    ] {
        let ran = world.stockade(args).run();
        assert_inert(&(ran.stdout + &ran.stderr));
    }
}

for_each_user!(a_terminal_gets_colour_and_escapes);
fn a_terminal_gets_colour_and_escapes(world: &World) {
    if !installed(&["python3"]) {
        return;
    }
    draft_awkward_files(world);
    let on_terminal = || {
        world.program("python3").args([
            "-c",
            "import pty, sys; pty.spawn(sys.argv[1:])",
            binary(),
            "diff",
        ])
    };
    let coloured = on_terminal()
        .spawn()
        .wait()
        .stdout_has("\x1b[32m+x\\u{1b}]0;title")
        .stdout;
    let plain = on_terminal().env("NO_COLOR", "1").spawn().wait().stdout;
    assert_inert(&plain);
    let colours = [
        "\x1b[m", "\x1b[1m", "\x1b[31m", "\x1b[32m", "\x1b[33m", "\x1b[36m",
    ];
    assert_eq!(
        colours
            .iter()
            .fold(coloured, |text, colour| text.replace(colour, "")),
        plain
    );
}

for_each_user!(build_output_and_git_internals_fold_into_a_line_each);
fn build_output_and_git_internals_fold_into_a_line_each(world: &World) {
    if !installed(&["git"]) {
        return;
    }
    world.host("echo /build > .gitignore; echo old > source");
    world.git_init();
    let result = world.result(
        &[],
        "echo new > source; git commit -qam edit; mkdir build; cd build; seq 3000 | xargs touch",
    );
    assert_eq!(result["changes"]["paths"][0]["path"], "source");
    let diff = world.diff(&[]).succeeds().stdout;
    let start = "diff --git a/source b/source\n--- a/source\n+++ b/source\n@@ -1 +1 @@\n-old\n+new\n\
        # git, in .git:\n";
    let end = "# git internals: 3 added, 5 modified in .git\n# git-ignored: 3000 added in build\n";
    assert!(diff.starts_with(start) && diff.ends_with(end), "{diff}");
    assert_eq!(world.changes(&["--", "build/7"]), ["added build/7"]);
    world
        .host("$STOCKADE diff -- build 2>../errors | head -1; cat ../errors")
        .prints("diff --git a/build/1 b/build/1\n");
}

as_unprivileged!(a_file_that_cannot_be_read_is_never_called_binary);
fn a_file_that_cannot_be_read_is_never_called_binary(world: &World) {
    world.host("echo old > closed; chmod 200 closed");
    world.draft(&[], "echo new | tee -a closed made; chmod 200 made");
    let ran = world.diff(&[]).exits(125).never_shows("Binary");
    ran.stdout_has("+++ b/made\n@@ -0,0 +1 @@\n+new\n")
        .stdout_has("# cannot read closed: Permission denied")
        .stderr_has("chmod u+r");
    let json = world.diff(&["--json"]).json();
    assert_eq!(json["unreadable"], json!(["closed"]));
    assert_eq!(json["paths"][0]["binary"], false);
    world.host("chmod u+r closed");
    world.diff(&[]).succeeds().stdout_has(" old\n+new\n");
}

for_each_user!(too_few_descriptors_give_advice_and_never_a_wrong_answer);
fn too_few_descriptors_give_advice_and_never_a_wrong_answer(world: &World) {
    world.host("mkdir -p a/b; echo old > a/b/f; echo '*.log' > .gitignore");
    world.draft(&[], "echo new | tee a/b/f a/b/f.log");
    let limited = |limit: u32, subcommand| {
        let limit = format!("--nofile={limit}");
        let prlimit = world.program("prlimit");
        prlimit.args([&limit, binary(), subcommand]).run()
    };
    let (patch, before) = (world.diff(&[]).stdout, world.snapshot());
    let (mut limit, mut refusals) = (6, 0);
    while !limited(limit, "diff").status.success() {
        for subcommand in ["diff", "apply"] {
            let ran = limited(limit, subcommand).exits(125);
            ran.stderr_has("ulimit -n").never_shows("discard");
        }
        world.snapshot().assert_is(&before);
        (limit, refusals) = (limit + 1, refusals + 1);
    }
    assert!(refusals > 0);
    limited(limit, "diff").prints(&patch);
    while !limited(limit, "apply").status.success() {
        limit += 1;
        assert!(limit < 64);
    }
    world.host("ls a/b; cat a/b/f").prints("f\nnew\n");
}
