//! The lines that differ between two texts, grouped as a unified diff groups them.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

const CONTEXT: usize = 3;

/// After this the diff is still right, but no longer as short as it could be.
const SEARCH_TIME: Duration = Duration::from_millis(500);

/// A line with its ending, after its sign: a space, `-` or `+`.
pub type Line<'a> = (char, &'a [u8]);

pub struct Hunk<'a> {
    pub header: String,
    pub lines: Vec<Line<'a>>,
}

pub fn hunks<'a>(old: &'a [u8], new: &'a [u8]) -> Vec<Hunk<'a>> {
    let lines = signed_lines(old, new);
    let mut spans: Vec<Range<usize>> = Vec::new();
    for position in (0..lines.len()).filter(|position| lines[*position].0 != ' ') {
        let span = position.saturating_sub(CONTEXT)..lines.len().min(position + 1 + CONTEXT);
        match spans.last_mut() {
            Some(last) if span.start <= last.end => last.end = span.end,
            _ => spans.push(span),
        }
    }
    let (mut old_before, mut new_before, mut done) = (0, 0, 0);
    let hunk = |span: Range<usize>| {
        let (between, lines) = (span.start - done, lines[span.clone()].to_vec());
        let count = |other| lines.iter().filter(|(sign, _)| *sign != other).count();
        let (old, new) = (count('+'), count('-'));
        let header = format!(
            "@@ -{} +{} @@",
            range(old_before + between, old),
            range(new_before + between, new)
        );
        (old_before, new_before, done) = (
            old_before + between + old,
            new_before + between + new,
            span.end,
        );
        Hunk { header, lines }
    };
    spans.into_iter().map(hunk).collect()
}

fn signed_lines<'a>(old: &'a [u8], new: &'a [u8]) -> Vec<Line<'a>> {
    // Only a newline ends a line for git, so `similar` is not left to split them.
    let split =
        |text: &'a [u8]| -> Vec<_> { text.split_inclusive(|byte| *byte == b'\n').collect() };
    let (old, new) = (split(old), split(new));
    let mut lines = Vec::new();
    for operation in capture_diff_slices_deadline(
        Algorithm::Myers,
        &old,
        &new,
        Some(Instant::now() + SEARCH_TIME),
    ) {
        let (tag, old_range, new_range) = operation.as_tag_tuple();
        let sign = if tag == DiffTag::Equal { ' ' } else { '-' };
        lines.extend(old_range.map(|number| (sign, old[number])));
        if tag != DiffTag::Equal {
            lines.extend(new_range.map(|number| ('+', new[number])));
        }
    }
    lines
}

fn range(before: usize, count: usize) -> String {
    match count {
        0 => format!("{before},0"),
        1 => format!("{}", before + 1),
        _ => format!("{},{count}", before + 1),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(0x570c),
            failure_persistence: None,
            cases: 2000,
            ..Config::default()
        })]

        #[test]
        fn hunks_turn_the_old_text_into_the_new(old in "([abc]\n){0,30}a?", new in "([abc]\n){0,30}a?") {
            let old_lines: Vec<_> = old.split_inclusive('\n').map(str::as_bytes).collect();
            let (mut patched, mut next) = (Vec::new(), 0);
            for hunk in hunks(old.as_bytes(), new.as_bytes()) {
                let start: usize = hunk.header[4..].split([',', ' ']).next().unwrap().parse().unwrap();
                let start = start.saturating_sub(1);
                patched.extend(&old_lines[next..start]);
                next = start;
                for (sign, line) in hunk.lines {
                    if sign != '+' {
                        prop_assert_eq!(line, old_lines[next]);
                        next += 1;
                    }
                    patched.extend((sign != '-').then_some(line));
                }
            }
            patched.extend(&old_lines[next..]);
            prop_assert_eq!(patched.concat(), new.as_bytes());
        }
    }
}
