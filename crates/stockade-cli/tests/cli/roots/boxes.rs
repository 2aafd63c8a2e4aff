//! Boxes on an image.

use super::{furnish, store};
use crate::boxes::Boxed;
use crate::support::{SECRET, World, eventually};

for_each_user!(a_box_keeps_its_root_and_a_fork_carries_it);
fn a_box_keeps_its_root_and_a_fork_carries_it(world: &World) {
    if !furnish(world) {
        return;
    }
    let (boxed, before) = (
        Boxed::with_namespaces(world),
        world.fingerprint(&store(world)),
    );
    boxed.start(&["--image=box", "--workspace-at=/testbed"]);
    let install =
        "rm -r /usr/bin/yes /etc/release; mkdir -p /opt/d; echo 1 > /opt/d/a; ln /opt/d/a /opt/b
        echo own > own; echo edited >> /etc/hosts; mkdir -p /tmp/shut/d; touch /tmp/shut/d/f
        chmod 0 /tmp/shut/d/f /tmp/shut; syslogd -n -O /tmp/log & until test -e /dev/log; do sleep 0.1; done";
    boxed.inside(install).succeeds();
    let look = "cat /opt/b own; stat -c %h /opt/b; pwd; stat -c %a /tmp/shut; grep -q edited /etc/hosts || exit
        chmod 700 /tmp/shut; ls /tmp/shut/d/f > /dev/null && test ! -e /etc/release -a ! -e /bin/yes";
    let sees_it = |options: &[&str]| world.sh(options, look).prints("1\nown\n2\n/testbed\n0\n");
    let from = ["--from=b", "--image=box", "--workspace-at=/testbed"];
    sees_it(&from);
    assert!(
        !world
            .sh(&from, "true")
            .succeeds()
            .stderr
            .contains("discarded")
    );
    boxed.cli(&["fork", "b", "c"]).succeeds();
    sees_it(&["--box=c"]);
    world
        .sh(
            &["--box=c"],
            "echo 2 > /opt/b; ! ls -l /dev 2>&1 | grep log",
        )
        .succeeds();
    boxed
        .cli(&["image", "remove", "box"])
        .exits(125)
        .stderr_has("in use");
    boxed.stop();
    sees_it(&from);
    world
        .sh(&["--from=b"], "true")
        .stderr_has("do not show on the host's system");
    boxed
        .cli(&["cp", "b:/opt/b", &world.in_outside("b")])
        .succeeds();
    boxed.start(&[]);
    sees_it(&["--box=b"]);
    assert_eq!(boxed.changes(), ["added own"]);

    world.write("saved", "saved\n");
    eventually("the edit shows", || {
        boxed.inside("cat saved").stdout == "saved\n"
    });
    boxed.cli(&["cp", "saved", "b:/opt/in"]).succeeds();
    boxed.cli(&["cp", "b:own", "out"]).succeeds();
    boxed.inside("cat /opt/in; rm /opt/in").prints("saved\n");
    assert_eq!(world.read("out"), "own\n");
    boxed
        .command(&["--json", "--image=other"], "true")
        .run()
        .refusal("E_CONFLICT");
    boxed.cli(&["stop", "--all"]).succeeds();
    assert_eq!(world.fingerprint(&store(world)), before);
    boxed.cli(&["image", "remove", "box"]).succeeds();
    boxed
        .inside("true")
        .exits(125)
        .stderr_has("keeps its --image=box until `stockade discard b`");
    boxed.cli(&["discard", "b"]).succeeds();
    boxed.inside("true").succeeds();
}

for_each_user!(a_mount_follows_the_host_but_for_what_is_hidden);
fn a_mount_follows_the_host_but_for_what_is_hidden(world: &World) {
    let (boxed, source) = (Boxed::with_namespaces(world), &world.outside);
    boxed.start(&[
        &format!("--mount={source}:/data"),
        &format!("--hide={source}/*.key"),
    ]);
    boxed.inside("cat /data/late").fails();
    world.decoy(&world.in_outside("late"));
    boxed.inside("cat /data/late").stdout_has(SECRET);
    world.decoy(&world.in_outside("late.key"));
    boxed
        .inside("cat /data/late.key")
        .exits(125)
        .never_shows(SECRET);
}
