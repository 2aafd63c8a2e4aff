//! `stockade wasm`.

use super::Guests;

guest_tests!(for_each_user: arguments_variables_and_streams_arrive);
guest_tests!(as_root:
    a_binary_module_runs,
    an_exit_code_is_passed_on,
    each_grant_is_a_preopened_directory,
    a_directory_can_be_listed,
    a_bad_pointer_is_an_error_for_the_module,
    the_runtimes_own_descriptors_are_out_of_reach,
    a_closed_pipe_ends_the_module,
    a_module_can_stand_in_for_python,
    a_named_draft_supplies_the_module,
);

fn arguments_variables_and_streams_arrive(guests: &Guests) {
    let echo = guests.wasm(&[], "(call $print_args)");
    let echo = echo.args(["a b", "--json", "é"]).run();
    echo.stdout_has("module.wat\0a b\0--json\0é\0");

    let env = guests.wasm(&["--env", "GIVEN=1"], "(call $print_environment)");
    let env = env.env("WITHHELD", "1").run();
    env.stdout_has("GIVEN=1\0").never_shows("WITHHELD");

    let bytes: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    let cat = guests.wasm(&[], "(call $copy (i32.const 0) (i32.const 1))");
    assert!(cat.feed(bytes.clone()).succeeds().stdout_bytes == bytes);
}

fn a_binary_module_runs(guests: &Guests) {
    let sections: [&[u8]; 5] = [
        b"\0asm\x01\0\0\0",
        b"\x01\x04\x01\x60\0\0",
        b"\x03\x02\x01\0",
        b"\x07\x0a\x01\x06_start\0\0",
        b"\x0a\x04\x01\x02\0\x0b",
    ];
    guests.write("empty.wasm", sections.concat());
    let result = guests.stockade(&["wasm", "--json", "empty.wasm"]).run();
    let result = result.succeeds().json();
    assert_eq!([&result["arm"], &result["backend"]], ["wasm", "wasi"]);
}

fn an_exit_code_is_passed_on(guests: &Guests) {
    for (code, status) in [(0, 0), (7, 7), (134, 134), (256, 1)] {
        let exit = guests.wasm(&["--json"], &format!("(call $exit (i32.const {code}))"));
        assert_eq!(exit.run().exits(status).json()["status"], "exited");
    }
}

fn each_grant_is_a_preopened_directory(guests: &Guests) {
    let list = "(local $fd i32) (local.set $fd (i32.const 3))
        (loop $next
          (if (call $prestat (local.get $fd) (i32.const 16)) (then return))
          (call $check (call $dir_name (local.get $fd) (i32.const 1025) (i32.const 4096)))
          (call $put (i32.const 1) (i32.const 1024) (i32.add (i32.load (i32.const 20)) (i32.const 1)))
          (local.set $fd (i32.add (local.get $fd) (i32.const 1)))
          (br $next))";
    let ran = guests.wasm(&["--read", &guests.outside], list).run();
    let mut names: Vec<_> = ran.stdout.split('\0').skip(1).collect();
    assert_eq!(names.remove(0), guests.workspace, "{ran}");
    names.sort();
    assert_eq!(names, [".", "/dev", "/tmp", &guests.outside]);
}

fn a_directory_can_be_listed(guests: &Guests) {
    guests.write("tree/first-entry", "");
    guests.write("tree/second-entry", "");
    let list = "(call $check (call $readdir (call $open (i32.const 2) (i64.const 0))
          (i32.const 32768) (i32.const 4096) (i64.const 0) (i32.const 8)))
        (call $put (i32.const 1) (i32.const 32768) (i32.load (i32.const 8)))";
    let ran = guests.wasm(&[], list).args(["tree"]).run().succeeds();
    let names = ".".len() + "..".len() + "first-entry".len() + "second-entry".len();
    assert_eq!(ran.stdout_bytes.len(), 4 * 24 + names);
    ran.stdout_has("first-entry").stdout_has("second-entry");
}

fn a_bad_pointer_is_an_error_for_the_module(guests: &Guests) {
    let put = |at| format!("(call $put (i32.const 1) (i32.const {at}) (i32.const 2))");
    guests.wasm(&[], &put(65534)).run().prints("\0\0");
    for beyond in [65535, -1] {
        guests.wasm(&[], &put(beyond)).run().exits(21);
    }
}

fn the_runtimes_own_descriptors_are_out_of_reach(guests: &Guests) {
    // The report goes to the runtime's descriptor 4. The module's is a directory.
    let forge = "(call $put (i32.const 4) (i32.const 0) (i32.const 8))";
    guests.wasm(&[], forge).run().exits(31);
    let accept = "(call $check (call $accept (i32.const 3) (i32.const 0) (i32.const 8)))";
    guests.wasm(&[], accept).run().exits(57);
}

fn a_closed_pipe_ends_the_module(guests: &Guests) {
    let yes = "(i32.store (i32.const 4) (i32.const 64))
        (loop (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))) (br 0))";
    let line = format!(
        "export STOCKADE_WASI={}; {{ \"$STOCKADE\" wasm {} || echo $? >&2; }} | head -c1",
        super::RUNTIME,
        guests.module(yes)
    );
    guests.host(&line).stderr_has("141");
}

fn a_module_can_stand_in_for_python(guests: &Guests) {
    let interpreter = guests.module("(call $print_args)");
    let ran = guests.python(&["--json", "--python-wasm", &interpreter], "print(1)");
    let result = ran.succeeds().json();
    assert_eq!(result["stdout"], "python\0-c\0print(1)\0");
    assert_eq!(result["arm"], "python");
}

fn a_named_draft_supplies_the_module(guests: &Guests) {
    let exits_with =
        |code| guests.read(&guests.module(&format!("(call $exit (i32.const {code}))")));
    guests.write("app.wat", exits_with(3));
    guests.write("newer.wat", exits_with(4));
    let build = guests.sh(&["--draft", "build"], "cp newer.wat app.wat");
    build.succeeds();
    let in_draft = guests.stockade(&["wasm", "--draft", "build", "app.wat"]);
    in_draft.run().exits(4);
    let missing = guests.stockade(&["wasm", "--draft", "build", "missing.wat"]);
    missing.run().exits(127);
    guests.stockade(&["wasm", "app.wat"]).run().exits(3);
}
