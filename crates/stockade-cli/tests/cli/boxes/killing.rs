//! Killing each party at random moments.

use std::time::{Duration, Instant};

use proptest::prelude::*;
use rustix::process::Signal;

use super::Boxed;
use crate::support::{Running, Sleeper, eventually, runner};

fn kill_after(running: Running, micros: u64) -> bool {
    std::thread::sleep(Duration::from_micros(micros));
    running.signal(Signal::KILL);
    running.wait().status.success()
}

in_each_box!(killing_the_keeper_or_a_caller_loses_nothing_that_was_reported);
fn killing_the_keeper_or_a_caller_loses_nothing_that_was_reported(b: &Boxed) {
    let (sleeper, done) = (Sleeper::new(), std::cell::RefCell::new(Vec::new()));
    let round = std::cell::Cell::new(0);
    let searched =
        runner(0xb0c5, 12).run(&(any::<bool>(), 0..60_000u64), |(kills_keeper, micros)| {
            let n = round.replace(round.get() + 1);
            b.start(&[]);
            b.host(&format!(
                "echo {n} > next; mv next followed; mkdir host{n}; echo {n} > host{n}/file"
            ));
            let running = b
                .command(&[], &format!("setsid {sleeper} & echo {n} > made{n}"))
                .spawn();
            let is_done = match kills_keeper {
                true => {
                    let keeper = b.pid();
                    std::thread::sleep(Duration::from_micros(micros / 4));
                    rustix::process::kill_process(keeper, Signal::KILL).unwrap();
                    running.finish().status.success()
                }
                false => kill_after(running, micros),
            };
            done.borrow_mut().extend(is_done.then_some(n));
            // A caller that found the box gone has started another.
            b.stop();
            eventually("nothing survives", || sleeper.alive().is_empty());
            let changes = b.changes();
            prop_assert!(
                changes.iter().all(|it| it.starts_with("added made")),
                "{changes:?}"
            );
            for n in done.borrow().iter() {
                prop_assert!(
                    changes.contains(&format!("added made{n}")),
                    "{n} is not in {changes:?}"
                );
            }
            Ok(())
        });
    searched.unwrap();
    b.inside("cat followed").prints(&b.read("followed"));
}

in_each_box!(a_save_that_was_being_followed_at_a_kill_is_no_change);
fn a_save_that_was_being_followed_at_a_kill_is_no_change(b: &Boxed) {
    let save_all =
        |text: &str| (0..30).for_each(|n| _ = b.write(&format!("file{n}"), text.repeat(9999)));
    save_all("first");
    let searched = runner(0x5a7e, 12).run(&(0..60_000u64), |micros| {
        b.start(&[]);
        let (keeper, began) = (b.pid(), Instant::now());
        while began.elapsed() < Duration::from_micros(15_000 + micros) {
            save_all("saved");
        }
        rustix::process::kill_process(keeper, Signal::KILL).unwrap();
        eventually("the keeper has gone", || b.listed().is_empty());
        save_all("later");
        prop_assert_eq!(b.changes(), [""; 0]);
        Ok(())
    });
    searched.unwrap();
}

in_each_box!(a_directory_that_was_being_followed_at_a_kill_is_no_change);
fn a_directory_that_was_being_followed_at_a_kill_is_no_change(b: &Boxed) {
    let round = std::cell::Cell::new(0);
    let searched = runner(0xd1c, 12).run(&(0..30_000u64), |micros| {
        let n = round.replace(round.get() + 1);
        b.start(&[]);
        let (keeper, began) = (b.pid(), Instant::now());
        for at in 0..60 {
            b.mkdir(&format!("new{n}-{at}/inner"));
        }
        std::thread::sleep(Duration::from_micros(15_000 + micros).saturating_sub(began.elapsed()));
        rustix::process::kill_process(keeper, Signal::KILL).unwrap();
        eventually("the keeper has gone", || b.listed().is_empty());
        prop_assert_eq!(b.changes(), [""; 0]);
        Ok(())
    });
    searched.unwrap();
}

in_each_box!(an_apply_or_an_undo_that_is_killed_is_whole_or_nothing);
fn an_apply_or_an_undo_that_is_killed_is_whole_or_nothing(b: &Boxed) {
    b.host("for n in $(seq 40); do echo 0 > file$n; done");
    let version = || {
        b.cli(&["drafts"]).succeeds();
        let found = b
            .host("cat file* | uniq; ls -A | grep -v ^file || true")
            .stdout;
        found
            .trim()
            .parse::<u32>()
            .unwrap_or_else(|_| panic!("a mixed tree: {found}"))
    };
    let round = std::cell::Cell::new(0);
    let searched = runner(0x0d0, 10).run(&(0..120_000u64, 0..120_000u64), |(first, second)| {
        let (before, n) = (version(), round.get() + 1);
        round.set(n);
        b.inside(&format!("for name in file*; do echo {n} > $name; done"))
            .succeeds();
        let is_done = kill_after(b.stockade(&["apply", "b"]).spawn(), first);
        if version() != n {
            prop_assert!(!is_done && version() == before);
            b.cli(&["apply", "b"]).succeeds();
        }
        prop_assert_eq!((version(), b.changes()), (n, Vec::new()));

        let is_done = kill_after(b.stockade(&["undo"]).spawn(), second);
        if version() != before {
            prop_assert!(!is_done && version() == n);
            b.cli(&["undo"]).succeeds();
        }
        b.inside("cat file* | uniq").prints(&format!("{before}\n"));
        b.cli(&["undo", "--list"]).stderr_has("no apply");
        Ok(())
    });
    searched.unwrap();
}
