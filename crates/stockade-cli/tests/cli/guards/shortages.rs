//! A shortage is a refusal. It never chooses a weaker backend, drops a ceiling or lifts a guard.

use crate::support::{World, binary, result};

for_each_user!(too_few_descriptors_never_weaken_a_run);
fn too_few_descriptors_never_weaken_a_run(world: &World) {
    world.git_init();
    let line = "! touch .git/hooks/decoy";
    let usual = world.result(&["--write", "."], line);
    let (mut refused, mut ran) = (0, 0);
    for limit in (8..32).chain((32..200).step_by(6)) {
        let limited = world
            .program("prlimit")
            .args([&format!("--nofile={limit}")]);
        let run = [binary(), "sh", "--json", "--write", ".", line];
        let limited = limited.args(run).run();
        let answer = limited.json();
        if answer.get("error").is_some() {
            assert_eq!(answer["error"]["code"], "E_SETUP", "{limit}: {answer:#}");
            refused += 1;
            continue;
        }
        assert_eq!(answer["backend"], usual["backend"], "{limit}");
        for axis in result::AXES.into_iter().filter(|axis| *axis != "resources") {
            assert_eq!(result::holds(&answer, axis), result::holds(&usual, axis));
        }
        if crate::support::cgroups::parent().is_none() {
            assert_eq!(answer["guarantees"], usual["guarantees"], "{limit}");
        }
        limited.succeeds();
        ran += 1;
    }
    assert!(refused > 0 && ran > 0 && !world.exists(".git/hooks/decoy"));
}

for_each_user!(namespaces_that_are_all_in_use_choose_no_other_backend);
fn namespaces_that_are_all_in_use_choose_no_other_backend(world: &World) {
    // The limit is that of a user namespace of the test's own.
    let run = |limit: &str| {
        let line = r#"echo $0 > /proc/sys/user/max_net_namespaces
            exec unshare --net setpriv --inh-caps -all --ambient-caps -all "$@""#;
        let unshare = world.program("unshare");
        let unshare = unshare.args(["--map-user=7", "--map-group=7", "--keep-caps", "sh", "-c"]);
        (unshare.args([line, limit, binary(), "run", "--json", "true"])).run()
    };
    run("1").refusal("E_SETUP");
    assert_eq!(run("9").json()["backend"], "linux_namespaces");
}
