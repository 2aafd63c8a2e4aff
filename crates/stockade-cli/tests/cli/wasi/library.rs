//! Guests through one long-lived `Confined`, whose third and later runs start ahead of their call.

use std::time::Duration;

use stockade::{
    Cancellation, Command, Confined, GrantSet, Keep, Outcome, Sandbox, Status, workspace_grant,
};

use super::{Guests, RUNTIME};
use crate::support::{SECRET, eventually};

guest_tests!(for_each_user:
    a_waiting_runtime_takes_the_next_call,
    a_waiting_runtime_sees_the_tree_of_its_call,
);
guest_tests!(as_root:
    a_waiting_runtime_is_fresh_and_obeys_its_call,
    a_waiting_runtime_hides_what_appeared_meanwhile,
    an_edit_before_the_call_is_no_conflict,
    threads_share_one_sandbox,
    what_a_guest_cannot_have_is_refused,
);

const IN_WORLD: &str = "STOCKADE_TEST_WORLD";

/// The library reads its directories from the environment, so `body` runs in a process that has the
/// world's. There it works on the current directory.
pub(super) fn in_world(guests: &Guests, body: fn(&Caller)) {
    if std::env::var_os(IN_WORLD).is_some() {
        let sandbox = Confined::detect().wasi_runtime(RUNTIME);
        let grant = workspace_grant(std::env::current_dir().unwrap(), "python");
        return body(&Caller { sandbox, grant });
    }
    let this_test = guests.program(std::env::current_exe().unwrap().to_str().unwrap());
    let this_test = this_test.args(["--exact", std::thread::current().name().unwrap()]);
    let this_test = match std::env::var_os("STOCKADE_TEST_CALLS") {
        Some(_) => this_test.slow(),
        None => this_test,
    };
    let ran = (this_test
        .env(IN_WORLD, "1")
        .env("STOCKADE_TEST_RESTARTED", "1"))
    .slow()
    .run();
    ran.succeeds().stdout_has(" 1 passed");
}

pub(super) struct Caller {
    pub sandbox: Confined,
    pub grant: GrantSet,
}

impl Caller {
    fn with(&self, change: impl FnOnce(GrantSet) -> GrantSet) -> Caller {
        let (sandbox, grant) = (self.sandbox.clone(), change(self.grant.clone()));
        Caller { sandbox, grant }
    }

    fn run(&self, command: Command) -> Outcome {
        self.sandbox.run(&command, &self.grant).unwrap()
    }

    #[track_caller]
    fn output(&self, code: &str) -> String {
        let outcome = self.run(Command::python(code));
        assert!(outcome.success(), "{}", outcome.stderr_text());
        outcome.stdout_text()
    }

    /// Returns once a runtime is waiting for the next call.
    fn warm_up(&self) {
        (0..2).for_each(|_| drop(self.output("pass")));
        eventually("a runtime waits", a_runtime_is_alive);
    }
}

/// Its arguments name this world's cache.
fn a_runtime_is_alive() -> bool {
    let cache = std::env::var("XDG_CACHE_HOME").unwrap();
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let mut lines = processes.filter_map(|at| std::fs::read(at.path().join("cmdline")).ok());
    lines.any(|line| String::from_utf8_lossy(&line).contains(&format!("python\0{cache}")))
}

fn host(line: &str) {
    let mut shell = std::process::Command::new("sh");
    assert!(shell.args(["-ec", line]).status().unwrap().success());
}

fn a_waiting_runtime_takes_the_next_call(guests: &Guests) {
    in_world(guests, |caller| {
        let caller = caller.with(|grant| grant.keep(Keep::Unnamed));
        caller.warm_up();
        let runs = std::env::var("XDG_STATE_HOME").unwrap() + "/stockade/runs";
        let runs = std::fs::read_dir(runs).unwrap().flatten();
        let earlier: Vec<_> = runs.map(|run| run.file_name()).collect();
        // A draft is named after its run's directory.
        let outcome = caller.run(Command::python("open('made', 'w')"));
        assert!(earlier.contains(&outcome.changes.draft.unwrap().into()));
    });
}

