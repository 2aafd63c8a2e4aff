//! Hidden files that git would still show.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use stockade_policy::shell_words;
use stockade_policy::summary::HELD_BY_HISTORY;

use crate::base::files::{Node, Tree};
use crate::base::git::{common_directory, git_directory};
use crate::base::os::from_bytes;
use crate::base::sync::lock;
use crate::base::text::some_paths;
use crate::drafts::Index;
use crate::view::View;

/// The last index and the paths that were looked for in it, with those that it has. A batch asks
/// the same for each line.
static LAST: Mutex<Option<(Question, Vec<PathBuf>)>> = Mutex::new(None);

type Question = (Node, Vec<PathBuf>);

/// A sentence, if the workspace's repository tracks something that `--hide` covers.
pub fn note(view: &View) -> Option<String> {
    let top = view.workspace.as_deref()?;
    let inside = view.hidden_by_flag().flat_map(|it| it.strip_prefix(top));
    let hidden = Vec::from_iter(inside.map(PathBuf::from));
    let common = (!hidden.is_empty()).then(|| common_directory(top))?;
    let own = view
        .shows(&common.join("objects"))
        .then(|| Tree::open(&git_directory(top)))?
        .ok()?;
    let question = (own.node("index".as_ref()).ok()??, hidden);
    let mut last = lock(&LAST);
    last.take_if(|(asked, _)| *asked != question);
    let (_, tracked) = last.get_or_insert_with(|| {
        let tracked = tracked_among(&question.1, &own);
        (question, tracked)
    });
    let flag = shell_words(["--hide", &common.to_string_lossy()]);
    (!tracked.is_empty()).then(|| {
        let paths = some_paths(&*tracked);
        format!("{HELD_BY_HISTORY} {paths}, and `git show` can read it; {flag} hides that too")
    })
}

fn tracked_among(hidden: &[PathBuf], git_directory: &Tree) -> Vec<PathBuf> {
    let mut untracked: HashSet<&Path> = hidden.iter().map(PathBuf::as_path).collect();
    let index = Index::read(git_directory, "index".as_ref()).unwrap_or_default();
    index.for_each_path(|path| {
        (Path::new(&from_bytes(path)).ancestors()).for_each(|at| _ = untracked.remove(at));
    });
    Vec::from_iter(
        hidden
            .iter()
            .filter(|it| !untracked.contains(&***it))
            .cloned(),
    )
}
