//! One file of ignore rules, matched at a cost that hardly depends on how many there are.
//!
//! Thousands of patterns in one automaton overflow its cache, and each path then costs as much as
//! all of them. So each rule is filed under a piece of text that a path must contain to match it,
//! and is compiled, with a few others, when such a path first comes along.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

const RULES_IN_A_BATCH: usize = 32;

pub struct RuleFile {
    directory: PathBuf,
    /// Finds the keys, which are in the order of `keyed`.
    keys: AhoCorasick,
    keyed: Vec<Vec<Batch>>,
    unkeyed: Vec<Batch>,
}

struct Batch {
    /// Each with its line number.
    rules: Vec<(usize, String)>,
    compiled: OnceCell<Gitignore>,
}

impl RuleFile {
    pub fn parse(directory: &Path, text: &[u8]) -> Option<RuleFile> {
        let text = String::from_utf8_lossy(text);
        let lines = text.trim_start_matches('\u{feff}').lines();
        let is_rule = |line: &&str| !line.is_empty() && !line.starts_with('#');
        let rules: Vec<_> = lines.filter(is_rule).map(|it| (it, literals(it))).collect();
        let mut uses = HashMap::new();
        for literal in rules.iter().flat_map(|(_, literals)| literals) {
            *uses.entry(*literal).or_insert(0) += 1;
        }
        let mut by_key: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (number, (rule, literals)) in rules.iter().enumerate() {
            let rarest = literals
                .iter()
                .min_by_key(|it| (uses[*it], Reverse(it.len())));
            let filed = by_key.entry(rarest.copied()).or_default();
            filed.push((number, rule.to_string()));
        }
        let unkeyed = batches(&by_key.remove(&None).unwrap_or_default());
        Some(RuleFile {
            directory: directory.into(),
            keys: AhoCorasick::new(by_key.keys().flatten()).ok()?,
            keyed: by_key.values().map(|rules| batches(rules)).collect(),
            unkeyed,
        })
    }

    /// What the last rule that matches says, if any does.
    pub fn ignores(&self, path: &Path, is_directory: bool) -> Option<bool> {
        let path = path.strip_prefix(&self.directory).ok()?;
        let candidates = self.candidates(path);
        let matches = candidates.filter_map(|batch| batch.last_match(path, is_directory));
        matches.max().map(|(_, ignores)| ignores)
    }

    fn candidates(&self, path: &Path) -> impl Iterator<Item = &Batch> {
        let found = (self.keys).find_overlapping_iter(path.as_os_str().as_encoded_bytes());
        let keys: BTreeSet<_> = found.map(|key| key.pattern().as_usize()).collect();
        let keyed = keys.into_iter().flat_map(|key| &self.keyed[key]);
        keyed.chain(&self.unkeyed)
    }
}

impl Batch {
    /// The rule's number, and whether it ignores the path or takes it back.
    fn last_match(&self, path: &Path, is_directory: bool) -> Option<(usize, bool)> {
        let compiled = self.compiled.get_or_init(|| {
            let mut builder = GitignoreBuilder::new(".");
            for (_, rule) in &self.rules {
                // Git passes over a malformed pattern too.
                let _ = builder.add_line(None, rule);
            }
            builder.build().unwrap_or_else(|_| Gitignore::empty())
        });
        let verdict = compiled.matched(path, is_directory);
        let matched = verdict.inner()?.original().trim_end();
        let mut rules = self.rules.iter();
        let (number, _) = rules.rfind(|(_, rule)| rule.trim_end() == matched)?;
        Some((*number, verdict.is_ignore()))
    }
}

fn batches(rules: &[(usize, String)]) -> Vec<Batch> {
    let batch = |rules: &[_]| Batch {
        rules: rules.to_vec(),
        compiled: OnceCell::new(),
    };
    rules.chunks(RULES_IN_A_BATCH).map(batch).collect()
}

/// Pieces of a rule that every path it matches contains. It may miss some.
fn literals(rule: &str) -> Vec<&str> {
    let (mut rest, mut found) = (rule, Vec::new());
    loop {
        let is_special = |c: char| c.is_whitespace() || "!*?/\\[{".contains(c);
        let (literal, onward) = rest.split_at(rest.find(is_special).unwrap_or(rest.len()));
        found.extend(Some(literal).filter(|literal| !literal.is_empty()));
        let mut onward = onward.chars();
        match onward.next() {
            None | Some('{') => return found,
            Some('\\') => _ = onward.next(),
            Some('[') => {
                // The first member of a class may itself be a bracket.
                if matches!(onward.next(), Some('!' | '^')) {
                    onward.next();
                }
                onward.find(|c| *c == ']');
            }
            Some(_) => {}
        }
        rest = onward.as_str();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_path_meets_only_the_rules_that_could_match_it() {
        let text: String = (0..4000).map(|n| format!("*a*_{n}x*b*\n")).collect();
        let file = RuleFile::parse(Path::new(""), text.as_bytes()).unwrap();
        assert_eq!(file.candidates(Path::new("a_77yb")).count(), 0);
        assert_eq!(file.candidates(Path::new("a_77xb")).count(), 1);
        assert_eq!(file.ignores(Path::new("d/a_77xb"), false), Some(true));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn filing_the_rules_changes_no_answer(
            rules in prop::collection::vec(
                r"!?/?(a|b|ab|\*|\*\*|\?|/|\[ab\]|\[!\]a\]|\[|\{a,b\}|\\a|\\ | ){1,4}",
                1..8,
            ),
            paths in prop::collection::vec("[ab ]{1,3}(/[ab]{1,2}){0,2}", 20),
            is_directory: bool,
        ) {
            let mut whole = GitignoreBuilder::new(".");
            rules.iter().for_each(|rule| _ = whole.add_line(None, rule));
            let whole = whole.build().unwrap();
            let file = RuleFile::parse(Path::new("top"), rules.join("\n").as_bytes()).unwrap();
            for path in paths {
                let verdict = whole.matched(&path, is_directory);
                let expected = (!verdict.is_none()).then(|| verdict.is_ignore());
                prop_assert_eq!(file.ignores(&Path::new("top").join(path), is_directory), expected);
            }
        }
    }
}
