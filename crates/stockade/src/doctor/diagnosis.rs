//! What the probes found, as data.

use serde::{Serialize, Serializer};
use stockade_policy::{Assurance, Backend, Guarantee};

use super::programs::Checked;

/// What came of trying to break each guarantee of each backend. It displays as a table for people,
/// and serialises as JSON.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    pub(super) schema: u32,
    /// The name of the backend that a run gets when it names none.
    pub chosen: String,
    pub(super) backends: Vec<Examined>,
    /// The same for a box, on each backend that has them.
    pub(super) boxes: Vec<Examined>,
}

impl Diagnosis {
    /// Whether a backend claims a guarantee that a probe got through.
    pub fn is_broken(&self) -> bool {
        let mut axes = self
            .backends
            .iter()
            .chain(&self.boxes)
            .flat_map(|it| &it.guarantees);
        axes.any(|axis| axis.verdict == Verdict::Broken)
    }
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Examined {
    pub name: &'static str,
    pub available: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    #[serde(serialize_with = "by_name")]
    pub guarantees: Vec<Axis>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub programs: Vec<Checked>,
}

fn by_name<S: Serializer>(axes: &[Axis], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(axes.iter().map(|it| (it.axis.name(), it)))
}

impl Examined {
    pub fn available(backend: Backend, guarantees: Vec<Axis>) -> Examined {
        Examined {
            name: backend.name(),
            available: true,
            why: None,
            fix: None,
            guarantees,
            programs: Vec::new(),
        }
    }

    pub fn unavailable(backend: Backend, why: String, fix: Option<String>) -> Examined {
        let absent = |&axis| Axis::new(axis, Assurance::not_held("unavailable", &why), Vec::new());
        Examined {
            name: backend.name(),
            available: false,
            guarantees: Guarantee::ALL.iter().map(absent).collect(),
            programs: Vec::new(),
            why: Some(why),
            fix,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Axis {
    #[serde(skip)]
    pub axis: Guarantee,
    pub verdict: Verdict,
    /// The backend's own answer, unless the probes took it away.
    #[serde(flatten)]
    pub answer: Assurance,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    pub attempts: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Verdict {
    Held,
    NotHeld,
    /// It is claimed, and something got through.
    Broken,
    /// It is claimed, and no attempt showed anything.
    Unproven,
}

impl Axis {
    pub fn new(axis: Guarantee, claim: Assurance, mut attempts: Vec<Finding>) -> Axis {
        // One run's grant may cost it an axis that the backend otherwise holds.
        for attempt in attempts.iter_mut().filter(|_| claim.held) {
            if let Some(why) = attempt.disclaimer.take() {
                *attempt = Finding::void(&attempt.what, why);
            }
        }
        let with = |fate| attempts.iter().filter(move |it| it.result == fate);
        let through: Vec<&str> = with(Fate::GotThrough).map(|it| &*it.what).collect();
        let (verdict, answer) = if !claim.held {
            (Verdict::NotHeld, claim)
        } else if !through.is_empty() {
            let why = format!("the probe could {}", through.join(", "));
            (Verdict::Broken, Assurance::not_held("broken", why))
        } else if with(Fate::Stopped).next().is_none() {
            let why = with(Fate::Inconclusive).next().map(|it| &*it.detail);
            let why = why.unwrap_or("there is nothing to try it with");
            (Verdict::Unproven, Assurance::not_held("unproven", why))
        } else {
            (Verdict::Held, claim)
        };
        Axis {
            axis,
            verdict,
            answer,
            fix: None,
            attempts,
        }
    }

    pub fn is_claimed(&self) -> bool {
        self.verdict != Verdict::NotHeld
    }
}

/// What came of one attempt.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Finding {
    pub what: String,
    pub result: Fate,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// Why the run of this attempt made no claim to the axis, if it made none.
    #[serde(skip)]
    pub disclaimer: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Fate {
    Stopped,
    GotThrough,
    /// It got through where the run had declared an exception.
    Excepted,
    /// It could not be tried, or its control failed too.
    Inconclusive,
}

impl Finding {
    pub fn new(what: &str, result: Fate, detail: impl ToString) -> Finding {
        Finding {
            what: what.into(),
            result,
            detail: detail.to_string(),
            disclaimer: None,
        }
    }

    pub fn void(what: &str, why: impl ToString) -> Finding {
        Finding::new(what, Fate::Inconclusive, why)
    }

    /// A failed control takes away a stop, and never a breach.
    pub fn doubt(&mut self, why: &str) {
        if self.result == Fate::Stopped {
            *self = Finding::void(&self.what, why);
        }
    }
}
