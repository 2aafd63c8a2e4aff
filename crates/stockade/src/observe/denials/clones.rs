//! A local `git clone` links each object, and checks that the link has the inode number of its
//! source. In an overlay it has that of the source's new copy.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use stockade_policy::Denial;

use crate::request::environment::Environment;
use crate::view::{Entry, View};

const MESSAGE: &str = "fatal: hardlink different from source at";
const SUBJECT: &str = "a clone by hard links, which get new inode numbers in a draft";
const OTHER_WAYS: &str = "use `git clone --no-hardlinks`, or a file:// URL";

/// What `git -c` passes on. It adds to `GIT_CONFIG_COUNT`, which may carry the user's settings.
const VARIABLE: &str = "GIT_CONFIG_PARAMETERS";

/// Git decodes a URL, and takes any other character as it is.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

pub(super) fn denial(view: &View, environment: &Environment, errors: &str) -> Option<Denial> {
    let workspace = view.workspace.as_deref()?;
    let is_overlaid = view.entries.at(workspace) == Some(&Entry::Copy);
    if !is_overlaid || !errors.lines().any(|line| line.contains(MESSAGE)) {
        return None;
    }
    // A second value would replace the caller's own.
    let is_free = environment.iter().all(|(name, _)| name != VARIABLE);
    let Some(path) = workspace.to_str().filter(|_| is_free) else {
        return Some(Denial::new("unsupported", SUBJECT, &[]).with_recovery(OTHER_WAYS));
    };
    // Git copies from a URL, and still records the path as the remote.
    let key = format!(
        "url.file://{}.insteadOf",
        utf8_percent_encode(path, ESCAPED)
    );
    let quoted = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    let setting = format!("{VARIABLE}={}={}", quoted(&key), quoted(path));
    let denial = Denial::new("unsupported", SUBJECT, &["--env", &setting]);
    let recovery = format!("{}, or {OTHER_WAYS}", denial.recovery);
    Some(denial.with_recovery(recovery))
}
