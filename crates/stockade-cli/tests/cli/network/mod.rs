//! Granted network. Every server here is the test's own, on loopback.

mod bounds;
mod clients;
mod host;
mod names;
mod relay;
pub mod server;
mod upstream;

use crate::denials::follow::follow_with;
use crate::support::{Ran, World};

/// Pins both of the names that tests use, and grants `good.test` at `port`.
fn grant(port: u16) -> Vec<String> {
    let pins = "--resolve good.test=127.0.0.1 --resolve other.test=127.0.0.1";
    words(&format!("{pins} --net good.test:{port}"))
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(Into::into).collect()
}

fn refs(options: &[String]) -> Vec<&str> {
    options.iter().map(String::as_str).collect()
}

#[track_caller]
fn python(world: &World, options: &[String], code: &str) -> Ran {
    let code = format!("import os, socket, ssl, sys, time\n{code}");
    world.run(&refs(options), &["python3", "-c", &code])
}

/// `line` has one denial, whose recovery is `expected` and makes it succeed.
#[track_caller]
fn recovers(world: &World, options: &[String], line: &str, expected: &str) {
    let options = [&["--discard"], &refs(options)[..]].concat();
    let followed = follow_with(|more| world.shell(&[&options, more].concat(), line));
    followed.advised(&refs(&words(expected)));
}
