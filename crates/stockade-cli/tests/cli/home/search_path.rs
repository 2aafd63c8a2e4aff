//! What `PATH` names is shown, with the installation behind it and nothing beside that.

use super::{Login, install};
use crate::support::{SECRET, World};

for_each_user!(a_program_first_on_path_runs_in_place_of_the_systems);
fn a_program_first_on_path_runs_in_place_of_the_systems(world: &World) {
    let outside = world.in_outside("tools");
    let places = [
        "bin",
        ".asdf/shims",
        "my scripts",
        ".config/app/bin",
        &outside,
    ];
    for place in places {
        let directory = super::in_home(world, place);
        world.write_script(&format!("{directory}/uname"), &format!("echo {place}"));
        Login::new(world, &[place]).agrees("uname", &format!("{place}\n"));
    }
}

for_each_user!(the_installation_behind_a_link_or_a_shim_comes_along);
fn the_installation_behind_a_link_or_a_shim_comes_along(world: &World) {
    install(world, "opt/node-20", "linked", "lib");
    world.write(&world.in_home("opt/node-20/package.json"), "{}");
    world.write(&world.in_home("apps/maven-3.9/lib/core.jar"), "");
    install(world, "apps/maven-3.9", "shimmed", "boot");
    install(world, "prefix", "direct", "share");
    install(world, &world.in_outside("x"), "far", "libexec");
    install(
        world,
        "npm/lib/node_modules/package",
        "packaged",
        "../dependency",
    );
    world.write_script(&world.in_home("dotfiles/stowed"), "echo stowed-works");
    let shim = r#"exec "$HOME/apps/maven-3.9/bin/shimmed" "$@""#;
    world.write_script(&world.in_home("bin/shimmed"), shim);
    world.host(&format!(
        "cd; git init -q dotfiles; ln -s node-20 opt/current; mkdir npm/bin
        ln -s ../opt/current/bin/linked ~/dotfiles/stowed {}/x/bin/far bin
        ln -s ../lib/node_modules/package/bin/packaged npm/bin",
        world.outside
    ));
    let login = Login::new(world, &["bin", "prefix/bin", "npm/bin"]);
    let names = ["linked", "shimmed", "direct", "far", "packaged", "stowed"];
    login.agrees(&names.join(";"), &(names.join("-works\n") + "-works\n"));
    login.withholds(&[
        "bin/.env",
        "bin/api-token",
        "opt/node-20/etc/npmrc",
        "opt/node-20/.history",
        "opt/other/file",
        "apps/maven-3.9/conf/settings.xml",
        "apps/maven-3.9/data/rows",
        "prefix/anything",
        "npm/etc/npmrc",
        "dotfiles/bashrc",
        &world.in_outside("x/anything"),
    ]);
}

for_each_user!(a_script_among_other_files_comes_alone);
fn a_script_among_other_files_comes_alone(world: &World) {
    world.write_script(&world.in_home("backup-2024.01/restore"), "echo ran");
    let login = Login::new(world, &["backup-2024.01"]);
    login.agrees("restore", "ran\n");
    login.withholds(&["backup-2024.01/letters"]);
}

for_each_user!(without_evidence_of_an_installation_only_programs_and_what_they_name_show);
fn without_evidence_of_an_installation_only_programs_and_what_they_name_show(world: &World) {
    install(world, "work", "named", "libexec");
    world.write_script(&world.in_home("work/bin/backup"), "tar c ~/work/clients");
    world.write_script(
        &world.in_home("bin/helped"),
        r#". "$(dirname "$0")/helpers/say.sh""#,
    );
    world.write(&world.in_home("bin/helpers/say.sh"), "echo helped");
    world.write_script(
        &world.in_home("acme-2.0/bin/plain"),
        "ls /usr/lib > /dev/null",
    );
    // A library is evidence enough.
    world.write_script(&world.in_home("real/bin/real"), "true");
    let files = [
        "real/lib/libreal.so",
        "real/lib/tokenizer.js",
        "real/share/real/table",
    ];
    files
        .iter()
        .for_each(|file| drop(world.write(&world.in_home(file), "")));
    let login = Login::new(world, &["bin", "work/bin", "acme-2.0/bin", "real/bin"]);
    let line = format!("named; helped; plain; cd; cat {}", files.join(" "));
    login.agrees(&line, "named-works\nhelped\n");
    login.withholds(&[
        "bin/notes",
        "bin/keys/anything",
        "bin/helpers/id_rsa",
        "work/share/anything",
        "work/lib/anything",
        "work/libexec/.env",
        "work/clients/anything",
        "acme-2.0/lib/anything",
        "acme-2.0/deploy/anything",
        "real/lib/credentials.json",
        "real/share/deploy/.ssh/id",
        "real/share/deploy/prod.pem",
    ]);
}

for_each_user!(a_write_among_programs_is_refused_or_named);
fn a_write_among_programs_is_refused_or_named(world: &World) {
    for path in [
        "bin/tool",
        ".local/bin/tool",
        ".pyenv/shims/tool",
        ".pyenv/version",
    ] {
        world.write_script(&world.in_home(path), "true");
    }
    world.write("file", "work");
    let login = Login::new(world, &["bin"]);
    for run in login.each(&[], "mv file ~/bin/tool || cat file") {
        run.run().prints("work");
    }
    for path in [".local/bin/tool", ".pyenv/version", ".pyenv/new"] {
        let [mounted, copied] = login.each(&[], &format!("cp file ~/{path}"));
        mounted.run().succeeds().stderr_has("discarded");
        copied.run().fails();
    }
    let [mounted, _] = login.each(&[], "cp file ~/.pyenv/shims/tool");
    mounted.run().succeeds().never_shows("discarded");
}

