//! Other roots, images, moved paths and devices.

mod boxes;
mod devices;
mod importing;
mod layout;
mod moving;
mod running;

use serde_json::{Value, json};

use crate::support::{Ran, World, installed};
use layout::Layer;

const ON_IMAGE: &[&str] = &["--image=box"];

fn import(world: &World, source: &str, name: &str) -> Ran {
    world
        .stockade(&["image", "import", "--json", source, name])
        .run()
}

/// A new layout outside the workspace.
fn layout_of(world: &World, layers: &[Layer], settings: Value) -> String {
    let path = world
        .host(&format!("mktemp -d -p {}", world.outside))
        .stdout;
    layout::write(path.trim().as_ref(), layers, settings);
    path.trim().into()
}

/// Imports the image `box`, which has a shell and `more`. It is false without busybox.
fn furnish_with(world: &World, more: Layer, settings: Value) -> bool {
    let make = || layout_of(world, &[Layer::busybox(), more], settings);
    (installed(&["busybox"]).then(|| import(world, &make(), "box").succeeds())).is_some()
}

fn furnish(world: &World) -> bool {
    furnish_with(world, Layer::default(), json!({}))
}

fn store(world: &World) -> String {
    format!("{}/stockade/images", world.state)
}
