use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::{Masker, Needles, swapped};
use crate::request::secrets::{Lent, placeholder};

const VALUE: &str = "made/up+made/up";

fn lent(name: &str, value: &str) -> Lent {
    Lent {
        name: name.into(),
        value: value.into(),
        placeholder: placeholder(b"seed", name),
        destinations: Vec::new(),
        is_variable: true,
    }
}

fn needles(value: &str) -> Arc<Needles> {
    Needles::new([value].into_iter()).into()
}

/// What comes out for each piece of `size` bytes, and at the end.
fn through(value: &str, text: &str, size: usize, flushes: bool) -> Vec<Vec<u8>> {
    let mut masker = Masker::new(needles(value));
    let mut pieces = Vec::new();
    for piece in text.as_bytes().chunks(size) {
        pieces.push(masker.push(piece).to_vec());
        pieces.extend(flushes.then(|| masker.flush().to_vec()));
    }
    pieces.push(masker.flush().to_vec());
    pieces
}

fn text() -> impl Strategy<Value = String> {
    let pieces = select(vec![VALUE, "made/up+", "made", "/", "\n", " ", "x"]);
    prop::collection::vec(pieces, 0..12).prop_map(|it| it.concat())
}

#[test]
fn the_usual_spellings_are_masked() {
    for (text, expected) in [(r"made\/up+made\/up", 17), ("made%2Fup%2Bmade%2Fup", 21)] {
        assert_eq!(
            needles(VALUE).masked(text.as_bytes()),
            Some(vec![b'*'; expected])
        );
    }
    assert_eq!(needles(VALUE).masked(b"made/up+made/u"), None);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(0x5ec), failure_persistence: None, ..Config::default() })]

    #[test]
    fn each_placeholder_becomes_its_own_secret_and_nothing_else_changes(
        parts in prop::collection::vec((0..4usize, "[ -~]{0,6}"), 0..6), is_basic: bool,
    ) {
        let all = [lent("A", VALUE), lent("B", &placeholder(b"seed", "A")), lent("C", "for another host")];
        let spelt = |pick: fn(&Lent) -> &String| {
            let part = |(which, text): &(usize, String)| match all.get(*which) {
                Some(other) if other.name == "C" => format!("{}{text}", other.placeholder),
                Some(secret) => format!("{}{text}", pick(secret)),
                None => format!("{}!{text}", &all[0].placeholder[..40]),
            };
            let whole = String::from_iter(parts.iter().map(part));
            if is_basic { format!("Basic {}", STANDARD.encode(whole)) } else { whole }
        };
        let (sent, expected) = (spelt(|it| &it.placeholder), spelt(|it| &it.value));
        let found = swapped(sent.as_bytes(), &[&all[0], &all[1]]);
        prop_assert_eq!(found, (sent != expected).then(|| expected.into_bytes()));
    }

    #[test]
    fn a_stream_is_masked_alike_however_it_is_cut(text in text(), size in 1..20usize) {
        let whole = needles(VALUE).masked(text.as_bytes()).unwrap_or(text.clone().into());
        prop_assert_eq!(through(VALUE, &text, size, false).concat(), whole);
        let hasty = String::from_utf8(through(VALUE, &text, size, true).concat()).unwrap();
        prop_assert!(hasty.len() == text.len() && !hasty.contains(VALUE));
    }

    #[test]
    fn a_near_guess_passes_just_as_a_wild_one_does(text in text(), size in 1..20usize) {
        let text = text.replace(VALUE, &VALUE[..VALUE.len() - 1]);
        prop_assume!(!text.contains(VALUE));
        prop_assert_eq!(through(VALUE, &text, size, false), through("some/de+else/ab", &text, size, false));
    }

    #[test]
    fn a_line_that_has_ended_is_not_held_back(text in text()) {
        let line = text + "\n";
        prop_assert_eq!(Masker::new(needles(VALUE)).push(line.as_bytes()).len(), line.len());
    }

    #[test]
    fn it_is_found_anywhere_in_base64(before in "[a-z:]{0,5}", after in "[a-z]{0,5}") {
        let encoded = STANDARD.encode(format!("{before}{VALUE}{after}"));
        let masked = needles(VALUE).masked(encoded.as_bytes()).unwrap();
        prop_assert!(masked.iter().filter(|it| **it == b'*').count() >= VALUE.len() * 8 / 6 - 1);
    }
}
