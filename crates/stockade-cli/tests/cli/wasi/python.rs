//! `stockade python` behaves like `python3`.

use super::Guests;
use crate::support::{SECRET, checkout};

guest_tests!(for_each_user: code_comes_in_every_way);
guest_tests!(as_root:
    exits_as_python3_does,
    a_traceback_has_only_the_scripts_frames,
    imports_come_from_beside_the_script,
    a_script_outside_the_workspace_runs,
    a_script_is_read_in_any_encoding,
    streams_and_variables_arrive,
    the_end_of_a_program_loses_nothing,
    nothing_passes_between_runs,
    what_is_absent_points_to_the_program_arm,
    the_standard_library_works,
);

fn code_comes_in_every_way(guests: &Guests) {
    let code = "import sys; print(__name__, sys.argv)";
    guests.write("sub/tool.py", code);
    let python = |args: &[&str]| guests.stockade(&["python"]).args(args).in_dir("sub");
    let from_text = python(&["-c", code, "a", "--json", "-c"]).run();
    from_text.prints("__main__ ['-c', 'a', '--json', '-c']\n");
    (python(&["tool.py", "--help"]).run()).prints("__main__ ['tool.py', '--help']\n");
    (python(&["-", "é"]).feed(code)).prints("__main__ ['-', 'é']\n");
    python(&[]).feed(code).prints("__main__ ['']\n");
    (python(&["-m", "tool", "-v"]).run()).stdout_has("/sub/tool.py', '-v']\n");
    (python(&["missing.py"]).run().exits(2)).stderr_has("can't open file");
}

fn exits_as_python3_does(guests: &Guests) {
    for (code, status) in [
        ("exit()", 0),
        ("import sys; sys.exit(3)", 3),
        ("import sys; sys.exit(-1)", 255),
        ("import os; os._exit(7)", 7),
        ("raise ValueError", 1),
        ("1 +", 1),
        ("def f(): f()\nf()", 1),
    ] {
        guests.python(&[], code).exits(status);
    }
    let message = guests.python(&[], "raise SystemExit('why')").exits(1);
    assert_eq!(message.stderr, "why\n");
}

fn a_traceback_has_only_the_scripts_frames(guests: &Guests) {
    let script = guests.write("fail.py", "def f():\n    raise KeyError(1)\nf()\n");
    let expected = format!(
        "Traceback (most recent call last):\n  File \"{script}\", line 3, in <module>\n    f()\n    \
         ~^^\n  File \"{script}\", line 2, in f\n    raise KeyError(1)\nKeyError: 1\n"
    );
    assert_eq!(
        guests.stockade(&["python", "fail.py"]).run().stderr,
        expected
    );
    let syntax = guests.python(&[], "x = (").never_shows("Traceback");
    syntax.stderr_has("SyntaxError");
    let beneath = "import sys; print(sys._getframe().f_back)";
    guests.python(&[], beneath).prints("None\n");
}

fn imports_come_from_beside_the_script(guests: &Guests) {
    guests.write("app/main.py", "import csv, pkg.part, extra");
    guests.write("app/csv.py", "print('own csv')");
    guests.write("app/pkg/part.py", "print(open('data.txt').read())");
    guests.write("lib/extra.py", "print('extra')");
    guests.write("data.txt", "relative");
    let args = ["python", "--json", "--env", "PYTHONPATH=lib", "app/main.py"];
    let result = guests.stockade(&args).run().succeeds().json();
    assert_eq!(result["stdout"], "own csv\nrelative\nextra\n");
    assert_eq!(result["changes"]["added"], 0);
}

fn a_script_outside_the_workspace_runs(guests: &Guests) {
    let list = "import os; print(os.listdir(os.path.dirname(__file__)))";
    let script = guests.write(&format!("{}/tool.py", guests.outside), list);
    let decoy = guests.decoy(&format!("{}/decoy", guests.outside));
    for name in [&script, "../../outside/tool.py"] {
        (guests.stockade(&["python", name]).run()).prints("['tool.py']\n");
    }
    // A link that the workspace holds must not widen the grant.
    guests.host(&format!("ln -s {decoy} run.py"));
    (guests.stockade(&["python", "run.py"]).run().exits(2)).never_shows(SECRET);
}

fn a_script_is_read_in_any_encoding(guests: &Guests) {
    for source in [
        "\u{feff}#!/usr/bin/env python3\r\nprint('é')\r\n".as_bytes(),
        b"# coding: latin-1\nprint('\xe9')",
    ] {
        guests.write("my script.py", source);
        (guests.stockade(&["python", "my script.py"]).run()).prints("é\n");
    }
}

fn streams_and_variables_arrive(guests: &Guests) {
    let bytes: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    let cat = "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read())";
    let ran = guests.stockade(&["python", "-c", cat]).feed(bytes.clone());
    assert!(ran.succeeds().stdout_bytes == bytes);

    let mut dialogue = (guests.stockade(&["python", "-c", "print(input('name? '))"])).spawn();
    dialogue.wait_for("name? ");
    dialogue.send("me\n");
    dialogue.finish().prints("name? me\n");

    let list = "import os; print(*sorted(os.environ))";
    let result = guests.python_result(&["--env", "GIVEN=1"], list);
    let names: Vec<String> = serde_json::from_value(result["env"].clone()).unwrap();
    assert!(names.contains(&"GIVEN".into()));
    assert_eq!(result["stdout"], names.join(" ") + "\n");
}

fn the_end_of_a_program_loses_nothing(guests: &Guests) {
    let code = "
import atexit, json
class Noisy:
    def __del__(self): print('finalised', end='')
kept = Noisy()
atexit.register(print, 'at exit')
json.unclosed = open('first', 'w'); json.unclosed.write('1')
unclosed = open('second', 'w'); unclosed.write('2')";
    (guests.python(&["--write", "."], code)).prints("at exit\nfinalised");
    assert_eq!([guests.read("first"), guests.read("second")], ["1", "2"]);
}

fn nothing_passes_between_runs(guests: &Guests) {
    let code = "
import json, os, random, tempfile, uuid
assert not hasattr(json, 'mark') and not os.listdir('/tmp') and not os.listdir()
json.mark = open('/tmp/mark', 'w'), open('mark', 'w')
print(random.random(), uuid.uuid4(), tempfile.mkdtemp(), sep='\\n')";
    let [first, second] = [(); 2].map(|()| guests.python(&[], code).succeeds().stdout);
    let pairs = first.lines().zip(second.lines());
    assert_eq!(pairs.filter(|(first, second)| first != second).count(), 3);
}

fn what_is_absent_points_to_the_program_arm(guests: &Guests) {
    for code in [
        "import ssl",
        "import numpy",
        "import os; os.fork()",
        "import subprocess; subprocess.run(['true'])",
        "import threading; threading.Thread().start()",
    ] {
        (guests.python(&[], code).exits(1)).stderr_has("stockade run -- python3");
    }
    let own_fault = guests.python_result(&[], "1 / 0");
    assert_eq!(own_fault["denials"], serde_json::json!([]));
}

fn the_standard_library_works(guests: &Guests) {
    let suite = checkout().join("crates/stockade-cli/tests/cli/wasi/test_standard_library.py");
    guests.write("test_suite.py", std::fs::read(suite).unwrap());
    let unittest = guests.stockade(&["python", "-m", "unittest"]).slow();
    unittest.run().succeeds().stderr_has("\nOK\n");
}
