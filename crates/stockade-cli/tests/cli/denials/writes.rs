//! A write is told from a read however it is spelt, and is offered no flag that would be refused.

use serde_json::json;

use super::follow::{BACKENDS, follow, follow_with};
use crate::support::{World, result};

for_each_user!(a_redirection_into_the_home_is_a_write);
fn a_redirection_into_the_home_is_a_write(world: &World) {
    for backend in BACKENDS {
        for (redirection, left) in [
            (">> ~/notes/'to do'", "old\nmore\n"),
            (">>\"$HOME/notes/to do\"", "old\nmore\n"),
            ("> \"${HOME}\"/notes/to\\ do", "more\n"),
            (">| ~/notes/to\\ do", "more\n"),
        ] {
            let file = world.write("../notes/to do", "old\n");
            follow(world, &backend, &format!("echo more {redirection}"));
            assert_eq!(world.read(&file), left, "{redirection}");
        }
        let read = "cat ~/notes/to\\ do > ~/notes/to\\ do.copy";
        let notes = world.in_home("notes");
        world.write("../notes/to do.copy", "");
        let copy = format!("{notes}/to do.copy");
        let options = [&backend[..], &["--write", &copy]].concat();
        follow(world, &options, read).advised(&["--read", &format!("{notes}/to do")]);
    }
}

for_each_user!(a_directory_to_put_files_in_is_a_write);
fn a_directory_to_put_files_in_is_a_write(world: &World) {
    world.write("a", "text");
    world.write("b", "");
    world.mkdir("../notes");
    let notes = &world.in_home("notes");
    let arrived = || world.host("cat ~/notes/a; rm ~/notes/*").prints("text");
    for backend in BACKENDS {
        for line in [
            "mv a ~/notes/",
            "cp a ~/notes/",
            "mv a b ~/notes",
            "cp -t ~/notes a",
        ] {
            follow(world, &backend, line).advised(&["--write", notes]);
            arrived();
        }
        let start = |more: &[&str]| {
            let run = world.stockade(&["run"]).args(backend).args(more);
            run.args(["--", "mv", "a", &format!("{notes}/")])
        };
        follow_with(start).advised(&["--write", notes]);
        arrived();
        for line in ["mv a b/", "mv a b absent", "mv a /stockade-absent/"] {
            assert_eq!(world.result(&backend, line)["denials"], json!([]), "{line}");
        }
    }
}

for_each_user!(landlock_is_not_offered_a_directory_that_it_would_refuse);
fn landlock_is_not_offered_a_directory_that_it_would_refuse(world: &World) {
    world.write("../work/app/draft", "text");
    world.host("git init -q ~/work/app");
    let (parent, tree) = (world.in_home("work"), world.in_home("work/app"));
    let options = [&BACKENDS[1][..], &["--workspace", &tree]].concat();
    let with = |more: [&str; 2], line| world.sh(&[&options, &more[..]].concat(), line);
    with(["--write", &parent], "true").exits(125);

    let refused = world.result(&options, "mv draft ../draft");
    let (denial, file) = (result::denial(&refused, "write"), parent + "/draft");
    assert_eq!(denial["recovery_args"], json!([]), "{refused}");
    let recovery = denial["recovery"].as_str().unwrap();
    assert!(recovery.contains(&format!("--write {file} ")), "{recovery}");
    world.write(&file, "");
    with(["--write", &file], "cp draft ../draft").succeeds();
    assert_eq!(world.read(&file), "text");
}
