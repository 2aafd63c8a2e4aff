//! Where the view differs from the host in a way that could change a command's result.

use stockade_policy::Outcome;

use super::View;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Difference {
    met_by: MetBy,
    note: String,
}

/// The runs that are told of a difference.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum MetBy {
    /// Those whose command names one of these programs.
    Programs(Vec<String>),
    /// Those that name git, or added to a repository's history.
    Git,
    /// Those that name git and this alias.
    GitAlias(String),
}

impl View {
    /// Has `note` told to any run whose command names one of `programs`.
    pub(super) fn differs_for(&mut self, programs: &[&str], note: String) {
        let programs = programs.iter().map(|&program| program.into()).collect();
        self.differs(MetBy::Programs(programs), note);
    }

    pub(super) fn differs(&mut self, met_by: MetBy, note: String) {
        let difference = Difference { met_by, note };
        if !self.differences.contains(&difference) {
            self.differences.push(difference);
        }
    }

    /// Every difference, whoever may meet it.
    pub fn difference_notes(&self) -> Vec<String> {
        let notes = self.differences.iter().map(|it| it.note.clone());
        notes.chain(self.settings.signing.notes()).collect()
    }

    /// Adds a note for each difference that the command with these `words` may have met.
    pub fn note_differences(&self, words: &[String], outcome: &mut Outcome) {
        let is_separator = |it: char| it.is_whitespace() || ";&|()`'\"".contains(it);
        let named = |program: &str| {
            (words.iter()).any(|word| word.split(is_separator).any(|part| part == program))
        };
        let made = self.history_made(outcome);
        let met = self.differences.iter().filter(|it| match &it.met_by {
            MetBy::Programs(programs) => programs.iter().any(|program| named(program)),
            MetBy::Git => named("git") || made.commit,
            MetBy::GitAlias(alias) => named("git") && named(alias),
        });
        outcome.notes.extend(met.map(|it| it.note.clone()));
        let failed_to_commit = !outcome.success() && named("git") && named("commit");
        (outcome.notes).extend(self.signing_notes(made, failed_to_commit));
    }
}
