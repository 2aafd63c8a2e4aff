//! `stockade python` and `stockade wasm`, with the real runtime and the real interpreter.
//!
//! The runtime is no part of the default build. `scripts/test` builds it, and has it compile Python
//! once into a cache that each test copies.

/// Declares tests of a `Guests`, for root and an unprivileged user or for the one named.
macro_rules! guest_tests {
    ($users:ident: $($name:ident),+ $(,)?) => {$(
        mod $name {
            $users!(as_user);
            fn as_user(world: &$crate::support::World) {
                if let Some(guests) = $crate::wasi::Guests::of(world) {
                    super::$name(&guests);
                }
            }
        }
    )+};
}

mod cache;
mod library;
mod limits;
mod modules;
mod mounts;
mod python;
mod refusals;
mod soak;

use std::ops::Deref;
use std::path::Path;

use serde_json::Value;

use crate::support::{Invocation, Ran, World, skip};

pub const RUNTIME: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/wasi/stockade-wasi");
const WARM_CACHE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/wasi/cache/stockade");

/// A world in which guests can run.
pub struct Guests<'a>(&'a World);

impl Deref for Guests<'_> {
    type Target = World;

    fn deref(&self) -> &World {
        self.0
    }
}

impl<'a> Guests<'a> {
    pub fn of(world: &'a World) -> Option<Self> {
        if !Path::new(RUNTIME).exists() || !Path::new(WARM_CACHE).exists() {
            skip("needs stockade-wasi, which scripts/test builds");
            return None;
        }
        let copy = world.program("cp").args(["-r", WARM_CACHE, &world.cache]);
        copy.run().succeeds();
        Some(Guests(world))
    }

    /// `stockade ARGS`, not yet started.
    pub fn stockade(&self, args: &[&str]) -> Invocation {
        self.0.stockade(args).env("STOCKADE_WASI", RUNTIME)
    }

    /// Runs `stockade python OPTIONS -c CODE`.
    #[track_caller]
    pub fn python(&self, options: &[&str], code: &str) -> Ran {
        let python = self.stockade(&["python"]).args(options);
        python.args(["-c", code]).run()
    }

    /// The same with `--json`: the result.
    #[track_caller]
    pub fn python_result(&self, options: &[&str], code: &str) -> Value {
        let ran = self.python(&[&["--json"], options].concat(), code);
        assert!(ran.json().get("error").is_none(), "refused: {ran}");
        ran.json()
    }

    /// `stockade wasm OPTIONS MODULE`, not yet started. `start` is the body of `_start`, which can
    /// use what `prelude.wat` defines.
    pub fn wasm(&self, options: &[&str], start: &str) -> Invocation {
        let module = self.module(start);
        self.stockade(&["wasm"]).args(options).args([module])
    }

    pub fn module(&self, start: &str) -> String {
        let prelude = include_str!("prelude.wat");
        let text = format!("(module {prelude} (func $main (export \"_start\") {start}))");
        self.write(&format!("{}/module.wat", self.root), text)
    }
}
