//! One grant with another workspace, named by someone who may choose nothing else.

use std::path::{Path, PathBuf};

use stockade_policy::{GrantSet, SandboxError};

use super::{Entry, View};
use crate::base::places::Places;
use crate::base::resolve::resolve;

/// The most specific path wins, so a workspace could undo what the rest of `grant` withholds.
pub(crate) fn with_workspace(grant: &GrantSet, named: &Path) -> Result<GrantSet, SandboxError> {
    let action = || format!("use the workspace {:.200}", named.to_string_lossy());
    let refuse =
        |subject: &str, recovery: &str| Err(SandboxError::denied(action(), subject, recovery));
    let found = resolve(named).map_err(|error| {
        let recovery = "name a directory that exists and that you can reach";
        SandboxError::invalid_args(action(), error.to_string(), recovery)
    })?;
    let places = Places::locate()?;
    let mut view = View::default();
    view.add_grants(grant, &places)?;
    if view.workspace.as_ref() == Some(&found.path) {
        return Ok(grant.clone());
    }

    let trees = view
        .paths_with(Entry::Write)
        .chain(view.workspace.as_deref());
    if let Some(link) = { trees }.find_map(|tree| found.escape_from(tree)) {
        let (subject, recovery) = found.distrust(link);
        return refuse(&subject, &recovery);
    }
    let nearest_grant = (found.path.ancestors()).find(|at| view.is_granted(at));
    if nearest_grant.is_none() && is_private(&found.path, &places.home) {
        let subject = "it holds your own settings and secrets";
        return refuse(
            subject,
            "name a project's directory, or grant this one with --read",
        );
    }
    for pattern in &grant.hide {
        // The run itself refuses a pattern that cannot be read.
        let named = view.named_by(pattern, &places).unwrap_or_default();
        view.withheld.extend(named.into_iter().map(|it| it.path));
    }
    if view.withholds(&found.path) {
        return refuse("it is hidden", "drop the --hide that covers it");
    }

    let mut rebased = grant.clone().workspace(&found.path);
    // What the host would run stays read-only where the first workspace is written in place.
    // A grant would show one that is hidden.
    let inside = (view.workspace.iter()).flat_map(|tree| view.entries.beneath(tree));
    let guarded = inside.filter(|(path, _)| view.guards(path) && !view.withholds(path));
    rebased.read.extend(guarded.map(|(path, _)| path.into()));
    let is_inside_a_write =
        |tree: &&PathBuf| matches!(view.entries.above(tree), Some((_, Entry::Write)));
    let first = (view.workspace.iter().chain(&view.git_directory)).filter(|_| grant.read_only);
    rebased
        .read
        .extend(first.filter(is_inside_a_write).cloned());
    Ok(rebased)
}

/// The home directory, what holds it, and its dot directories.
fn is_private(path: &Path, home: &Path) -> bool {
    let inside = path.strip_prefix(home).map(Path::as_os_str);
    home.starts_with(path) || inside.is_ok_and(|rest| rest.as_encoded_bytes().starts_with(b"."))
}
