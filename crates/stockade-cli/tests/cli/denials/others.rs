//! The recoveries for removals, sockets, ceilings and tools, each followed once.

use std::os::unix::net::UnixListener;

use super::follow::{BACKENDS, follow, follow_with};
use crate::support::{SECRET, World, cgroups, result};

for_each_user!(a_removal_or_a_replacement_needs_the_directory);
fn a_removal_or_a_replacement_needs_the_directory(world: &World) {
    let (outside, file) = (&world.outside, &world.in_outside("sub/file"));
    let sub = &world.in_outside("sub");
    for backend in BACKENDS {
        for (options, line, granted) in [
            (&[][..], format!("rm {file}"), sub),
            (&[], format!("sed -i s/a/b/ {file}"), sub),
            (&["--read", outside], format!("rm {file}"), sub),
            (&["--read", outside], format!("rm -r {sub}"), outside),
            (&["--write", file], format!("rm {file}"), sub),
        ] {
            world.write(file, "a");
            follow(world, &[&backend, options].concat(), &line).advised(&["--write", granted]);
        }
    }
}

for_each_user!(a_socket_is_named);
fn a_socket_is_named(world: &World) {
    let socket = &world.in_outside("server.sock");
    let _server = UnixListener::bind(socket).unwrap();
    let line = format!("node -e \"net.connect('{socket}', () => process.exit())\"");
    follow(world, &BACKENDS[0], &line).advised(&["--socket", socket]);
    for backend in BACKENDS {
        let options = [backend, ["--read", &world.outside]].concat();
        follow(world, &options, &line).advised(&["--socket", socket]);
    }
}

for_each_user!(a_ceiling_is_doubled);
fn a_ceiling_is_doubled(world: &World) {
    if !cgroups::enforced_or_refused(world, &["--memory", "64M"]) {
        return;
    }
    let forks = "import os\nr, w = os.pipe()\nfor _ in range(12):\n if not os.fork(): os.close(w); os.read(r, 1); os._exit(0)";
    let said = world.python3(&["--memory", "64M"], "b'x' * (80 << 20)");
    said.stderr_has("denied: memory (64 MiB); allow it with --memory 128M");
    for backend in BACKENDS {
        for (ceiling, code) in [
            (["--memory", "64M"], "b'x' * (80 << 20)"),
            (["--pids", "10"], forks),
        ] {
            let run = || world.stockade(&["run"]).args(backend).args(ceiling);
            follow_with(|more| run().args(more).args(["python3", "-c", code]));
        }
    }
}

for_each_user!(a_hermetic_run_is_told_of_its_tool);
fn a_hermetic_run_is_told_of_its_tool(world: &World) {
    let run = |more: &[&str]| world.shell(&[&["--hermetic"], more].concat(), "seq 2");
    follow_with(run)
        .advised(&["--tool", "seq"])
        .printed("1\n2\n");
}

for_each_user!(advice_without_a_flag_works_too);
fn advice_without_a_flag_works_too(world: &World) {
    world.decoy("secret");
    for backend in BACKENDS {
        for (options, line, kind, advice) in [
            (
                &["--hide", "secret"][..],
                "cat secret",
                "hidden",
                "drop the --hide",
            ),
            (
                &["--read-only"],
                "touch new; test -f new && cat secret",
                "write",
                "drop --read-only",
            ),
        ] {
            let result = world.result(&[&backend, options].concat(), line);
            let recovery = result::denial(&result, kind)["recovery"].to_string();
            assert!(recovery.contains(advice), "{result}");
            world.sh(&backend, line).prints(SECRET);
        }
    }
}
