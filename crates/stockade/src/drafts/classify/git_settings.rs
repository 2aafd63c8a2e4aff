//! Whether a change to a git directory's configuration can make the host run or trust anything.
//!
//! It is harmless only if every setting that it adds, changes or removes is known here.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::base::files::SMALL_FILE;
use crate::base::git::Setting;
use crate::drafts::git::{Side, Sides, follow, settings_in, work_tree_of};

/// Whatever their values, these name no program and no place. `*` stands for a subsection.
#[rustfmt::skip]
const INERT: &[&str] = &[
    "user.name", "user.email", "author.name", "author.email", "committer.name", "committer.email",
    "core.filemode", "core.logallrefupdates", "core.autocrlf", "core.eol", "core.safecrlf",
    "core.quotepath", "core.abbrev", "core.sparsecheckout", "core.sparsecheckoutcone",
    "index.sparse", "init.defaultbranch", "pull.rebase", "pull.ff", "merge.ff",
    "merge.conflictstyle", "rebase.autostash", "rebase.autosquash", "rerere.enabled",
    "rerere.autoupdate", "fetch.prune", "push.autosetupremote", "advice.detachedhead", "color.ui",
    "branch.*.merge", "branch.*.rebase", "branch.*.description",
    "remote.*.tagopt", "remote.*.prune",
    "submodule.active", "submodule.*.active",
    "lfs.repositoryformatversion", "lfs.*.access", "lfs.*.locksverify",
];

/// What `git init` and `git clone` write. In an existing repository they would change its meaning.
#[rustfmt::skip]
const FOUNDING: &[&str] = &[
    "core.repositoryformatversion", "core.bare", "core.ignorecase", "core.precomposeunicode",
    "core.symlinks", "extensions.objectformat", "extensions.refstorage", "remote.*.fetch",
    "remote.*.mirror",
];

/// Where the user's next fetch or push goes. A first value is harmless, and another is not.
const ADDRESSES: &[&str] = &["remote.*.url", "submodule.*.url"];
const UPSTREAM: &str = "branch.*.remote";

/// Those that git speaks itself. Any other is a program, `git-remote-SCHEME`.
const SCHEMES: &[&str] = &["https", "http", "ssh", "git", "file"];

/// `is_new` says whether the draft made the git directory that holds `file`.
pub fn is_harmless_change(sides: &Sides, file: &Path, is_new: bool) -> bool {
    let (Some(old), Some(new), Some(directory)) = (
        settings_in(&sides.before, file),
        settings_in(&sides.after, file),
        file.parent(),
    ) else {
        return false;
    };
    let [old_rest, new_rest] = [(&sides.before, &old), (&sides.after, &new)].map(|(side, all)| {
        let (work_tree, remotes) = (work_tree_of(side, directory), remotes(all));
        // Only then is this the claim that is checked against the tree.
        let may_name_tree =
            file.ends_with("config") && side.node(&directory.join("gitdir")).is_none();
        let is_known = |setting: &Setting| {
            let value = setting.value.as_deref().unwrap_or_default();
            match setting.pattern().as_str() {
                key if INERT.contains(&key) || (is_new && FOUNDING.contains(&key)) => true,
                key if ADDRESSES.contains(&key) => is_plain_name(setting) && is_plain_url(value),
                UPSTREAM => value == b"." || remotes.contains(value),
                "remote.*.fetch" => is_tracking(&setting.text()),
                "core.worktree" if may_name_tree => {
                    work_tree.is_some() && follow(directory, value) == work_tree
                }
                _ => false,
            }
        };
        all.iter().filter(|it| !is_known(it)).collect::<Vec<_>>()
    });
    old_rest == new_rest && !redirects(&old, &new) && is_written_by_git(sides, file)
}

fn remotes(settings: &[Setting]) -> HashSet<&[u8]> {
    let urls = settings.iter().filter(|it| it.pattern() == "remote.*.url");
    urls.filter_map(|it| it.subsection.as_deref()).collect()
}

