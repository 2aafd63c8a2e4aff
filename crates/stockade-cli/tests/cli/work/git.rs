//! git, which finds its repository by looking around and notices every stray file.

use crate::support::World;

const COMMIT: &str = "echo new > added && git add -A && git commit -qm second &&
    git log -1 --format='%s by %an <%ae>' && git status --porcelain --ignored";
const COMMITTED: &str = "second by Scratch User <scratch@example.invalid>\n";

fn repository(world: &World) {
    world.write("sub/file", "text\n");
    world.git_init();
}

on_both_backends!(git_commits_on_the_copy);
fn git_commits_on_the_copy(world: &World) {
    repository(world);
    let before = world.fingerprint(".");
    world.sh(&[], COMMIT).prints(COMMITTED);
    assert_eq!(world.fingerprint("."), before);
}

on_both_backends!(git_commits_from_a_subdirectory);
fn git_commits_from_a_subdirectory(world: &World) {
    repository(world);
    let before = world.fingerprint(".");
    let in_sub = |line| world.shell(&[], line).in_dir("sub").run();
    in_sub(COMMIT).prints(COMMITTED);
    in_sub("git rev-parse --show-prefix").prints("sub/\n");
    assert_eq!(world.fingerprint("."), before);
}

on_both_backends!(git_commits_in_a_linked_work_tree);
fn git_commits_in_a_linked_work_tree(world: &World) {
    repository(world);
    world.host("git worktree add -q ../linked");
    world.decoy("untracked");
    let before = world.fingerprint(&world.home);
    for dir in ["../linked", "../linked/sub"] {
        world.shell(&[], COMMIT).in_dir(dir).run().prints(COMMITTED);
    }
    assert_eq!(world.fingerprint(&world.home), before);

    let main_tree = world.shell(&[], "cat ../project/untracked");
    main_tree.in_dir("../linked").run().fails();
}

on_both_backends!(git_commits_in_a_submodule);
fn git_commits_in_a_submodule(world: &World) {
    repository(world);
    world.host(
        "git clone -q . ../library
        git -c protocol.file.allow=always submodule -q add ../library; git commit -qm add",
    );
    let before = world.fingerprint(".");
    let inside = world.shell(&[], COMMIT).in_dir("library");
    inside.run().prints(COMMITTED);
    assert_eq!(world.fingerprint("."), before);
}

on_both_backends!(no_placeholder_file_shows_during_or_after_a_run);
fn no_placeholder_file_shows_during_or_after_a_run(world: &World) {
    repository(world);
    let status = "git status --porcelain --ignored; ls -A";
    let clean = world.host(status).stdout;
    let running = world.shell(&[], &format!("{status}; echo ready; cat"));
    let running = running.spawn();
    running.wait_for("ready");
    world.host(status).prints(&clean);
    running.finish().prints(&format!("{clean}ready\n"));
    world.host(status).prints(&clean);
}

on_both_backends!(git_has_the_users_name_wherever_it_is_configured);
fn git_has_the_users_name_wherever_it_is_configured(world: &World) {
    repository(world);
    let name = r#"Zoë "Z" O'Brien; #1 \ x"#;
    let configure = r#"rm ~/.gitconfig; mkdir -p ~/.config/git; touch ~/.config/git/config
        git config --global user.name "$0"; git config --global user.email z@example.invalid"#;
    let shell = world.program("sh").args(["-ec", configure, name]);
    shell.run().succeeds();
    let ran = world.run(&[], &["git", "config", "user.name"]);
    ran.prints(&format!("{name}\n"));
}
