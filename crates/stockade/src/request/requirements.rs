//! The guarantees that a run must have.

use std::collections::BTreeSet;

use stockade_policy::{Assurances, Guarantee, SandboxError};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Requirements {
    pub required: BTreeSet<Guarantee>,
    pub waived: BTreeSet<Guarantee>,
}

impl Requirements {
    /// Whether a run may go without this axis.
    pub fn is_optional(&self, axis: Guarantee) -> bool {
        let is_optional = !Guarantee::REQUIRED.contains(&axis) || self.waived.contains(&axis);
        is_optional && !self.required.contains(&axis)
    }

    /// Whether the caller has said that it may.
    pub fn is_waived(&self, axis: Guarantee) -> bool {
        self.waived.contains(&axis) && self.is_optional(axis)
    }

    /// Refuses a run whose guarantees fall short. Writing the workspace in place is the caller's
    /// own choice to go without `filesystem`.
    pub fn check(&self, held: &Assurances, in_place: bool) -> Result<(), SandboxError> {
        let is_chosen = |axis| in_place && axis == Guarantee::Filesystem;
        let lacking = held.iter().filter(|(_, answer)| !answer.held);
        let (required, usual): (Vec<_>, Vec<_>) = lacking
            .filter(|&(axis, _)| !self.is_optional(axis))
            .filter(|(axis, _)| self.required.contains(axis) || !is_chosen(*axis))
            .partition(|(axis, _)| self.required.contains(axis));
        let lacking = if required.is_empty() {
            &usual
        } else {
            &required
        };
        let Some((axis, answer)) = lacking.first() else {
            return Ok(());
        };
        let names: Vec<_> = lacking.iter().map(|(axis, _)| axis.name()).collect();
        let recovery = match required.is_empty() {
            true => format!("accept it with --waive {}", names.join(",")),
            false => format!("drop {} from --require", names.join(",")),
        };
        Err(SandboxError::unenforceable(
            format!("guarantee {axis}"),
            answer.why.clone().unwrap_or_default(),
            format!("remove the cause, as `stockade doctor` explains, or {recovery}"),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use stockade_policy::Assurance;

    fn all_but(missing: Guarantee) -> Assurances {
        let others = Guarantee::ALL.iter().filter(|&&axis| axis != missing);
        others.fold(Assurances::none("test", "off"), |held, &axis| {
            held.with(axis, Assurance::held("test"))
        })
    }

    #[test]
    fn an_axis_that_is_required_must_hold() {
        for &axis in Guarantee::ALL {
            let passes = |required: bool, waived: bool| {
                let [required, waived] =
                    [required, waived].map(|is| BTreeSet::from_iter(is.then_some(axis)));
                let requirements = Requirements { required, waived };
                requirements.check(&all_but(axis), false).is_ok()
            };
            let optional = !Guarantee::REQUIRED.contains(&axis);
            assert_eq!(passes(false, false), optional, "{axis}");
            assert!(passes(false, true));
            assert!(!passes(true, false));
            assert!(!passes(true, true));
        }
    }
}
