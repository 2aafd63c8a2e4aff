//! Each way in which a guest is stopped, beside a run that is not.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::Guests;
use crate::support::Ran;

guest_tests!(for_each_user: fuel_runs_out, memory_runs_out, every_guarantee_holds, a_batch_judges_guests);
guest_tests!(as_root:
    a_deadline_interrupts_sleep,
    a_trap_brings_its_message,
    memories_and_tables_share_one_ceiling,
    a_memory_error_is_out_of_memory,
    output_is_capped,
    a_signal_ends_the_guest,
);

#[track_caller]
fn ends(ran: Ran, status: &str, exit_status: i32) -> Value {
    let result = ran.exits(exit_status).json();
    assert_eq!(result["status"], status, "{result}");
    assert_eq!(result.get("exit_code"), None);
    result
}

fn fuel_runs_out(guests: &Guests) {
    let work = "print('begun')\nfor i in range(200_000): pass\nprint('done')";
    let ran = guests.python(&["--json", "--fuel", "20000000"], work);
    let result = ends(ran, "fuel_exhausted", 124);
    assert_eq!(result["stdout"], "begun\n");
    assert_eq!(result["usage"]["fuel"], 20_000_000);
    guests.python(&[], work).prints("begun\ndone\n");

    let spin = guests.wasm(&["--json", "--fuel", "1000"], "(loop (br 0))");
    ends(spin.run(), "fuel_exhausted", 124);
    guests.wasm(&["--fuel", "1000"], "").run().succeeds();
}

fn memory_runs_out(guests: &Guests) {
    let allocate = "try: print(len(bytearray(100 << 20)))\nexcept MemoryError: pass";
    for limit in ["64M", "1M"] {
        let ran = guests.python(&["--json", "--memory", limit], allocate);
        ends(ran, "out_of_memory", 137);
    }
    (guests.python(&["--memory", "200M"], allocate)).prints("104857600\n");

    let grow = "(drop (memory.grow (i32.const 100)))";
    let ran = guests.wasm(&["--json", "--memory", "6M"], grow).run();
    ends(ran, "out_of_memory", 137);
    guests.wasm(&["--memory", "7M"], grow).run().succeeds();
}

fn every_guarantee_holds(guests: &Guests) {
    let result = guests.python_result(&["--require", "all"], "pass");
    assert_eq!([&result["arm"], &result["backend"]], ["python", "wasi"]);
    let axes = result["guarantees"].as_object().unwrap();
    assert_eq!(axes.values().filter(|axis| axis["held"] == true).count(), 6);

    let in_place = guests.python_result(&["--write", "."], "pass");
    assert_eq!(in_place["guarantees"]["filesystem"]["held"], false);
}

fn a_deadline_interrupts_sleep(guests: &Guests) {
    let options = ["--json", "--timeout", "1s"];
    let ran = guests.python(&options, "import time; time.sleep(600)");
    ends(ran, "timed_out", 124);
    let sleep = |nanoseconds: u64| format!("(call $sleep (i64.const {nanoseconds}))");
    guests.wasm(&[], &sleep(600)).run().succeeds();
    let ran = guests.wasm(&options, &sleep(600_000_000_000)).run();
    ends(ran, "timed_out", 124);

    let nap = "import time; t = time.time(); time.sleep(0.1); print(time.time() - t >= 0.1)";
    guests.python(&["--timeout", "1m"], nap).prints("True\n");
}

fn a_trap_brings_its_message(guests: &Guests) {
    for (body, message) in [
        ("unreachable", "`unreachable` instruction executed, in main"),
        ("(drop (i32.load (i32.const -4)))", "out of bounds"),
        ("(call $main)", "call stack exhausted"),
    ] {
        let result = ends(guests.wasm(&["--json"], body).run(), "trap", 134);
        assert!(result["message"].as_str().unwrap().contains(message));
        guests.wasm(&[], body).run().stderr_has(message);
    }
    let ran = guests.python(&["--json"], "import os; os.abort()");
    ends(ran, "trap", 134);
}

fn memories_and_tables_share_one_ceiling(guests: &Guests) {
    for (name, parts) in [
        ("memories.wat", "(memory 64) (memory 64)"),
        ("table.wat", "(memory 64) (table 500000 funcref)"),
    ] {
        guests.write(name, format!("(module {parts} (func (export \"_start\")))"));
        let run = |limit| guests.stockade(&["wasm", "--json", "--memory", limit, name]);
        ends(run("6M").run(), "out_of_memory", 137);
        run("9M").run().succeeds();
    }
}

fn a_memory_error_is_out_of_memory(guests: &Guests) {
    let ran = guests.python(&["--json", "--memory", "64M"], "[0] * (1 << 30)");
    ends(ran, "out_of_memory", 137);
}

fn output_is_capped(guests: &Guests) {
    let result = guests.python_result(&["--max-output", "1K"], "print('x' * 9_999)");
    assert_eq!(result["truncated"]["stdout"], 10_000 - 1024);
}

fn a_signal_ends_the_guest(guests: &Guests) {
    let python = guests.stockade(&["python", "-c", "print('up'); input()"]);
    let running = python.spawn();
    running.wait_for("up");
    running.signal(Signal::TERM);
    assert!(!running.wait().status.success());
}

fn a_batch_judges_guests(guests: &Guests) {
    guests
        .sh(&["--draft", "build"], "echo built > a")
        .succeeds();
    let python = |code| json!({"python": {"code": code}});
    let lines = [
        json!({"arm": python("bytearray(200 << 20)")}),
        json!({"arm": python("while True: pass"), "cpu_time_ms": 300}),
        json!({"arm": python("while True: print(1)"), "output_limit": 99}),
        json!({"arm": python("open('b', 'w').write(open('a').read() + input())"),
            "from": "build", "stdin_base64": "IQ==", "fetch": ["b"]}),
        json!({"arm": python("print(input() * 2)"), "interactor": {"arm": python("print(1); exit(int(input()))")}}),
    ];
    let text = lines.map(|mut line| {
        line["id"] = json!(1);
        format!("{line}\n")
    });
    let batch = guests.stockade(&["batch", "--memory", "100M", "--stack", "1M"]);
    let answers = crate::batch::answers(&batch.slow().feed(text.concat()).succeeds());
    let statuses = [
        "out_of_memory",
        "cpu_time_exceeded",
        "output_exceeded",
        "exited",
        "exited",
    ];
    assert_eq!(
        Vec::from_iter(answers.iter().map(|it| &it["status"])),
        statuses,
        "{answers:#?}"
    );
    assert_eq!(answers[3]["files"]["b"]["text"], "built\n!");
    assert_eq!(answers[4]["interactor"]["exit_code"], 11);
}
