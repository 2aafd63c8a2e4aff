//! The sentences in which every front end tells of denials, and of what did not hold.

use crate::{Assurances, Denial, Guarantee, Outcome, human_size, parse_size, shell_words};

/// How many of the destinations that a successful command did without are named.
const MOST_NAMED: usize = 3;

/// How the note starts that warns of a hidden path that git tracks.
pub const HELD_BY_HISTORY: &str = "git's history still holds the hidden";

/// A line for each recovery. `allow` leads up to its flags, as "allow it with" does.
/// `widen` does so where they only grant destinations, which a box can be given while it is up.
pub fn of_denials(outcome: &Outcome, allow: &str, widen: &str) -> Vec<String> {
    let lead = |denials: &[&Denial]| {
        let mut flags = denials
            .iter()
            .flat_map(|it| it.recovery_args.iter().step_by(2));
        if flags.all(|it| it == "--net") {
            widen
        } else {
            allow
        }
    };
    // An update check, most often.
    let is_harmless = |denial: &&Denial| outcome.success() && denial.kind == "network";
    let (harmless, denials): (Vec<_>, Vec<_>) = outcome.denials.iter().partition(is_harmless);
    let groups = grouped(denials, |denial| (&denial.kind, &denial.recovery));
    let line = |((kind, recovery), same): ((_, _), Vec<&Denial>)| {
        let subjects = subjects(&same, 1);
        match same[0].recovery_args.is_empty() {
            true => format!("denied: {kind} ({subjects}); {recovery}"),
            false => format!("denied: {kind} ({subjects}); {} {recovery}", lead(&same)),
        }
    };
    let lines = groups.into_iter().map(line);
    lines
        .chain(done_without(&harmless, lead(&harmless)))
        .collect()
}

fn done_without(denials: &[&Denial], allow: &str) -> Option<String> {
    let line = format!("it ran without reaching {}", subjects(denials, MOST_NAMED));
    let named = denials.iter().take(MOST_NAMED);
    let flags: Vec<&String> = named.flat_map(|denial| &denial.recovery_args).collect();
    (!denials.is_empty()).then(|| match flags.is_empty() {
        true => line,
        false => format!("{line}; if that matters, {allow} {}", shell_words(flags)),
    })
}

fn subjects(denials: &[&Denial], most: usize) -> String {
    let for_people = |denial: &&Denial| match parse_size(&denial.subject) {
        Ok(bytes) if ["memory", "disk", "output"].contains(&&*denial.kind) => human_size(bytes),
        _ => denial.subject.clone(),
    };
    let named: Vec<String> = denials.iter().take(most).map(for_people).collect();
    match denials.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

/// The axes that did not hold and were not waived, each with its reason.
#[derive(Debug, Default)]
pub struct Lapses(Vec<(Guarantee, String)>);

impl Lapses {
    /// Adds those of one run. An axis keeps its first reason.
    pub fn add(&mut self, guarantees: &Assurances, is_waived: impl Fn(Guarantee) -> bool) {
        for (axis, answer) in guarantees.iter().filter(|(axis, _)| !is_waived(*axis)) {
            let is_known = self.0.iter().any(|(known, _)| *known == axis);
            let why = answer.why.as_ref().filter(|_| !is_known);
            self.0.extend(why.map(|why| (axis, why.clone())));
        }
    }

    /// Such as "user, resources (it runs on the host)", if there are any.
    pub fn reasons(&self) -> Option<String> {
        let clause = |(why, same): (&String, Vec<&(Guarantee, String)>)| {
            let axes: Vec<&str> = same.iter().map(|(axis, _)| axis.name()).collect();
            format!("{} ({why})", axes.join(", "))
        };
        let groups = grouped(&self.0, |(_, why)| why);
        let clauses: Vec<String> = groups.into_iter().map(clause).collect();
        (!clauses.is_empty()).then(|| clauses.join(", "))
    }

    /// The same as a sentence that names the axes first.
    pub fn sentence(&self) -> Option<String> {
        let whys = grouped(&self.0, |(_, why)| why.as_str());
        let whys: Vec<&str> = whys.into_iter().map(|(why, _)| why).collect();
        let (axes, whys) = (self.names().join(", "), whys.join("; "));
        (!self.0.is_empty()).then(|| format!("{axes} did not hold: {whys}"))
    }

    /// The flag that accepts them all.
    pub fn flag(&self) -> String {
        format!("--waive {}", self.names().join(","))
    }

    /// The same as a line of a configuration file. It repeats the axes that are `waived` already,
    /// since a file may have the key only once.
    pub fn setting(&self, waived: &[Guarantee]) -> String {
        let is_meant =
            |axis: &&Guarantee| waived.contains(axis) || self.names().contains(&axis.name());
        let axes = Guarantee::ALL.iter().filter(is_meant);
        format!("waive = {:?}", Vec::from_iter(axes.map(|axis| axis.name())))
    }

    fn names(&self) -> Vec<&'static str> {
        self.0.iter().map(|(axis, _)| axis.name()).collect()
    }
}

/// The items with the same key together, in the order in which the keys first came.
fn grouped<'a, T, K: PartialEq>(
    items: impl IntoIterator<Item = &'a T>,
    key: impl Fn(&'a T) -> K,
) -> Vec<(K, Vec<&'a T>)> {
    let mut groups: Vec<(K, Vec<&T>)> = Vec::new();
    for item in items {
        let own = key(item);
        match groups.iter_mut().find(|(known, _)| *known == own) {
            Some((_, same)) => same.push(item),
            None => groups.push((own, vec![item])),
        }
    }
    groups
}