for_each_user!(a_venv_and_its_interpreter_come_with_a_script);
fn a_venv_and_its_interpreter_come_with_a_script(world: &World) {
    world.host(
        "cd; mkdir -p pythons/new/bin .local/bin; cp /usr/bin/python3 pythons/new/bin
        pythons/new/bin/python3 -m venv --without-pip envs/tool
        echo 'word = 42' > $(echo envs/tool/lib/*/site-packages)/library.py
        printf '#!%s\\nimport library; print(library.word)' ~/envs/tool/bin/python > script
        install script envs/tool/bin/linked; install script .local/bin/copied
        ln -s ~/envs/tool/bin/linked .local/bin",
    );
    let login = Login::new(world, &[".local/bin"]);
    login.agrees("linked", "42\n");
    world.host("rm ~/.local/bin/linked");
    login.agrees("copied", "42\n");
    login.withholds(&["envs/tool/pip.conf", "envs/other/file"]);
}

for_each_user!(a_directory_of_settings_or_keys_is_not_shown_for_being_on_path);
fn a_directory_of_settings_or_keys_is_not_shown_for_being_on_path(world: &World) {
    let places = ["", ".config", ".ssh", ".aws", ".local", ".cache", ".tool"];
    let mut path = Vec::new();
    let mut decoys = Vec::new();
    for place in places.map(|place| world.in_home(place)) {
        world.write_script(&format!("{place}/bin/tool"), "true");
        world.write_script(&format!("{place}/tool"), "true");
        decoys.extend([format!("{place}/file"), format!("{place}/share/app/file")]);
        path.extend([format!("{place}/bin"), place]);
    }
    let login = Login::new(world, &Vec::from_iter(path.iter().map(String::as_str)));
    login.withholds(&Vec::from_iter(decoys.iter().map(String::as_str)));
}

for_each_user!(a_neighbouring_project_shows_only_its_programs);
fn a_neighbouring_project_shows_only_its_programs(world: &World) {
    for directory in ["a/bin", "a/tools/bin", "b-1.0/bin", "c/target/release"] {
        let name = directory.replace('/', "-");
        world.write_script(&world.in_home(&format!("{directory}/{name}")), "echo ran");
    }
    world.host(
        "cd; git init -q a; touch b-1.0/Gemfile; /usr/bin/python3 -m venv --without-pip a/.venv",
    );
    let path = [
        "a/bin",
        "a/tools/bin",
        "a/.venv/bin",
        "b-1.0/bin",
        "c/target/release",
    ];
    let login = Login::new(world, &path);
    let line = "a-bin; a-tools-bin; b-1.0-bin; c-target-release
        python -c 'import sys; print(sys.prefix)'";
    login.agrees(line, &("ran\n".repeat(4) + &world.in_home("a/.venv\n")));
    login.withholds(&[
        "a/.env",
        "a/lib/source",
        "a/tools/lib/source",
        "b-1.0/lib/source",
        "c/target/release/notes",
        "c/source",
    ]);
}

for_each_user!(a_program_that_stays_out_of_view_gets_a_note_whose_grant_works);
fn a_program_that_stays_out_of_view_gets_a_note_whose_grant_works(world: &World) {
    for place in ["", ".ssh/bin"] {
        let directory = world.in_home(place);
        let program = format!("{}/uname", directory.trim_end_matches('/'));
        world.write_script(&program, "echo own");
        let login = Login::new(world, &[&directory]);
        for run in login.each(&[], "uname; true") {
            let ran = run.run().never_shows("own\nown");
            ran.stderr_has(&format!("add --read {program}"));
        }
        for run in login.each(&["--read", &program], "uname") {
            run.run().prints("own\n").never_shows("on PATH");
        }
        login.agrees("echo other", "other\n");
    }
}

for_each_user!(hiding_and_hermetic_runs_take_nothing_from_path);
fn hiding_and_hermetic_runs_take_nothing_from_path(world: &World) {
    let program = install(world, "opt/tool", "tool", "lib");
    let data = world.decoy(&world.in_home("opt/tool/lib/tool.txt"));
    world.host(&format!("mkdir ~/bin; ln -s {program} ~/bin"));
    let login = Login::new(world, &["bin"]);
    login.agrees("tool", SECRET);
    for hidden in ["~/opt", "~/opt/tool", "~/opt/*/lib", &data] {
        for run in login.each(&["--hide", hidden], &format!("tool; cat {data}")) {
            run.run().fails().never_shows(SECRET);
        }
    }
    let line = format!("test -e {data} || test -e ~/bin");
    login
        .equip(world.shell(&["--hermetic"], &line))
        .run()
        .fails();
}

for_each_user!(more_programs_than_can_be_shown_still_start_a_run);
fn more_programs_than_can_be_shown_still_start_a_run(world: &World) {
    for number in 100..400 {
        world.write_script(&world.in_home(&format!("scripts/p{number}")), "echo ran");
    }
    let login = Login::new(world, &["scripts"]);
    login.agrees("p100", "ran\n");
    let run = login.equip(world.shell(&[], "p399; true")).run();
    run.stderr_has("too many places").stderr_has("--read");
}
