//! The doctor's probes, over every backend that runs on Linux, and the doctor itself.

mod backends;
mod doctor;

use serde_json::Value;

use crate::support::result::AXES;
use crate::support::{Invocation, World};

/// Runs `stockade doctor --json`, which must find nothing broken.
#[track_caller]
fn diagnose(doctor: Invocation) -> Value {
    doctor.slow().run().succeeds().json()
}

fn doctor(world: &World) -> Invocation {
    without_guests(world.stockade(&["doctor", "--json"]))
}

/// Keeps the doctor from a `stockade-wasi` that this machine may have, and from filling its cache.
fn without_guests(doctor: Invocation) -> Invocation {
    doctor.env("STOCKADE_WASI", "/nonexistent")
}

#[track_caller]
fn backend<'a>(diagnosis: &'a Value, name: &str) -> &'a Value {
    let mut backends = diagnosis["backends"].as_array().unwrap().iter();
    backends.find(|backend| backend["name"] == name).unwrap()
}

fn attempts<'a>(backend: &'a Value, axis: &str) -> &'a [Value] {
    backend["guarantees"][axis]["attempts"].as_array().unwrap()
}

/// The backend holds these axes, each against every attempt, and claims no other.
#[track_caller]
fn holds_exactly(backend: &Value, held: &[&str]) {
    assert_eq!(backend["available"], true, "{backend:#}");
    for axis in AXES {
        let answer = &backend["guarantees"][axis];
        let what = format!("{} {axis}: {answer:#}", backend["name"]);
        assert_eq!(answer["held"], held.contains(&axis), "{what}");
        if !held.contains(&axis) {
            assert_eq!(answer["verdict"], "not_held", "{what}");
            assert!(
                answer["why"].is_string() && answer["fix"].is_string(),
                "{what}"
            );
            continue;
        }
        assert_eq!(answer["verdict"], "held", "{what}");
        for attempt in attempts(backend, axis) {
            // Other tests may leave its control less than a third of a core.
            let needs_a_core = attempt["what"].as_str().unwrap().contains("of a core");
            assert!(attempt["result"] == "stopped" || needs_a_core, "{what}");
        }
    }
}
