//! Runs on another root.

use serde_json::json;

use super::layout::Layer;
use super::{ON_IMAGE, furnish, furnish_with, store};
use crate::batch::{batch, printed, shell};
use crate::secrets::{Api, KEY};
use crate::support::{SECRET, World, installed, is_root, result};

/// The same files as the image `box` has, and `more`, in a directory.
fn unpacked(world: &World, more: Layer) -> Option<String> {
    installed(&["busybox"]).then_some(())?;
    let archive = Layer([Layer::busybox().0, more.0].concat()).whole();
    let (archive, root) = (
        world.write(&world.in_outside("a.tar"), archive),
        world.mkdir(&world.in_outside("root")),
    );
    world
        .host(&format!("tar xf {archive} --no-same-owner -C {root}"))
        .succeeds();
    Some(root)
}

for_each_user!(the_root_is_the_system_on_a_copy);
fn the_root_is_the_system_on_a_copy(world: &World) {
    let Some(root) = unpacked(world, Layer::default()).filter(|_| furnish(world)) else {
        return;
    };
    world.write("given", "given\n");
    let tool = world.write_script(&world.in_home(".cargo/bin/cargo"), "true");
    let before = [&root, &store(world)].map(|it| world.fingerprint(it));
    for option in ["--image=box", &format!("--root={root}")] {
        let line = format!("cat /etc/release given; id -u; echo $HOME; ls /usr; test ! -e {tool}");
        world
            .sh(&[option], &line)
            .prints("made up\ngiven\n0\n/root\nbin\n");
        let line = "echo x > /etc/release && mv /etc /moved && mkdir /new ~/d /tmp/d && touch own";
        let result = world.result(&[option], line);
        assert_eq!(
            result["changes"]["paths"],
            json!([{"path": "own", "kind": "added"}]),
            "{result:#}"
        );
        assert!(result["notes"].to_string().contains("/moved"), "{result:#}");
        let axes = ["filesystem", "paths", "network", "process_tree", "user"];
        assert!(
            axes.iter().all(|it| result::holds(&result, it)),
            "{result:#}"
        );
        world
            .sh(
                &[option, "--waive=resources"],
                "touch /tmp/a; cat /etc/release",
            )
            .says_nothing()
            .prints("made up\n");
    }
    world.apply(&[]).succeeds();
    assert_eq!(
        [&root, &store(world)].map(|it| world.fingerprint(it)),
        before
    );
    assert!(world.exists("own"));
    world
        .sh(&[], &format!("test -e {tool} -a -e /usr/lib"))
        .succeeds();
}

for_each_user!(root_inside_has_no_rights);
fn root_inside_has_no_rights(world: &World) {
    if !furnish(world) {
        return;
    }
    let caps = world.sh(ON_IMAGE, "grep ^Cap /proc/self/status | cut -f2 | uniq");
    caps.prints("0000000000000000\n");
    for line in [
        "mount -t tmpfs none /tmp",
        "mknod /tmp/d c 1 5",
        "chroot / true",
        "hostname a",
    ] {
        world.sh(ON_IMAGE, line).fails();
    }
    world.write("a.tar", Layer::default().file("theirs", "").whole());
    let line = "cd /tmp; tar xf $OLDPWD/a.tar && chown 7:8 theirs && stat -c %u:%g theirs";
    world.sh(ON_IMAGE, line).prints("0:0\n");
    world.sh(&[], "touch a; chown 7:8 a").fails();
    let line = format!("cd {}; touch made; chown 7:8 made", world.outside);
    world
        .sh(&["--image=box", "--write", &world.outside], &line)
        .succeeds();
    let owner = world
        .host(&format!("stat -c %u {}/made; id -u", world.outside))
        .stdout;
    assert_eq!(owner.lines().next(), owner.lines().last());
}

for_each_user!(its_links_and_devices_lead_nowhere);
fn its_links_and_devices_lead_nowhere(world: &World) {
    let private = world.mkdir(&world.in_home("private"));
    let decoy = world.decoy(&format!("{private}/decoy"));
    let links = [
        "proc", "dev", "sys", "tmp", "root", "testbed", "data", "way",
    ];
    let hostile = links
        .iter()
        .fold(Layer::default(), |all, it| all.link(it, &private));
    let hostile = hostile
        .link("etc/hosts", &decoy)
        .link("etc/resolv.conf", &decoy)
        .link("etc/passwd", &decoy);
    let Some(root) = unpacked(world, hostile) else {
        return;
    };
    let (before, mount) = (
        world.fingerprint(&private),
        format!("--mount={}:/data", world.mkdir("d")),
    );
    let options = ["--root", &root, "--workspace-at=/testbed", &mount];
    let line = "cat /etc/passwd /*/decoy; echo x >> /etc/hosts; touch /tmp/a ~/a; ls -d /proc/1 /dev/null d";
    world
        .sh(&options, line)
        .never_shows(SECRET)
        .stdout_has("/dev/null\n/proc/1\nd\n");
    let through = world.sh(
        &["--root", &root, "--workspace-at=/way/in", "--json"],
        "true",
    );
    assert!(
        through
            .refusal("E_INVALID_ARGS")
            .to_string()
            .contains("/way is a link")
    );
    assert_eq!(world.fingerprint(&private), before);
    world
        .sh(&["--root", &root, "--read", &private], "cat /etc/passwd")
        .stdout_has(SECRET);
    if is_root() {
        world
            .host(&format!(
                "mknod -m 666 {root}/zero c 1 5; head -c1 {root}/zero"
            ))
            .succeeds();
        world.sh(&options, "head -c1 /zero").fails();
    }
}

