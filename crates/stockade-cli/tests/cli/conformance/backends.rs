//! What each backend must hold. The lists are written here, and not asked of Stockade.

use super::{AXES, backend, diagnose, doctor, holds_exactly};
use crate::support::{World, cgroups};

fn with_ceilings(world: &World, axes: &[&'static str]) -> Vec<&'static str> {
    let resources = cgroups::offered(world).then_some("resources");
    axes.iter().copied().chain(resources).collect()
}

for_each_user!(each_native_backend_holds_what_it_should);
fn each_native_backend_holds_what_it_should(world: &World) {
    let diagnosis = &diagnose(doctor(world));
    assert_eq!(diagnosis["chosen"], "linux_namespaces");
    let namespaces = backend(diagnosis, "linux_namespaces");
    holds_exactly(namespaces, &with_ceilings(world, &AXES[..5]));
}

for_each_user!(wasi_holds_everything);
fn wasi_holds_everything(world: &World) {
    if let Some(guests) = crate::wasi::Guests::of(world) {
        let diagnosis = diagnose(guests.stockade(&["doctor", "--json"]));
        holds_exactly(backend(&diagnosis, "wasi"), &AXES);
    }
}
