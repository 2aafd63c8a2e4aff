//! A workspace that goes in mid-run, damaged drafts, and shortages.

use serde_json::Value;

use super::{BACKENDS, notes};
use crate::support::{World, binary, eventually, installed};

/// The result of a run that edits the tree, with `upheaval` done on the host before it ends.
fn result_after(world: &World, options: &[&str], upheaval: &str) -> Value {
    world.host("echo old | tee edit gone; rm -f new");
    let ready = world.in_outside("ready");
    let line =
        format!("echo new > edit; cp edit new; rm gone; touch {ready}; cat; echo said; exit 3");
    let options = [options, &["--json", "--write", &world.outside]].concat();
    let run = world.shell(&options, &line).spawn();
    eventually("it starts", || world.exists(&ready));
    world.host(&format!("rm {ready}; cd ..; {upheaval}"));
    let result = run.finish().exits(3).json();
    assert_eq!(result["stdout"], "said\n");
    assert!(!notes(&result).contains("space"), "{result}");
    result
}

for_each_user!(a_moved_workspace_costs_neither_the_result_nor_the_changes);
fn a_moved_workspace_costs_neither_the_result_nor_the_changes(world: &World) {
    for backend in &BACKENDS {
        for keep in [&[][..], &["--draft", "work"]] {
            let result = result_after(world, &[backend, keep].concat(), "mv project moved");
            let (changes, said) = (&result["changes"], notes(&result));
            assert!(said.contains("was moved during the run"), "{result}");
            assert!(changes["added"] == 1 && changes["deleted"] == 1, "{result}");
            let draft = changes["draft"].as_str().unwrap();
            let diff = world.stockade(&["diff", draft, "--workspace", &world.workspace]);
            let refused = diff.in_dir(&world.home).run().exits(125);
            refused.stderr_has("back or make it again");

            std::fs::rename(world.in_home("moved"), &world.workspace).unwrap();
            world.apply(&[draft]).succeeds().never_shows("cut off");
            world.host("ls; cat edit").prints("edit\nnew\nnew\n");
        }
    }
}

for_each_user!(a_deleted_or_replaced_workspace_is_named_and_never_overwritten_unasked);
fn a_deleted_or_replaced_workspace_is_named_and_never_overwritten_unasked(world: &World) {
    for backend in &BACKENDS {
        let deleted = result_after(world, backend, "rm -r project");
        assert!(notes(&deleted).contains("was deleted"), "{deleted}");
        world.mkdir(&world.workspace);
        world.apply(&["--force"]).succeeds();
        assert_eq!(world.read("new"), "new\n");

        world.host("mkdir ../other; echo theirs > ../other/edit");
        let replaced = result_after(world, backend, "rm -r project; mv other project");
        assert!(notes(&replaced).contains("was replaced"), "{replaced}");
        world.apply(&["--json"]).refusal("E_CONFLICT");
        world.stockade(&["discard"]).run().succeeds();
    }
}

for_each_user!(a_damaged_draft_names_its_file_and_can_be_discarded);
fn a_damaged_draft_names_its_file_and_can_be_discarded(world: &World) {
    let damages = [
        ("rm draft.json", "draft.json"),
        (": > draft.json", "draft.json"),
        ("echo {} > draft.json", "draft.json"),
        ("cd tree-*; echo [ > ledger.json", "ledger.json"),
        ("rm -r tree-*/upper", "upper"),
    ];
    for (damage, file) in damages {
        world.draft(&["--draft", "work"], "touch f");
        world.host(&format!(
            "cd $XDG_STATE_HOME/stockade/drafts/*/work; {damage}"
        ));
        assert_eq!(world.drafts(), ["work"]);
        for blocked in [
            world.sh(&["--json", "--draft", "work"], "true"),
            world.diff(&["work", "--json"]),
            world.apply(&["work", "--json"]),
        ] {
            let error = blocked.refusal("E_SETUP");
            let says = |field: &str, text| error[field].as_str().unwrap().contains(text);
            assert!(says("subject", file), "{error}");
            assert!(says("recovery", "stockade discard work"), "{error}");
        }
        world.stockade(&["discard", "work"]).run().succeeds();
    }
    world.draft(&["--draft", "work"], "touch f");
}

for_each_user!(too_few_descriptors_are_never_taken_for_damage);
fn too_few_descriptors_are_never_taken_for_damage(world: &World) {
    if !installed(&["prlimit"]) {
        return;
    }
    world.host("mkdir d; echo same > d/same");
    world.draft(&["--draft", "work"], "touch d/same; echo new > d/f");
    let mut refusals = 0;
    for limit in 4.. {
        let limited = world.program("prlimit").args([format!("--nofile={limit}")]);
        let ran = limited.args([binary(), "diff", "work", "--stat"]).run();
        if ran.status.success() {
            ran.stdout_has("d/f").never_shows("same");
            break;
        }
        let refused = ran.exits(125).stderr_has("limit on open files");
        refused.never_shows("discard").never_shows("damaged");
        refusals += 1;
    }
    assert!(refusals > 1);
}

for_each_user!(changes_that_cannot_be_recorded_are_kept_with_the_result);
fn changes_that_cannot_be_recorded_are_kept_with_the_result(world: &World) {
    if !installed(&["prlimit"]) {
        return;
    }
    let line = "mkdir -p a/b/c; echo new > a/b/c/f; chmod 500 a; echo ready; cat; exit 3";
    for backend in &BACKENDS {
        let expected = world.directly(&line.replace("cat; exit 3", ""));
        let run = world.shell(backend, line).spawn();
        run.wait_for("ready");
        // Enough for what it polls, and no new descriptor.
        world.host(&format!("prlimit --pid {} --nofile=4:", run.id()));
        let ran = run.finish().exits(3);
        ran.stderr_has("could not be recorded")
            .stderr_has("limit on open files");
        world.apply(&[]).succeeds();
        world.snapshot().assert_is(&expected);
        world.host("chmod -R u+w a; rm -r a");
    }
}
