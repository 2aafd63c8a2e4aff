//! The scanner finds faults that are planted in a small crate, and none in a sound one.

use crate::imports::imports;
use crate::{modules, rules};

const SOUND: &[(&str, &str)] = &[
    ("lib.rs", "mod high; mod low; pub use high::Top;"),
    (
        "high/mod.rs",
        "mod left; mod right; pub struct Top; pub use left::Left; pub use right::Right;",
    ),
    ("high/left.rs", "use super::{Right, Top}; pub struct Left;"),
    (
        "high/right.rs",
        "use crate::low; pub struct Right(low::Low);",
    ),
    (
        "low.rs",
        r##"
        #[cfg_attr(windows, path = "low_windows.rs")]
        mod system;
        #[cfg(all(test, unix))]
        mod tests;
        pub struct Low;
        "##,
    ),
    ("low/system.rs", ""),
    ("low/tests.rs", "use crate::high::Top;"),
    ("low_windows.rs", ""),
];

/// The violations in the sound crate, once `addition` is put at the end of `file`.
fn violations(file: &str, addition: &str, strict: &str) -> Vec<String> {
    let sources = SOUND.iter().map(|&(name, text)| {
        let addition = if name == file { addition } else { "" };
        (name.to_owned(), format!("{text}\n{addition}"))
    });
    let modules = modules::read(&sources.collect());
    let imports = imports(&modules);
    let upward = rules::against_layers(&[&["high"], &["low"]], &modules, &imports);
    [upward, rules::cycles(strict, &imports)].concat()
}

#[test]
fn comments_strings_and_tests_are_no_imports() {
    let addition = r##"
        // use crate::high::Top;
        /* /* nested */ crate::high::Top */
        const QUOTE: char = '"';
        const TEXTS: [&'static str; 2] = ["\" crate::high::Top", r#"" crate::high::Top"#];
        #[cfg(test)]
        mod more { use crate::high::Top; }
    "##;
    assert_eq!(violations("low.rs", addition, "high"), [""; 0]);
}

#[test]
fn an_upward_import_is_found() {
    for (file, addition, written) in [
        (
            "low.rs",
            "use crate::{high::{Top as T}};",
            "crate::high::Top",
        ),
        ("low.rs", "fn f() { super::high::go() }", "super::high::go"),
        ("low.rs", "mod a { use crate::high::*; }", "crate::high"),
        (
            "low_windows.rs",
            "use crate::high::Top;",
            "crate::high::Top",
        ),
    ] {
        let expected = format!("{file} imports {written}, but high is above low");
        assert_eq!(violations(file, addition, "")[0], expected);
    }
}

#[test]
fn an_import_through_the_root_is_found() {
    let found = violations("high/left.rs", "use crate::Top;", "");
    assert_eq!(found, ["high/left.rs imports crate::Top through lib.rs"]);
}

#[test]
fn a_module_in_no_layer_is_found() {
    let found = violations("lib.rs", "mod stray {}", "");
    assert_eq!(found, ["stray is in no layer"]);
}

#[test]
fn a_cycle_through_reexports_is_found() {
    let expected = "cycle: high::left -> high::right -> high::left
    high/left.rs imports super::Right
    high/right.rs imports crate::high::Left";
    let found = violations("high/right.rs", "use crate::high::Left;", "");
    assert_eq!(found, [expected]);
}

#[test]
fn a_cycle_with_the_parent_counts_only_where_that_is_asked_for() {
    let addition = "fn make() -> Left { Left }";
    assert_eq!(violations("high/mod.rs", addition, ""), [""; 0]);
    let expected = "cycle: high::left -> high::self -> high::left
    high/left.rs imports super::Top
    high/mod.rs imports Left";
    assert_eq!(violations("high/mod.rs", addition, "high"), [expected]);
}

#[test]
fn a_forbidden_import_is_found() {
    let sources = SOUND.iter().map(|&(name, text)| (name.into(), text.into()));
    let imports = imports(&modules::read(&sources.collect()));
    assert_eq!(rules::between("low", &["high"], &imports), [""; 0]);
    let found = rules::between("high", &["low"], &imports);
    let expected = ["crate::low", "low::Low"].map(|it| format!("high/right.rs imports {it}"));
    assert_eq!(found, expected);
}
