//! The line that says what a run changed.

use stockade::{Changes, UNNAMED_DRAFTS_KEPT};
use stockade_policy::shell_words;

/// Caches are never mentioned, and nobody is asked to apply what git ignores.
pub fn summary(changes: &Changes, is_named: bool) -> Option<String> {
    let counts = match (changes.edits(), changes.ignored - changes.caches()) {
        (Some(edits), 0) => edits,
        (Some(edits), ignored) => format!("{edits} (and {ignored} git-ignored)"),
        (None, 0) => return None,
        (None, ignored) => {
            let noun = if ignored == 1 { "change" } else { "changes" };
            let draft = shell_words([changes.draft.as_ref()?]);
            return Some(format!("{ignored} git-ignored {noun} in draft {draft}"));
        }
    };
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
