//! The line that says what a run changed.

use stockade::{Changes, UNNAMED_DRAFTS_KEPT};
use stockade_policy::shell_words;

pub fn summary(changes: &Changes, is_named: bool) -> Option<String> {
    let counts = [
        (changes.added, "added"),
        (changes.modified, "modified"),
        (changes.deleted, "deleted"),
    ];
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    let counts: Vec<String> = counts
        .map(|(count, kind)| format!("{count} {kind}"))
        .collect();
    let counts = (!counts.is_empty()).then(|| counts.join(", "))?;
    Some(match &changes.draft {
        None => format!("{counts}, on a copy that was discarded"),
        Some(name) if is_named => {
            let name = shell_words([name]);
            format!(
                "{counts} in draft {name}; see `stockade diff {name}`, keep with `stockade apply {name}`"
            )
        }
        Some(id) => format!(
            "{counts} in draft {id}; see `stockade diff`, keep with `stockade apply` \
             (only the newest {UNNAMED_DRAFTS_KEPT} unnamed drafts stay)"
        ),
    })
}
