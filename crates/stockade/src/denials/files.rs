//! Checks a complaint against the view.
//!
//! A denial may be read by whoever wrote the command, so it must not depend on whether something
//! that the command cannot see exists.

use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use super::complaints::{self, Cause, Complaint};
use crate::Denial;
use crate::view::{Entry, View};

/// A build can complain of thousands of paths, and the first few name the cause.
const MAX_FILE_DENIALS: usize = 16;

/// The denials behind the complaints in `output`.
pub(super) fn denials(
    view: &View,
    directory: &Path,
    stand_ins: Option<&[PathBuf]>,
    command: &str,
    output: &str,
) -> Vec<Denial> {
    let judge = Judge {
        view,
        directory,
        command,
        stand_ins,
    };
    let mut files = Vec::new();
    for complaint in complaints::find(output) {
        files.extend(judge.denial(&complaint).filter(|new| !files.contains(new)));
        if files.len() == MAX_FILE_DENIALS {
            break;
        }
    }
    files
}

struct Judge<'a> {
    pub view: &'a View,
    pub directory: &'a Path,
    pub command: &'a str,
    pub stand_ins: Option<&'a [PathBuf]>,
}

impl Judge<'_> {
    pub fn denial(&self, complaint: &Complaint<'_>) -> Option<Denial> {
        let path = self.view.follow(self.directory, complaint.path.as_ref())?;
        let stand_ins = self.stand_ins.into_iter().flatten().map(AsRef::as_ref);
        let mut own = ["/proc", "/dev"]
            .map(Path::new)
            .into_iter()
            .chain(stand_ins);
        if own.any(|own| path.starts_with(own)) {
            return None;
        }
        let writes = complaint.speaks_of_writing || writes_to(self.command, complaint.path);
        if let Some(why) = self.view.why_hidden(&path) {
            return Some(Denial::new("hidden", path.to_str()?, &[]).with_recovery(why));
        }
        match self.view.entries.covering(&path) {
            _ if self.stand_ins.is_some() => self.without_mounts(&path, complaint, writes),
            Some((root, entry)) if entry.shows_host() => {
                self.in_view(&path, root, entry, complaint.cause, writes)
            }
            covering => self.out_of_view(&path, covering, complaint, writes),
        }
    }

    /// The command sees the host's own paths, and a wall answers "permission denied" where the
    /// caller would have had leave. What exists is no secret there.
    fn without_mounts(
        &self,
        path: &Path,
        complaint: &Complaint<'_>,
        writes: bool,
    ) -> Option<Denial> {
        let (subject, caller_may) = (path.to_str()?, |path, right| access(path, right).is_ok());
        let nearest = path.ancestors().find(|at| at.exists())?;
        let is_socket = path.metadata().is_ok_and(|it| it.file_type().is_socket());
        let covering = self.view.entries.covering(path);
        let is_read = !writes && !is_socket && nearest == path && !self.view.shows(path);
        let right = if is_read {
            Access::READ_OK
        } else {
            Access::WRITE_OK
        };
        if complaint.cause != Cause::Forbidden || !caller_may(nearest, right) {
            return None;
        }
        let advice = |recovery| Some(Denial::new("write", subject, &[]).with_recovery(recovery));
        match covering {
            Some((_, Entry::Socket)) => None,
            _ if is_socket => Some(Denial::new("socket", subject, &["--socket", subject])),
            _ if is_read => Some(Denial::new("read", subject, &["--read", subject])),
            Some((_, Entry::Copy)) if complaint.path.starts_with('/') => {
                advice("that is the real tree; use a relative path, which leads to the copy")
            }
            Some((_, Entry::Copy | Entry::Write)) => None,
            Some((root, Entry::Read)) if self.view.workspace.as_deref() == Some(root) => {
                advice("drop --read-only")
            }
            Some((root, Entry::Private(_))) if root == nearest => {
                advice("write in $TMPDIR or $HOME")
            }
            _ => self.write(path),
        }
    }

    fn in_view(
        &self,
        path: &Path,
        root: &Path,
        entry: &Entry,
        cause: Cause,
        writes: bool,
    ) -> Option<Denial> {
        let subject = path.to_str()?;
        let caller_may = |right| access(path, right).is_ok();
        let found = path.metadata().ok();
        let is_socket = found
            .as_ref()
            .is_some_and(|found| found.file_type().is_socket());
        // Only root's command has fewer rights to the system than its caller.
        let is_stranger = *entry == Entry::System && rustix::process::geteuid().is_root();
        match cause {
            Cause::Forbidden if is_socket && *entry != Entry::Socket => {
                caller_may(Access::WRITE_OK)
                    .then(|| Denial::new("socket", subject, &["--socket", subject]))
            }
            Cause::ReadOnly
                if *entry == Entry::Read && self.view.workspace.as_deref() == Some(root) =>
            {
                Some(Denial::new("write", subject, &[]).with_recovery("drop --read-only"))
            }
            Cause::ReadOnly if matches!(entry, Entry::System | Entry::Read) => self.write(path),
            Cause::Forbidden if is_stranger && writes => self.write(path),
            Cause::Forbidden if is_stranger => {
                let is_closed =
                    |at: &Path| at.metadata().is_ok_and(|found| found.mode() & 0o005 == 0);
                let closed = path.ancestors().filter(|at| is_closed(at)).last()?;
                Some(Denial::new("read", subject, &["--read", closed.to_str()?]))
            }
            _ => None,
        }
    }

    /// A grant takes a path that exists, so a new one needs the directory that it goes in.
    fn write(&self, path: &Path) -> Option<Denial> {
        let granted = path.ancestors().find(|at| at.exists())?;
        let is_grantable = !granted.starts_with("/sys");
        is_grantable.then_some(Denial::new(
            "write",
            path.to_str()?,
            &["--write", granted.to_str()?],
        ))
    }

    fn out_of_view(
        &self,
        path: &Path,
        covering: Option<(&Path, &Entry)>,
        complaint: &Complaint<'_>,
        writes: bool,
    ) -> Option<Denial> {
        let subject = path.to_str()?;
        // The command may have changed directory, and a bare word may be no path at all.
        if !complaint.path.starts_with(['/', '.']) {
            return None;
        }
        let base = match (covering, complaint.cause) {
            (None, Cause::ReadOnly | Cause::Missing) => Path::new("/"),
            (Some((root, Entry::Private(_))), Cause::Missing) => root,
            _ => return None,
        };
        // Anyone may list `/` and `/tmp`, so their entries are no secret. Without one, the command
        // would have failed on the host as well.
        let top = base.join(path.strip_prefix(base).ok()?.iter().next()?);
        let is_public = !base.starts_with(&self.view.home);
        let is_absent = is_public && top.symlink_metadata().is_err();
        if complaint.cause == Cause::ReadOnly && is_absent {
            let recovery = format!(
                "make {} on the host, and grant it with --write",
                top.display()
            );
            return Some(Denial::new("write", subject, &[]).with_recovery(recovery));
        }
        let leads_to_view = self.view.entries.beneath(path).next().is_some();
        if is_absent || (leads_to_view && complaint.cause == Cause::Missing) {
            return None;
        }
        if !writes && complaint.cause != Cause::ReadOnly {
            let is_socket = path
                .extension()
                .is_some_and(|end| end == "sock" || end == "socket");
            let (kind, flag) = if is_socket {
                ("socket", "--socket")
            } else {
                ("read", "--read")
            };
            return Some(Denial::new(kind, subject, &[flag, subject]));
        }
        let is_whole = path == top || complaint.path.ends_with('/');
        let granted = if is_whole { path } else { path.parent()? };
        Some(Denial::new(
            "write",
            subject,
            &["--write", granted.to_str()?],
        ))
    }
}

/// Shells and interpreters report a failed write as they do a failed read. The command's own
/// text may tell the two apart.
fn writes_to(command: &str, path: &str) -> bool {
    const QUOTES: [char; 3] = ['\'', '"', ' '];
    command.match_indices(path).any(|(start, _)| {
        let before = command[..start].trim_end_matches(QUOTES);
        let after = command[start + path.len()..].trim_start_matches(QUOTES);
        let mode = after.strip_prefix(',').unwrap_or_default();
        let mode = mode
            .trim_start()
            .trim_start_matches("mode=")
            .strip_prefix(['\'', '"']);
        let mut writers = [">", " -o", "writeFileSync(", "appendFileSync("].iter();
        writers.any(|writer| before.ends_with(writer))
            || after.starts_with(").write_")
            || mode.is_some_and(|mode| mode.starts_with(['w', 'a', 'x']))
    })
}
