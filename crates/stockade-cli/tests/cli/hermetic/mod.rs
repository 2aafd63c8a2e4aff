//! Toolchain descriptors, runners, hermetic runs and traces.

mod descriptor;
mod launcher;
mod precedence;
mod trace;
mod view;

use serde_json::Value;

use crate::support::World;

/// A store outside the workspace, with one payload in it.
struct Store {
    root: String,
    payload: String,
}

impl Store {
    fn new(world: &World) -> Store {
        Store::at(world, &format!("{}/store", world.outside))
    }

    fn at(world: &World, root: &str) -> Store {
        let payload = world.mkdir(&format!("{root}/compiler/1.0"));
        script(world, "artefact", "echo shebang \"$@\"");
        let root = root.into();
        Store { root, payload }
    }

    fn describe(&self, world: &World, descriptor: Value) -> String {
        let file = format!("{}/.mcpp-toolchain.json", self.payload);
        world.write(&file, descriptor.to_string())
    }

    /// Installs a runner that prints its name and arguments.
    fn runner(&self, world: &World, name: &str) -> String {
        let path = format!("{}/{name}/2.0/bin/{name}", self.root);
        script(world, &path, &format!("echo {name} \"$@\""))
    }
}

fn script(world: &World, path: &str, body: &str) -> String {
    let path = world.write(path, format!("#!/bin/sh\n{body}\n"));
    world.chmod(&path, 0o755);
    path
}

fn has_denial(result: &Value, kind: &str, subject: &str) -> bool {
    let mut denials = result["denials"].as_array().unwrap().iter();
    denials.any(|denial| denial["kind"] == kind && denial["subject"] == subject)
}