fn a_waiting_runtime_sees_the_tree_of_its_call(guests: &Guests) {
    in_world(guests, |caller| {
        let read = "import glob; print(*(open(f).read() for f in sorted(glob.glob('*/*'))))";
        for (change, expected) in [
            ("mkdir a; printf 1 > a/f", "1\n"),
            ("printf 2 > new; mv new a/f; printf 3 > a/g", "2 3\n"),
            ("rm -r a; mkdir a; printf 4 > a/h", "4\n"),
            (
                "cd ..; mv project old; mkdir -p project/b; printf 5 > project/b/f",
                "5\n",
            ),
        ] {
            caller.warm_up();
            host(change);
            assert_eq!(caller.output(read), expected);
        }
    });
}

fn a_waiting_runtime_is_fresh_and_obeys_its_call(guests: &Guests) {
    in_world(guests, |caller| {
        let mark = "import json, os, random
assert not hasattr(json, 'mark') and not os.listdir('/tmp') and not os.listdir()
json.mark = open('/tmp/mark', 'w'), open('mark', 'w'); print(random.random())";
        caller.warm_up();
        assert_ne!(caller.output(mark), caller.output(mark));

        let variable = "import os; print(os.environ.get('A'))";
        assert_eq!(
            caller.with(|grant| grant.env("A", "1")).output(variable),
            "1\n"
        );
        assert_eq!(caller.output(variable), "None\n");
        let echo = Command::python("print(input())").stdin("in");
        assert_eq!(caller.run(echo).stdout_text(), "in\n");
        let long = format!("print(len('{}'))", "x".repeat(1 << 20));
        assert_eq!(caller.output(&long), "1048576\n");

        let sleep = || Command::python("import time; time.sleep(600)");
        let limited = sleep().timeout(Duration::from_millis(100));
        assert_eq!(caller.run(limited).status, Status::TimedOut);
        let starved = caller.with(|grant| grant.fuel(1000));
        assert_eq!(starved.run(sleep()).status, Status::FuelExhausted);
        let cancellation = Cancellation::new();
        cancellation.cancel();
        let cancelled = caller.run(sleep().cancellation(&cancellation));
        assert_eq!(cancelled.status, Status::Cancelled);
        let read_only = caller.with(GrantSet::read_only);
        assert!(!read_only.run(Command::python("open('f', 'w')")).success());
    });
}

fn a_waiting_runtime_hides_what_appeared_meanwhile(guests: &Guests) {
    in_world(guests, |caller| {
        let hiding = caller.with(|grant| grant.hide("*.key"));
        hiding.warm_up();
        host(&format!("printf {SECRET} > new.key"));
        let read = "print(open('new.key').read(), end='')";
        assert_eq!(hiding.run(Command::python(read)).exit_code(), Some(1));
        assert_eq!(caller.output(read), SECRET);
    });
}

fn an_edit_before_the_call_is_no_conflict(guests: &Guests) {
    in_world(guests, |caller| {
        let keeping = caller.with(|grant| grant.keep(Keep::Unnamed));
        keeping.warm_up();
        host("printf host > file; sleep 0.05");
        keeping.output("open('file', 'a').write(' guest')");
        host(&format!("{} apply", crate::support::binary()));
        assert_eq!(std::fs::read_to_string("file").unwrap(), "host guest");
    });
}

fn threads_share_one_sandbox(guests: &Guests) {
    in_world(guests, |caller| {
        let sandbox = Confined::detect().wasi_runtime(RUNTIME);
        let grant = caller.grant.clone();
        let shared = Caller { sandbox, grant };
        std::thread::scope(|scope| {
            for n in 0..8 {
                let check = move |shared: &Caller| {
                    assert_eq!(shared.output(&format!("print({n})")), format!("{n}\n"));
                };
                let shared = &shared;
                scope.spawn(move || (0..4).for_each(|_| check(shared)));
            }
        });
        shared.warm_up();
        drop(shared);
        assert!(!a_runtime_is_alive());
    });
}

fn what_a_guest_cannot_have_is_refused(guests: &Guests) {
    in_world(guests, |caller| {
        let code = |command: Command, grant: GrantSet| {
            caller.sandbox.run(&command, &grant).unwrap_err().code()
        };
        let (pass, grant) = (|| Command::python("pass"), || caller.grant.clone());
        assert_eq!(
            code(pass(), grant().network("localhost")),
            "E_UNENFORCEABLE"
        );
        assert_eq!(code(pass(), workspace_grant(".", "sh")), "E_SANDBOX_DENIED");
        assert_eq!(code(pass().current_dir("/usr"), grant()), "E_INVALID_ARGS");
        assert_eq!(code(pass().arg("\0"), grant()), "E_INVALID_ARGS");
        assert!(caller.run(pass()).success());
    });
}
