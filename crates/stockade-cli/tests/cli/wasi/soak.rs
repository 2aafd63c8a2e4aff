//! Input, output and status of prewarmed calls of every arm, while each core has other work.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use stockade::{Command, Sandbox, Status};

use super::Guests;
use super::library::{Caller, in_world};

guest_tests!(for_each_user: every_call_gets_its_own_input_output_and_status);

/// Copies its input to its output, and exits with the input's length modulo 100.
const ECHO_MODULE: &str = r#"(module
  (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory (export "memory") 1)
  (func (export "_start") (local $total i32) (local $count i32)
    (loop $more
      (i32.store (i32.const 0) (i32.const 64)) (i32.store (i32.const 4) (i32.const 4096))
      (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8)))
      (local.set $count (i32.load (i32.const 8)))
      (local.set $total (i32.add (local.get $total) (local.get $count)))
      (i32.store (i32.const 4) (local.get $count))
      (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))
      (br_if $more (local.get $count)))
    (call $exit (i32.rem_u (local.get $total) (i32.const 100)))))"#;

const ECHO_PYTHON: &str =
    "import sys; text = sys.stdin.read(); sys.stdout.write(text); sys.exit(len(text) % 100)";
const ECHO_SHELL: &str = "exec 3>&1; exit $(($(tee /dev/fd/3 | wc -c) % 100))";

/// `STOCKADE_TEST_CALLS` asks for more calls of each arm.
fn every_call_gets_its_own_input_output_and_status(guests: &Guests) {
    let asked = std::env::var("STOCKADE_TEST_CALLS");
    if !guests.exists("calls") {
        guests.write("calls", asked.as_deref().unwrap_or("60"));
        guests.write("echo.wat", ECHO_MODULE);
    }
    in_world(guests, |caller| {
        let calls = std::fs::read_to_string("calls").unwrap().parse().unwrap();
        let is_over = AtomicBool::new(false);
        let soaked = thread::scope(|scope| {
            for _ in 0..thread::available_parallelism().map_or(2, usize::from) {
                scope.spawn(|| {
                    while !is_over.load(Ordering::Relaxed) {
                        std::hint::spin_loop()
                    }
                });
            }
            let soaked = scope.spawn(|| soak(caller, calls)).join();
            is_over.store(true, Ordering::Relaxed);
            soaked
        });
        soaked.unwrap();
    });
}

fn soak(caller: &Caller, calls: usize) {
    for command in [
        Command::new("sh").args(["-c", ECHO_SHELL]),
        Command::shell(ECHO_SHELL),
        Command::python(ECHO_PYTHON),
        Command::wasm("echo.wat"),
    ] {
        let grant = caller.grant.clone().execute(command.get_program());
        for call in 0..calls {
            // Nothing, a line, and more than a pipe holds.
            let input = format!("call {call}\n").repeat([1, 0, 1, 20_000, 1][call % 5]);
            // A call may find its sandbox ready, half made or not begun.
            thread::sleep(Duration::from_millis([0, 2, 5, 20][call % 4]));
            let outcome = caller.sandbox.run(&command.clone().stdin(&input), &grant);
            let outcome = outcome.unwrap();
            let exit_code = (input.len() % 100) as i32;
            let seen = (outcome.stdout_text() == input, outcome.stderr_text());
            let which = format!("{:?} {call}", outcome.arm);
            assert_eq!(seen, (true, String::new()), "{which}");
            assert_eq!(outcome.status, Status::Exited { exit_code }, "{which}");
        }
    }
}
