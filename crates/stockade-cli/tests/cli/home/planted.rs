//! A link or a shim that a command could have made opens nothing.

use super::{Login, install};
use crate::support::{SECRET, World};

/// An installation that nothing on `PATH` leads to: its program, and a decoy among its files.
fn private_tool(world: &World) -> (String, String) {
    let program = install(world, "opt/private", "tool", "lib");
    (
        program,
        world.decoy(&world.in_home("opt/private/lib/tool.txt")),
    )
}

#[track_caller]
fn opens_nothing(login: &Login<'_>, options: &[&str], decoy: &str) {
    for run in login.each(options, &format!("tool; cat {decoy}")) {
        let ran = run.run().fails().never_shows(SECRET);
        ran.stderr_has("someone else may have made");
    }
    let prefix = login.world.in_home("opt/private");
    for run in login.each(&[options, &["--read", &prefix]].concat(), "tool") {
        run.run().prints(SECRET).never_shows("on PATH");
    }
}

for_each_user!(a_link_in_the_workspace_opens_nothing);
fn a_link_in_the_workspace_opens_nothing(world: &World) {
    let (program, decoy) = private_tool(world);
    world.host(&format!(
        "mkdir bin; ln -s {program} bin; ln -s ~/opt/private/bin linked"
    ));
    for directory in ["bin", "linked"].map(|name| world.path(name)) {
        for options in [&[][..], &["--read-only"]] {
            opens_nothing(&Login::new(world, &[&directory]), options, &decoy);
        }
    }
    // Nor does it as a later step on the way.
    world.host("mkdir ~/bin; ln -s $PWD/bin/tool ~/bin");
    opens_nothing(&Login::new(world, &["bin"]), &[], &decoy);
}

for_each_user!(a_link_in_another_repository_opens_nothing);
fn a_link_in_another_repository_opens_nothing(world: &World) {
    let (program, decoy) = private_tool(world);
    world.host(&format!(
        "mkdir -p ~/other/bin; ln -s {program} ~/other/bin"
    ));
    let login = Login::new(world, &["other/bin"]);
    login.agrees("tool", SECRET);
    world.host("git init -q ~/other");
    opens_nothing(&login, &[], &decoy);
}

for_each_user!(what_an_earlier_command_left_on_path_opens_nothing);
fn what_an_earlier_command_left_on_path_opens_nothing(world: &World) {
    let (program, decoy) = private_tool(world);
    let older = install(world, "opt/older", "older", "lib");
    let bin = world.mkdir(&world.in_home("bin"));
    world.host(&format!("ln -s {older} ~/bin"));
    let login = Login::new(world, &["bin"]);
    login.agrees("older", "older-works\n");
    for plant in [
        format!("ln -s {program} {bin}"),
        format!("printf '#!/bin/sh\\nexec {program}' > {bin}/tool; chmod +x {bin}/tool"),
    ] {
        world.sh(&["--write", &bin], &plant).succeeds();
        for run in login.each(&["--write", &bin], &format!("tool; cat {decoy}")) {
            run.run().fails().never_shows(SECRET);
        }
        opens_nothing(&login, &[], &decoy);
        login.agrees("older", "older-works\n");
        world.host("rm ~/bin/tool");
    }
}

for_each_user!(a_link_to_what_is_no_program_opens_nothing);
fn a_link_to_what_is_no_program_opens_nothing(world: &World) {
    let decoys = ["notes/bin/file", "notes/executable", "opt/notes/file"];
    let mut decoys = decoys
        .map(|path| world.decoy(&world.in_home(path)))
        .to_vec();
    decoys.push(world.write_script(&world.in_home(".ssh/agent"), SECRET));
    world.chmod(&decoys[1], 0o755);
    world.host(
        "mkdir ~/bin; cd ~/bin; ln -s ../notes/*/file ../notes/exec* ../opt/* ../.ssh/* ../.ssh .",
    );
    Login::new(world, &["bin"]).cannot_read(&decoys);
}

as_root!(a_strangers_link_opens_nothing_in_the_home);
fn a_strangers_link_opens_nothing_in_the_home(world: &World) {
    let (program, decoy) = private_tool(world);
    world.host(&format!("ln -s {program} {}", world.outside));
    let login = Login::new(world, &[&world.outside]);
    login.agrees("tool", SECRET);
    world.host(&format!("chown -h 61234 {}/tool", world.outside));
    opens_nothing(&login, &[], &decoy);
}

for_each_user!(a_version_file_or_a_variable_does_not_lead_to_keys);
fn a_version_file_or_a_variable_does_not_lead_to_keys(world: &World) {
    let decoys = [".ssh/id", ".config/app/file", "notes"];
    let decoys = decoys.map(|path| world.decoy(&world.in_home(path)));
    world.host("cd; ln -s notes .tool-versions");
    let login = Login::new(world, &[]).with("PNPM_HOME", &world.in_home(".config"));
    let login = login.with("GEM_HOME", &world.in_home(".ssh"));
    login.cannot_read(&decoys);
}

for_each_user!(a_link_that_was_applied_in_a_plain_workspace_opens_nothing);
fn a_link_that_was_applied_in_a_plain_workspace_opens_nothing(world: &World) {
    let (program, decoy) = private_tool(world);
    let tools = world.mkdir(&world.in_home("tools"));
    let login = Login::new(world, &["tools/bin"]);
    let plant = world.shell(&[], &format!("mkdir bin; ln -s {program} bin"));
    login.equip(plant).in_dir(&tools).run().succeeds();
    world.stockade(&["apply"]).in_dir(&tools).run().succeeds();
    opens_nothing(&login, &[], &decoy);
}

for_each_user!(a_link_that_an_earlier_command_left_in_a_toolchain_opens_nothing);
fn a_link_that_an_earlier_command_left_in_a_toolchain_opens_nothing(world: &World) {
    let decoy = world.decoy(&world.in_outside("mylibrary/file"));
    let yarn = world.mkdir(&world.in_home(".yarn"));
    let plant = format!("ln -s {}/mylibrary {yarn}/lib", world.outside);
    world.sh(&["--write", &yarn], &plant).succeeds();
    Login::new(world, &[]).cannot_read(&[decoy]);
}
