use super::explained;
use crate::support::{SECRET, World};

/// Puts a policy in the workspace that grants a decoy, and returns the line that reads it.
fn plant(world: &World) -> String {
    let decoy = world.decoy(&format!("{}/decoy", world.outside));
    world.write("stockade.toml", format!("read = ['{decoy}']\n"));
    format!("cat {decoy}")
}

#[track_caller]
fn is_refused(world: &World, line: &str, why: &str) {
    let refusal = world
        .sh(&["--json"], line)
        .exits(125)
        .refusal("E_SANDBOX_DENIED");
    assert!(refusal["subject"].to_string().contains(why), "{refusal}");
    assert!(refusal["recovery"].to_string().contains("stockade trust"));
}

for_each_user!(a_found_file_counts_only_while_it_is_as_trusted);
fn a_found_file_counts_only_while_it_is_as_trusted(world: &World) {
    let line = plant(world);
    is_refused(world, &line, "not yet trusted");
    world.stockade(&["explain"]).run().exits(125);
    world.sh(&["--no-policy"], &line).fails();
    world
        .sh(&["--policy", "stockade.toml"], &line)
        .prints(SECRET);

    world
        .stockade(&["trust"])
        .run()
        .succeeds()
        .stdout_has("outside/decoy");
    world.sh(&[], &line).prints(SECRET);
    world.sh(&["--no-policy"], &line).fails();

    world.host("echo 'net = \"a.test\"' >> stockade.toml");
    is_refused(world, &line, "changed");
}

as_unprivileged!(trust_is_for_one_place_and_no_command_can_give_it);
fn trust_is_for_one_place_and_no_command_can_give_it(world: &World) {
    let line = plant(world);
    let binary = crate::support::binary();
    let options = [
        "--no-policy",
        "--read",
        binary,
        "--write",
        &world.root,
        "--env",
        "XDG_STATE_HOME",
    ];
    world
        .sh(&options, &format!("{binary} trust"))
        .stdout_has("outside/decoy");
    is_refused(world, &line, "not yet trusted");

    world.stockade(&["trust", "stockade.toml"]).run().succeeds();
    world.host("mkdir ../other; cp stockade.toml ../other");
    world.shell(&[], &line).in_dir("../other").run().exits(125);
    world.sh(&["--workspace", "../other"], &line).exits(125);
    world.sh(&[], &line).prints(SECRET);
}

as_unprivileged!(a_link_cannot_move_what_was_trusted);
fn a_link_cannot_move_what_was_trusted(world: &World) {
    world.decoy("../private/decoy");
    world.mkdir("sub");
    world.write("stockade.toml", "workspace = 'sub'");
    world.stockade(&["trust"]).run().succeeds();
    world.sh(&[], "true").succeeds();
    world.host("rmdir sub; ln -s ../private sub");
    is_refused(world, "cat decoy", "link");
    world
        .stockade(&["trust"])
        .run()
        .succeeds()
        .stdout_has("home/private");
}

as_unprivileged!(the_search_goes_up_to_the_workspace_and_no_further);
fn the_search_goes_up_to_the_workspace_and_no_further(world: &World) {
    world.write("../stockade.toml", "not even TOML");
    world.mkdir("a/b");
    world.git_init();
    assert_eq!(explained(world, &[])["network"], serde_json::json!([]));
    world.stockade(&["trust"]).run().exits(125);
    for (directory, word) in [(".", "top"), ("a", "nearer")] {
        world.write(
            &format!("{directory}/stockade.toml"),
            format!("env.WORD = '{word}'"),
        );
        world.stockade(&["trust"]).in_dir("a/b").run().succeeds();
        world
            .shell(&[], "printf $WORD")
            .in_dir("a/b")
            .run()
            .prints(word);
    }
}

as_unprivileged!(a_hostile_file_neither_hangs_nor_drives_the_terminal);
fn a_hostile_file_neither_hangs_nor_drives_the_terminal(world: &World) {
    world.host("mkfifo stockade.toml");
    world.sh(&[], "true").exits(125);
    world.stockade(&["trust"]).run().exits(125);
    world.host(&format!(
        "rm stockade.toml; ln -s {} stockade.toml",
        world.decoy("../decoy")
    ));
    world.sh(&[], "true").exits(125).never_shows(SECRET);
    world.host("rm stockade.toml");
    world.write("stockade.toml", r#"env = ["A=\u001b[2J\u202e"]"#);
    world
        .stockade(&["trust"])
        .run()
        .succeeds()
        .never_shows("\x1b")
        .never_shows("\u{202e}");
}

for_each_user!(a_new_git_directory_does_not_switch_the_policy_off);
fn a_new_git_directory_does_not_switch_the_policy_off(world: &World) {
    world.decoy("sub/.env");
    world.write("stockade.toml", "hide = ['**/.env']\n");
    world.host("mkdir .git sub/.git; touch .git/HEAD sub/.git/HEAD; $STOCKADE trust");
    let look = |options: &[&str]| world.shell(options, "cat .env").in_dir("sub").run();
    look(&[]).exits(125).stderr_has("--policy");
    look(&["--policy", "../stockade.toml"])
        .exits(1)
        .never_shows(SECRET);
    look(&["--no-policy"]).prints(SECRET);
}
