//! The sentence that people and models read, derived from the answers that programs read.

use crate::{Assurance, Assurances, Guarantee};

impl Assurances {
    /// One sentence with the backend's name, what it guarantees and what it does not.
    pub fn statement(&self, backend: &str) -> String {
        let clauses = |held: bool| -> Vec<String> {
            let answers = self.iter().filter(|(_, answer)| answer.held == held);
            answers.map(|(axis, answer)| clause(axis, answer)).collect()
        };
        let mut sentence = match list(&clauses(true), "and") {
            Some(held) => format!("{backend} guarantees {held}"),
            None => format!("{backend} guarantees nothing"),
        };
        if let Some(missing) = list(&clauses(false), "or") {
            sentence += &format!("; it does not guarantee {missing}");
        }
        sentence + "."
    }
}

fn promise(axis: Guarantee) -> &'static str {
    match axis {
        Guarantee::Filesystem => "writes to the workspace land on a copy",
        Guarantee::Paths => "nothing outside the grant and the default view can be read or changed",
        Guarantee::Network => "only granted network destinations can be reached",
        Guarantee::ProcessTree => "no process outlives the command",
        Guarantee::User => "the command has an unprivileged identity of its own",
        Guarantee::Resources => "CPU, memory and process ceilings are enforced",
    }
}

fn clause(axis: Guarantee, answer: &Assurance) -> String {
    let exceptions = answer.exceptions.iter();
    let remarks: Vec<String> = (answer.why.iter().cloned())
        .chain(exceptions.map(|e| format!("except {}: {}", e.subject, e.why)))
        .collect();
    match remarks.is_empty() {
        true => format!("that {}", promise(axis)),
        false => format!("that {} ({})", promise(axis), remarks.join("; ")),
    }
}

fn list(items: &[String], conjunction: &str) -> Option<String> {
    Some(match items.split_last()? {
        (last, []) => last.clone(),
        (last, rest) => format!("{}, {conjunction} {last}", rest.join(", ")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_axis_stands_on_the_side_that_its_answer_gives() {
        for held in 0..1u32 << Guarantee::ALL.len() {
            let mut assurances = Assurances::none("test", "switched off");
            for &axis in Guarantee::ALL {
                if held & 1 << axis as u32 != 0 {
                    assurances = assurances.with(axis, Assurance::held("test"));
                }
            }
            let statement = assurances.statement("backend");
            let (yes, no) =
                (statement.split_once("does not guarantee")).unwrap_or((&statement, ""));
            assert!(yes.starts_with("backend guarantees "));
            for (axis, answer) in assurances.iter() {
                assert_eq!(yes.contains(promise(axis)), answer.held, "{statement}");
                assert_eq!(no.contains(promise(axis)), !answer.held, "{statement}");
            }
        }
    }

    #[test]
    fn exceptions_are_stated() {
        let network = Assurance::held("test").except("/srv", "its sockets connect");
        let assurances = Assurances::none("test", "off").with(Guarantee::Network, network);
        let statement = assurances.statement("backend");
        assert!(statement.contains("reached (except /srv: its sockets connect);"));
    }
}