/// Whether the user's next fetch or push could go to another place than before. Removing an
/// address counts, since a later draft could give the name a new one.
fn redirects(old: &[Setting], new: &[Setting]) -> bool {
    type Values<'a> = HashMap<&'a [u8], Vec<&'a [u8]>>;
    fn values<'a>(settings: &'a [Setting], key: &str) -> Values<'a> {
        let mut values = Values::new();
        for setting in settings.iter().filter(|it| it.pattern() == key) {
            let name = setting.subsection.as_deref().unwrap_or_default();
            (values.entry(name).or_default()).push(setting.value.as_deref().unwrap_or_default());
        }
        values
    }
    let both = |key| (values(old, key), values(new, key));
    let (had, has) = both("remote.*.url");
    let (had_modules, has_modules) = both("submodule.*.url");
    let (followed, follows) = both(UPSTREAM);
    // With no upstream, git takes `origin`, or else the only remote.
    let origin = &b"origin"[..];
    let is_default = |name: &&[u8]| {
        *name == b"."
            || had.is_empty()
            || (had.contains_key(name) && (*name == origin || had.len() == 1))
    };
    had.iter().any(|(name, urls)| has.get(name) != Some(urls))
        || (has.contains_key(origin) && !is_default(&origin))
        || (has_modules.iter())
            .any(|(name, urls)| had_modules.get(name).is_some_and(|it| it != urls))
        || (follows.iter())
            .any(|(branch, to)| followed.get(branch) != Some(to) && !to.iter().all(is_default))
}

/// Git looks an argument up as a remote before it takes it for a URL or a path.
fn is_plain_name(setting: &Setting) -> bool {
    let name = setting.subsection.as_deref().unwrap_or_default();
    !name.contains(&b':') && !name.starts_with(b"/") && !name.starts_with(b".")
}

/// No helper program, and nothing that `ssh` could take for an option or pass to a shell.
fn is_plain_url(url: &[u8]) -> bool {
    let url = String::from_utf8_lossy(url);
    let is_host = |host: &str| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-@:".contains(c);
        host.chars().all(is_plain) && !host.starts_with('-') && !host.contains("@-")
    };
    let has_plain_start = match (url.split_once("://"), url.split_once(':')) {
        (Some((scheme, rest)), _) => {
            SCHEMES.contains(&scheme) && rest.split('/').next().is_some_and(is_host)
        }
        (None, Some((host, path))) => !path.starts_with('-') && is_host(host),
        (None, None) => !url.starts_with('-'),
    };
    has_plain_start && !url.contains("::") && !url.contains(char::is_control)
}

/// A fetch into any other place would overwrite the user's own branches.
fn is_tracking(refspec: &str) -> bool {
    (refspec.split_once(':')).is_some_and(|(_, local)| local.starts_with("refs/remotes/"))
}

/// Git adds only headers and indented assignments. Any other line has no reason to be there.
fn is_written_by_git(sides: &Sides, file: &Path) -> bool {
    let text = |side: &Side| side.read(file, SMALL_FILE).unwrap_or_default();
    let (old, new) = (text(&sides.before), text(&sides.after));
    let old: HashSet<_> = old.split(|byte| *byte == b'\n').collect();
    let mut lines = new.split(|byte| *byte == b'\n');
    lines.all(|line| matches!(line, [] | [b'[' | b'\t', ..]) || old.contains(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_url_starts_no_helper_and_passes_no_option() {
        for url in [
            "https://a.invalid:8443/b.git",
            "ssh://git@a.invalid/b",
            "git@a.invalid:b/c.git",
            "file:///a b",
            "../a b",
        ] {
            assert!(is_plain_url(url.as_bytes()), "{url}");
        }
        for url in [
            "ext::sh -c true",
            "helper://a",
            "HTTPS://a.invalid",
            "ssh://-oProxyCommand=a/b",
            "ssh://%2doption/b",
            "ssh://`a`/b",
            "me@-o:b",
            "a.invalid:-b",
            "--upload-pack=a",
            "https://a.invalid/\nhost=b",
        ] {
            assert!(!is_plain_url(url.as_bytes()), "{url}");
        }
    }
}
