//! The user's settings for git and package managers.

mod git;
mod git_files;
mod packages;
mod planted;
mod signing;

use crate::support::World;

const BACKENDS: [[&str; 2]; 2] = [
    ["--backend", "linux_namespaces"],
    ["--backend", "linux_landlock"],
];

/// Prints every file that the home directory has inside, and the environment.
const EVERYTHING: &str = "env; find -L ~/ -path ~/project -prune -o -type f -exec cat {} +; true";

fn in_home(world: &World, path: &str, contents: impl AsRef<[u8]>) -> String {
    world.write(&world.in_home(path), contents)
}

/// Adds to `~/.gitconfig`.
fn configure_git(world: &World, text: &str) {
    let before = world.read(&world.in_home(".gitconfig"));
    in_home(world, ".gitconfig", before + text + "\n");
}

/// Runs `line` on each backend and then on the host, where it must print `expected` too.
#[track_caller]
fn agrees(world: &World, variables: &[(&str, &str)], line: &str, expected: &str) {
    let confined = BACKENDS.map(|backend| world.shell(&backend, line));
    let direct = world.program("sh").args(["-c", line]);
    for shell in confined.into_iter().chain([direct]) {
        let with = |shell: crate::support::Invocation, &(name, value)| shell.env(name, value);
        variables.iter().fold(shell, with).run().prints(expected);
    }
}
