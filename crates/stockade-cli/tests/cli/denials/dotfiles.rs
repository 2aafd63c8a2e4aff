//! A recovery shows none of the credentials that the home links into a package.

use super::follow::{BACKENDS, follow};
use crate::support::{SECRET, World};

/// Returns the directory of dotfiles.
fn dotfiles(world: &World, git_settings: &str) -> String {
    world.write("../dotfiles/lib.sh", "echo hello");
    world.write("../dotfiles/gitconfig", git_settings);
    world.host("ln -sf dotfiles/gitconfig ~/.gitconfig");
    world.in_home("dotfiles")
}

fn with_token() -> String {
    format!("[github]\ntoken = {SECRET}\n")
}

for_each_user!(linked_credentials_stay_hidden);
fn linked_credentials_stay_hidden(world: &World) {
    let top = &dotfiles(world, &with_token());
    for name in ["npmrc", "aws/keys", "key", "cargo"] {
        world.decoy(&format!("{top}/{name}"));
    }
    world.host(
        "cd; mkdir .ssh .cargo; ln -s dotfiles/npmrc .npmrc; ln -s dotfiles/aws .aws
        ln -s ../dotfiles/key .ssh/work; ln -s ../dotfiles/cargo .cargo/credentials.toml
        cd dotfiles; git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm all",
    );
    let search = "cd ~/dotfiles; cat lib.sh gitconfig npmrc aws/keys key cargo; git show";
    for backend in BACKENDS {
        let followed = follow(world, &backend, ". ~/dotfiles/lib.sh").printed("hello\n");
        let flags = followed.flags.iter().map(String::as_str);
        let flags: Vec<&str> = backend.into_iter().chain(flags).collect();
        let ran = world.sh(&flags, search);
        ran.stdout_has("echo hello").never_shows(SECRET);
    }
    world.sh(&["--read", top], search).stdout_has(SECRET);
}

for_each_user!(gits_settings_are_hidden_only_if_they_hold_a_credential);
fn gits_settings_are_hidden_only_if_they_hold_a_credential(world: &World) {
    let top = &dotfiles(world, "[user]\nname = A\n");
    let line = ". ~/dotfiles/lib.sh";
    follow(world, &[], line).advised(&["--read", top]);

    let included = &world.write(&format!("{top}/work"), with_token());
    dotfiles(world, "[include]\npath = ~/dotfiles/work\n");
    let flags = follow(world, &[], line).flags;
    assert!(flags.ends_with(&["--hide".into(), included.clone()]));
}

for_each_user!(a_grant_for_writing_hides_them_too);
fn a_grant_for_writing_hides_them_too(world: &World) {
    let top = &dotfiles(world, &with_token());
    let flags = ["--write", top, "--hide", &format!("{top}/gitconfig")];
    follow(world, &BACKENDS[0], "touch ~/dotfiles/new").advised(&flags);
}
