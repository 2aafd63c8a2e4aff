//! Small things that scripts take for granted.

use crate::support::{World, binary};

#[track_caller]
fn as_on_the_host(world: &World, line: &str) {
    let host = world.host(line).stdout;
    world.stockade(&["sh", line]).run().prints(&host);
}

on_both_backends!(everyday_commands_answer_as_on_the_host);
fn everyday_commands_answer_as_on_the_host(world: &World) {
    world.write("file", "text");
    if world.has_namespaces() {
        as_on_the_host(world, "echo ~; pwd");
    }
    for line in [
        "id -u; id -g; umask",
        "stat -c '%u %g %a %s %Y' file; stat -c '%u %g %a' .",
        "f=$(mktemp); echo x > $f; cat $f; rm $f",
        "d=$(mktemp -d); cp /bin/true $d; $d/true; rm -r $d",
        "head -c 9 /dev/urandom | wc -c; head -c 9 /dev/zero | wc -c; echo x > /dev/null",
        "echo x 2> /dev/null > /dev/full || echo full",
        "bash -c 'cat <(echo substituted)'",
        "uname -srm; getconf PAGESIZE; date -d @0; cat /etc/os-release",
        "echo é | wc -m; echo a b | awk '{ print $2 }'",
        "ps -o args= -p $$ | wc -l",
        "ulimit -n; ulimit -s; ulimit -v",
    ] {
        as_on_the_host(world, line);
    }
}

on_both_backends!(the_workspace_keeps_its_times);
fn the_workspace_keeps_its_times(world: &World) {
    world.host("mkdir dir; touch -d 2001-01-01 file dir .");
    as_on_the_host(world, "stat -c %y file dir .");
}

as_root!(whoami_names_the_caller);
fn whoami_names_the_caller(world: &World) {
    as_on_the_host(world, "whoami");
    // The suite's own unprivileged user has no name to give.
    let copy = world.in_outside("stockade");
    std::fs::copy(binary(), &copy).unwrap();
    let ran = world.host(&format!(
        "chown -R nobody: {}
        setpriv --reuid nobody --regid $(id -g nobody) --clear-groups {copy} sh whoami",
        world.root
    ));
    ran.prints("nobody\n");
}

on_both_backends!(the_callers_umask_applies_to_the_command_alone);
fn the_callers_umask_applies_to_the_command_alone(world: &World) {
    let line = "umask 077; $STOCKADE sh 'touch a ~/b /tmp/c; stat -c %a a; git config user.name'";
    world.host(line).prints("600\nScratch User\n");
}

on_both_backends!(temporary_directories_are_private_to_a_run);
fn temporary_directories_are_private_to_a_run(world: &World) {
    let name = world.root.rsplit('/').next().unwrap();
    let shared = if world.has_namespaces() {
        "/tmp /var/tmp /dev/shm"
    } else {
        ""
    };
    let line = format!(
        "for dir in {shared} $TMPDIR ~; do
            f=$(mktemp -p $dir) && ! ls $dir/{name}.left 2> /dev/null || exit; done
        for dir in {shared} $TMPDIR ~; do touch $dir/{name}.left; done"
    );
    for _ in 0..2 {
        world.sh(&[], &line).prints("");
    }
    for dir in ["/tmp", "/dev/shm", &world.home] {
        assert!(!world.exists(&format!("{dir}/{name}.left")));
    }
}

on_both_backends!(a_command_starts_with_no_signal_blocked_or_ignored);
fn a_command_starts_with_no_signal_blocked_or_ignored(world: &World) {
    let ran = world.run(
        &[],
        &["grep", "-cE", "^Sig(Blk|Ign):.0+$", "/proc/self/status"],
    );
    ran.prints("2\n");
}

on_both_backends!(orphans_are_reaped);
fn orphans_are_reaped(world: &World) {
    let line = "orphan=$(sh -c 'true & echo $!')
        while [ -e /proc/$orphan ]; do sleep 0.01; done; echo reaped";
    world.sh(&[], line).prints("reaped\n");
}

on_both_backends!(arguments_arrive_byte_for_byte);
fn arguments_arrive_byte_for_byte(world: &World) {
    let line = r#"$STOCKADE run printf '[%s]' '' 'a b' '$x' '*' --json -- "$(printf '\351\n.')""#;
    let ran = world.host(line);
    assert_eq!(ran.stdout_bytes, b"[][a b][$x][*][--json][--][\xe9\n.]");

    let many = vec!["argument"; 50_000];
    let count = world.stockade(&["run", "sh", "-c", "echo $#", "sh"]);
    count.args(many).run().prints("50000\n");
}

on_both_backends!(a_run_needs_little_of_the_callers_environment);
fn a_run_needs_little_of_the_callers_environment(world: &World) {
    for name in ["PATH", "LANG", "XDG_STATE_HOME"] {
        let run = world.stockade(&["run", "echo", "ran"]).env_remove(name);
        run.run().prints("ran\n");
    }
    let state = world.host("stat -c %a ~/.local/state/stockade");
    state.prints("700\n");
}
