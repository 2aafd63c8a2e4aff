//! The example judge, on programs that misbehave in each way.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::support::{Ran, World, binary, installed};

const JUDGE: &str = include_str!("../../../../../examples/judge.py");
const N: u64 = 500_000;

const VERDICTS: [(&str, &str); 9] = [
    ("accepted", "AC"),
    ("crashing", "RE"),
    ("flooding", "OLE"),
    ("forking", "TLE"),
    ("hungry", "MLE"),
    ("recursive", "AC"),
    ("sleeping", "TLE"),
    ("slow", "TLE"),
    ("wrong", "WA"),
];

fn judge(world: &World, source: &str, tests: &str) -> Ran {
    let tools = world.mkdir(&world.in_outside("bin"));
    let _ = std::os::unix::fs::symlink(binary(), Path::new(&tools).join("stockade"));
    let judge = world.write("judge.py", JUDGE);
    let python = world.program("python3").path_first(&tools);
    python.args([&*judge, source, tests]).slow().run()
}

#[track_caller]
fn expect(ran: Ran, verdicts: &[(&str, &str)]) {
    let ran = ran.succeeds();
    let given = ran
        .stdout
        .lines()
        .flat_map(|it| it.rsplit_once('\t')?.0.split_once('\t'));
    assert_eq!(Vec::from_iter(given), verdicts, "{ran}");
}

/// It keeps two cores busy meanwhile.
fn judges_rightly(world: &World, name: &str, source: &str) {
    world.write(name, source);
    for (way, _) in VERDICTS {
        world.write(&format!("sums/{way}.in"), format!("{way} {N}\n"));
        world.write(
            &format!("sums/{way}.ans"),
            format!("{}\r\n", N * (N + 1) / 2),
        );
    }
    world.write("game/interactor.py", include_str!("programs/interactor.py"));
    world.write("game/crashed.in", "crashing 1");
    world.write("game/found.in", "guess 123456");
    world.write("game/lost.in", "guess -1");
    world.write("game/silent.in", "slow 1");
    // With several of these at once, a right answer could run out of wall time.
    let turn = std::fs::File::open(std::env::current_exe().unwrap()).unwrap();
    turn.lock().unwrap();
    let (is_over, began) = (AtomicBool::new(false), std::time::Instant::now());
    let spin = || {
        while !is_over.load(Relaxed) && began.elapsed().as_secs() < 60 {
            std::hint::spin_loop()
        }
    };
    let [sums, game] = std::thread::scope(|scope| {
        (0..2).for_each(|_| _ = scope.spawn(spin));
        let ran = ["sums", "game"].map(|tests| judge(world, name, tests));
        is_over.store(true, Relaxed);
        ran
    });
    expect(sums, &VERDICTS);
    expect(
        game,
        &[
            ("crashed", "RE"),
            ("found", "AC"),
            ("lost", "WA"),
            ("silent", "TLE"),
        ],
    );
}

for_each_user!(cpp);
fn cpp(world: &World) {
    if installed(&["python3", "g++"]) {
        judges_rightly(world, "a.cpp", include_str!("programs/main.cpp"));
        world.write("bad.cpp", "int main() {");
        judge(world, "bad.cpp", "sums").fails().stderr_has("CE\n");
        assert!(JUDGE.lines().count() < 80);
    }
}

for_each_user!(java);
fn java(world: &World) {
    if installed(&["python3", "javac"]) {
        judges_rightly(world, "a.java", include_str!("programs/Main.java"));
    }
}

for_each_user!(python);
fn python(world: &World) {
    if installed(&["python3"]) {
        judges_rightly(world, "a.py", include_str!("programs/main.py"));
    }
}