for_each_user!(an_image_brings_its_variables_and_its_directory);
fn an_image_brings_its_variables_and_its_directory(world: &World) {
    let env = [
        "PATH=/opt:/bin",
        "A=b=c",
        "HOME=/home/own",
        "STOCKADE=0",
        "junk",
    ];
    let more =
        Layer::default().program("opt/tool", "#!/bin/sh\necho $A $HOME $STOCKADE $LANG; pwd");
    if !furnish_with(
        world,
        more,
        json!({"Env": env, "WorkingDir": "/app/../srv"}),
    ) {
        return;
    }
    world
        .run(ON_IMAGE, &["tool"])
        .prints("b=c /home/own 1\n/srv\n");
    let moved = ["--image=box", "--workspace-at=/testbed", "--env=A=z"];
    world
        .run(&moved, &["tool"])
        .prints("z /home/own 1\n/testbed\n");
    world
        .stockade(&["sh", "--image=box", "cd; pwd"])
        .run()
        .prints("/home/own\n");
    world
        .run(ON_IMAGE, &["git"])
        .exits(127)
        .stderr_has("no such program");
    let explained = world.stockade(&["explain"]).args(moved).run();
    explained.stdout_has(&format!("/testbed, from {} (workspace)", world.workspace));
}

for_each_user!(lines_start_from_a_drafts_root);
fn lines_start_from_a_drafts_root(world: &World) {
    if !furnish(world) {
        return;
    }
    let build = "echo built > /usr/new; rm /etc/release; echo own > own";
    world.sh(&["--image=box", "--draft=b"], build).succeeds();
    let line = |id: u32| {
        shell(
            id,
            "cat - >> /usr/new; cat /usr/new own; test ! -e /etc/release",
            json!({"stdin": "in\n", "from": "b"}),
        )
    };
    let answers = batch(
        world,
        &["--image=box", "--cpu-time=5s"],
        String::from_iter((0..4).map(line)),
    );
    answers
        .iter()
        .for_each(|it| printed(it, "built\nin\nown\n"));
    assert_eq!(answers.len(), 4);
    let filled = world.result(
        &["--image=box", "--disk=1M"],
        "head -c 2000000 /dev/zero > /a",
    );
    assert_eq!(filled["status"], "disk_full");
    let root = unpacked(world, Layer::default()).unwrap();
    world
        .sh(&["--root", &root, "--draft=b"], "test ! -e /usr/new")
        .succeeds()
        .stderr_has("changes to another root");
}

offline!(it_has_the_granted_network_and_no_secret);
fn it_has_the_granted_network_and_no_secret(world: &World) {
    let bundle = Layer::default().file("etc/ssl/certs/ca-certificates.crt", "");
    let Some(api) = Api::start(world).filter(|_| furnish_with(world, bundle, json!({}))) else {
        return;
    };
    if !world.has_namespaces() {
        return drop(
            world
                .sh(&["--image=box", "--json"], "true")
                .refusal("E_UNENFORCEABLE"),
        );
    }
    let connect = "nc -w 5 api.test 443 < /dev/null";
    api.sh(ON_IMAGE, connect).fails();
    let line = format!("{connect} && cmp $SSL_CERT_FILE /etc/ssl/certs/*.crt && test $KEY");
    api.sh(&["--image=box", "--secret=KEY=api.test"], &line)
        .succeeds()
        .never_shows(KEY);
}

for_each_user!(what_it_cannot_go_with_is_refused);
fn what_it_cannot_go_with_is_refused(world: &World) {
    let Some(root) = unpacked(world, Layer::default()) else {
        return;
    };
    let refused = |more: &[&str], code| {
        world
            .sh(&[&["--json", "--root", &root], more].concat(), "true")
            .refusal(code)
    };
    for more in ["--hermetic", "--tool=sh", "--image=box"] {
        refused(&[more], "E_INVALID_ARGS");
    }
    for more in [
        "--backend=linux_landlock",
        "--backend=copied_tree",
        &format!("--hide={root}/etc"),
    ] {
        refused(&[more, "--waive=all"], "E_UNENFORCEABLE");
    }
    world
        .stockade(&["trace", "--json", "--root", &root, "true"])
        .run()
        .refusal("E_UNENFORCEABLE");
    // It holds Stockade's own directories.
    world
        .sh(&["--json", "--root", &world.root], "true")
        .refusal("E_UNENFORCEABLE");
    world.host(&format!("ln -s {root} planted"));
    world
        .sh(&["--json", "--root=planted"], "true")
        .refusal("E_INVALID_ARGS");
}
