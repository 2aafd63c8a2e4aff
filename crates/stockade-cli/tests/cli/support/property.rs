//! Seeded property tests.

use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::is_root;

/// Each user gets other cases, and `STOCKADE_TEST_CASES` asks for a longer search.
pub fn runner(seed: u64, cases: u32) -> TestRunner {
    let asked = std::env::var("STOCKADE_TEST_CASES").map(|cases| cases.parse().unwrap());
    TestRunner::new(Config {
        cases: asked.unwrap_or(cases),
        rng_seed: RngSeed::Fixed(seed + u64::from(is_root())),
        failure_persistence: None,
        // A failure is shrunk for about as long as a few searches take.
        max_shrink_iters: cases * 3,
        ..Config::default()
    })
}
