//! Replaces the flags that `linux_landlock` would refuse. Its rules cover whole trees, so it cannot
//! grant a directory for writing and keep something in it unwritten.

use std::path::{Path, PathBuf};

use stockade_policy::{Denial, shell_words};

use crate::view::sensitive::sensitive_paths;
use crate::view::{Entry, View};

pub(super) fn without_refused_flags(view: &View, denial: Denial) -> Denial {
    let values = |flag: &str| -> Vec<&Path> {
        let pairs = denial.recovery_args.windows(2);
        let pairs = pairs.filter(|pair| pair[0] == flag);
        pairs.map(|pair| Path::new(&pair[1])).collect()
    };
    let (written, hidden) = (values("--write"), values("--hide"));
    let in_the_way = written.iter().find_map(|top| {
        let newly_hidden = hidden.iter().find(|it| it.starts_with(top));
        let kept = kept_in(view, top, &written).or(newly_hidden.map(|it| it.to_path_buf()));
        Some((*top, kept?))
    });
    let Some((top, kept)) = in_the_way else {
        return denial;
    };
    let subject = Path::new(&denial.subject);
    let instead = match subject.is_dir() {
        true => "use a directory with no such file in it, and grant that with --write".into(),
        false => format!(
            "use a directory with no such file in it, or make the file on the host, add {} and \
             write it in place (with cp or >, not mv or rm)",
            shell_words(["--write", &denial.subject])
        ),
    };
    let (top, kept) = (top.display(), kept.display());
    Denial::new(&denial.kind, &denial.subject, &[]).with_recovery(format!(
        "linux_landlock cannot grant {top}, since {kept} in it must stay unwritten; {instead}"
    ))
}

/// Something in `top` that would stay guarded, read-only or hidden if `written` were granted.
fn kept_in(view: &View, top: &Path, written: &[&Path]) -> Option<PathBuf> {
    if !top.is_dir() {
        return None;
    }
    let is_named = |path: &Path| {
        written.contains(&path)
            || (view.is_granted(path) && view.entries.at(path) == Some(&Entry::Write))
    };
    let workspace = (view.workspace.as_deref()).filter(|tree| tree.starts_with(top));
    let guarded = workspace.into_iter().chain([top]);
    let guarded =
        guarded.flat_map(|root| sensitive_paths(root, &Default::default()).unwrap_or_default());
    let read = view.entries.beneath(top);
    let read = read.filter(|(path, entry)| **entry == Entry::Read && view.is_granted(path));
    let others = read.map(|(path, _)| path).chain(view.withheld());
    let mut kept = guarded.chain(others.map(Path::to_owned));
    kept.find(|path| path.starts_with(top) && !is_named(path))
}
