//! Where the view differs from the host in a way that could change a command's result.

use super::View;
use crate::Outcome;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Difference {
    /// The programs whose result it could change.
    programs: Vec<String>,
    note: String,
}

impl View {
    /// Has `note` told to any run whose command names one of `programs`.
    #[allow(dead_code)]
    pub(super) fn differs_for(&mut self, programs: &[&str], note: String) {
        let programs = programs.iter().map(|&program| program.into()).collect();
        self.differences.push(Difference { programs, note });
    }

    /// Adds a note for each difference that the command with these `words` may have met.
    pub fn note_differences(&self, words: &[String], outcome: &mut Outcome) {
        let is_separator = |it: char| it.is_whitespace() || ";&|()`'\"".contains(it);
        let named = |program: &String| {
            (words.iter()).any(|word| word.split(is_separator).any(|part| part == program))
        };
        let met = (self.differences.iter()).filter(|it| it.programs.iter().any(named));
        outcome.notes.extend(met.map(|it| it.note.clone()));
    }
}
