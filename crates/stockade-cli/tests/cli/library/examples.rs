//! The examples run, and do what they say.

use std::path::Path;

use crate::support::{Invocation, SECRET, World, installed, skip};

#[track_caller]
fn example(world: &World, name: &str) -> Option<impl Fn(&[&str]) -> Invocation> {
    let built = Path::new(env!("CARGO_BIN_EXE_stockade")).with_file_name("examples");
    let program = built.join(name).display().to_string();
    if !world.exists(&program) {
        skip("the examples are not built; scripts/test builds them");
        return None;
    }
    Some(move |args: &[&str]| world.program(&program).args(["."]).args(args))
}

for_each_user!(the_compile_checker_judges_a_file_and_leaks_no_other);
fn the_compile_checker_judges_a_file_and_leaks_no_other(world: &World) {
    let (Some(check), true) = (example(world, "compile_checker"), installed(&["cc"])) else {
        return;
    };
    world.write("good.c", "int main(void) { return 0; }\n");
    check(&["good.c"]).run().prints("compiles\n");

    let decoy = world.decoy(&world.in_outside("file"));
    world.write("nosy.c", format!("#include \"{decoy}\"\n"));
    let ran = check(&["nosy.c"]).run().exits(1);
    ran.stdout_has("does not compile").never_shows(SECRET);
    world.host("cc -c nosy.c || true").stderr_has(SECRET);
}

for_each_user!(the_test_checker_gives_a_verdict_and_leaves_the_submission_alone);
fn the_test_checker_gives_a_verdict_and_leaves_the_submission_alone(world: &World) {
    let Some(check) = example(world, "test_checker") else {
        return;
    };
    world.write("file", "");
    for (line, verdict, status) in [
        ("rm file", "passed\n", 0),
        ("false", "failed\n", 1),
        ("kill -9 $$", "crashed\n", 1),
    ] {
        let ran = check(&["sh", "-c", line]).run().exits(status);
        assert_eq!(ran.stderr_has("guarantees that").stdout, verdict);
    }
    assert!(world.exists("file"));
    check(&["no-such-program"]).run().exits(2);
}
