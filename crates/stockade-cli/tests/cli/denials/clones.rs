//! A clone by hard links fails in an overlay, and each way that its denial gives works.

use serde_json::json;

use super::follow::{BACKENDS, follow_with};
use crate::support::{World, result, skip};

for_each_user!(a_local_clone_is_told_what_works);
fn a_local_clone_is_told_what_works(world: &World) {
    let tree = &world.mkdir("../it's 100%41 é=");
    world.write(&format!("{tree}/lib/file"), "text\n");
    let commit = "git init -q; git add file; git commit -qm first";
    world.host(&format!(
        "cd ../it*; git init -q; (cd lib; {commit}); cp lib/file .; {commit}"
    ));
    let start = |options: &[&str], line: &str| {
        let own = ["--workspace", tree, "--discard"];
        world.shell(
            &[&BACKENDS[0], &own[..], options].concat(),
            &format!("cd ~/it*; {line}"),
        )
    };
    let clone = "git clone -q . cl && cat cl/file";
    let refused = start(&["--json"], clone).run().json();
    if refused["stdout"] == "text\n" {
        return skip("this git or this overlay clones by hard links");
    }
    let recovery = result::denial(&refused, "unsupported")["recovery"].to_string();
    assert!(recovery.contains("--no-hardlinks") && recovery.contains("file://"));

    let add = "git -c protocol.file.allow=always submodule -q add \"$PWD/lib\" sub && cat sub/file";
    for line in [clone, add] {
        follow_with(|more| start(more, line)).printed("text\n");
    }
    let advised = "git clone -q --no-hardlinks . cl && cat cl/file";
    start(&[], advised).run().prints("text\n");

    let own = ["--json", "--env", "GIT_CONFIG_PARAMETERS='a.b'='c'"];
    let refused = start(&own, clone).run().json();
    assert_eq!(refused["denials"][0]["recovery_args"], json!([]));
}
