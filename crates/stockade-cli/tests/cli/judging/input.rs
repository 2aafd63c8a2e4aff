//! Input as a file, and a line's files on the host.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::batch::{one, printed, refused};
use crate::support::{SECRET, World, installed};

/// Prints the size and the last byte, and then tries to change the file.
const PROBE: &str = "import fcntl, mmap, os
size = os.fstat(0).st_size
print(size, mmap.mmap(0, 0, prot=mmap.PROT_READ)[-1], len(open('/dev/stdin', 'rb').read()) == size)
assert fcntl.fcntl(0, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
assert 'original' not in os.readlink('/proc/self/fd/0')
for harm in (lambda: os.fchmod(0, 0o777), lambda: os.write(os.open('/dev/stdin', os.O_WRONLY), b'!')):
    try: harm()
    except OSError: pass";

on_both_backends!(input_of_any_size_is_a_file_that_leads_nowhere);
fn input_of_any_size_is_a_file_that_leads_nowhere(world: &World) {
    if !installed(&["python3"]) {
        return;
    }
    world.write("probe.py", PROBE);
    let backend: &[&str] = if world.has_namespaces() {
        &[]
    } else {
        &["--backend=linux_landlock"]
    };
    let ask = |more| one(world, backend, "python3 probe.py", more);
    printed(&ask(json!({"stdin": "ab"})), "2 98 True\n");
    printed(&ask(json!({"stdin_base64": "AP8="})), "2 255 True\n");
    for size in [5, 33 << 20] {
        let original = world.write(&world.in_outside("original"), vec![7; size]);
        let (before, said) = (world.fingerprint(&original), format!("{size} 7 True\n"));
        printed(&ask(json!({"stdin_file": original})), &said);
        world
            .host(&format!("$STOCKADE run python3 probe.py < {original}"))
            .prints(&said);
        assert_eq!(world.fingerprint(&original), before);
    }
    let empty = json!({"stdin_file": world.write("empty", "")});
    printed(&one(world, backend, "test -f /dev/stdin && cat", empty), "");
}

for_each_user!(output_goes_whole_to_a_file_of_the_hosts);
fn output_goes_whole_to_a_file_of_the_hosts(world: &World) {
    let out = world.write(&world.in_outside("out"), "old and long");
    let line = format!("head -c 3M /dev/zero; ! cat {out} 2> /dev/null");
    let answer = one(world, &[], &line, json!({"stdout_file": out}));
    assert!(
        answer["exit_code"] == 0 && answer["stdout"].is_null(),
        "{answer:#}"
    );
    assert_eq!(world.read(&out).len(), 3 << 20);
    let answer = one(
        world,
        &[],
        "seq 9",
        json!({"stdout_file": out, "output_limit": 4}),
    );
    assert_eq!(
        (&answer["status"], &*world.read(&out)),
        (&json!("output_exceeded"), "1\n2\n")
    );
}

for_each_user!(a_submissions_link_leads_to_no_file_of_the_hosts);
fn a_submissions_link_leads_to_no_file_of_the_hosts(world: &World) {
    let decoy = world.decoy(&world.in_outside("decoy"));
    let written = world.mkdir(&world.in_home("written"));
    let links = [
        world.path("link"),
        format!("{written}/link"),
        world.in_home("mine"),
    ];
    links.iter().for_each(|link| symlink(&decoy, link).unwrap());
    let ask = |more| one(world, &["--write", &written], "cat", more);
    for (link, field) in links[..2]
        .iter()
        .flat_map(|it| [(it, "stdin_file"), (it, "stdout_file")])
    {
        refused(&ask(json!({field: link})), "E_SANDBOX_DENIED", "is a link");
    }
    printed(&ask(json!({"stdin_file": links[2]})), SECRET);
}

for_each_user!(a_bad_line_empties_no_file);
fn a_bad_line_empties_no_file(world: &World) {
    let kept = world.write("kept", "text");
    world.host("mkfifo pipe");
    for (mut more, cause) in [
        (json!({"stdin": "a", "stdin_file": "kept"}), "both"),
        (json!({"stdin_file": "./kept"}), "is the `stdin_file`"),
        (json!({"stdin_file": "missing"}), "No such file"),
        (json!({"stdin_file": "pipe"}), "regular"),
        (json!({"stdin_base64": "?"}), "Base64"),
        (json!({"stdin_base64": "", "tty": true}), "both"),
        (json!({"fetch": ["../a"]}), "inside the workspace"),
    ] {
        more["stdout_file"] = json!(kept);
        refused(&one(world, &[], "true", more), "E_INVALID_ARGS", cause);
    }
    assert_eq!(world.read(&kept), "text");
    refused(
        &one(world, &[], "true", json!({"stdout_file": "pipe"})),
        "E_INVALID_ARGS",
        "regular",
    );
}
