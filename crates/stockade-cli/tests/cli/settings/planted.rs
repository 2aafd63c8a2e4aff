//! A setting that a command could have written shows nothing.

use super::{BACKENDS, configure_git, in_home};
use crate::support::{SECRET, World};

for_each_user!(a_setting_from_an_earlier_write_opens_nothing);
fn a_setting_from_an_earlier_write_opens_nothing(world: &World) {
    let private = in_home(world, "papers/tax", SECRET);
    let directory = world.mkdir(&world.in_home(".conda"));
    let plant = format!("echo 'ssl_verify: {private}' > {directory}/.condarc");
    world.host(&plant);
    world.run(&[], &["cat", &private]).prints(SECRET);

    world.host(&format!("rm {directory}/.condarc"));
    let planted = world.sh(&["--write", &directory], &plant);
    planted.succeeds().stderr_has(".condarc");
    for backend in BACKENDS {
        world.run(&backend, &["cat", &private]).fails();
    }
}

for_each_user!(a_read_only_workspace_makes_no_setting_more_believable);
fn a_read_only_workspace_makes_no_setting_more_believable(world: &World) {
    let notes = world.decoy(&world.in_home("notes"));
    let shared = world.in_outside("dotfiles/git");
    world.write(&shared, format!("[core]\nexcludesFile = {notes}\n"));
    configure_git(world, &format!("[include]\npath = {shared}"));
    let inside = ["--workspace", &world.in_outside("dotfiles")];
    world.run(&inside, &["cat", &notes]).prints(SECRET);
    let written = [&inside[..], &["--write", &world.outside]].concat();
    world.run(&written, &["cat", &notes]).fails();
    let narrower = [&written[..], &["--read-only"]].concat();
    world.run(&narrower, &["cat", &notes]).fails();
}

for_each_user!(a_password_that_is_a_number_is_no_switch);
fn a_password_that_is_a_number_is_no_switch(world: &World) {
    configure_git(world, "[sendemail]\nsmtpPass = 4821\nsmtpServerPort = 2587");
    let listed = world.sh(&[], "git config --list");
    listed.stdout_has("2587").never_shows("4821");
}
