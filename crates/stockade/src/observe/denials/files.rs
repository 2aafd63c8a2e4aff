//! Checks a complaint against the view.
//!
//! A denial may be read by whoever wrote the command. So of what the command cannot see, it tells
//! only where programs and packages are, and never whether some other file exists.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use stockade_policy::Denial;

use super::complaints::{self, Cause, Complaint};
use super::intent::{Intent, with_home, words_of};
use super::recoveries::{to_connect, to_read, to_write};
use super::stand_ins::{Place, StandIns};
use crate::base::paths::{is_program, is_socket};
use crate::request::environment::Environment;
use crate::view::{Entry, View};

/// A build can complain of thousands of paths, and the first few name the cause.
const MAX_FILE_DENIALS: usize = 16;

pub(super) struct Judge<'a> {
    pub view: &'a View,
    pub directory: &'a Path,
    pub environment: &'a Environment,
    pub command: &'a str,
    pub stand_ins: Option<&'a StandIns>,
    /// A command that succeeded did without the files that it missed. A shell line, though, goes on
    /// after a program that it could not find.
    pub has_failed: bool,
}

impl Judge<'_> {
    /// The denials behind the complaints in `output`.
    pub fn denials(&self, output: &str) -> Vec<Denial> {
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        let complaints = complaints::find(output).into_iter();
        for complaint in complaints.filter(|it| seen.insert(*it)) {
            let denial = (self.guarded(&complaint))
                .or_else(|| self.by_path(&complaint))
                .or_else(|| self.missed_by_name(&complaint));
            found.extend(denial.filter(|new| !found.contains(new)));
            if found.len() == MAX_FILE_DENIALS {
                break;
            }
        }
        found
    }

    fn locate(&self, named: &str) -> Option<(PathBuf, Place)> {
        let (view, named) = (self.view, Path::new(named));
        let (path, place) = match self.stand_ins {
            Some(stand_ins) => stand_ins.real(&view.home, self.directory, named)?,
            None => (named.into(), Place::Host),
        };
        let path = view.follow(self.directory, &path)?;
        let is_kernels = path.starts_with("/proc") || path.starts_with("/dev");
        (!is_kernels).then_some((path, place))
    }

    /// What the command's words do to a path, which they may spell from the home.
    fn meant(&self, named: &str) -> Intent {
        let home = self.stand_ins.map_or(&self.view.home, |it| &it.home);
        let expanded = with_home(self.command, &home.to_string_lossy());
        Intent::of_command(self.command, named).max(Intent::of_command(&expanded, named))
    }

    fn by_path(&self, complaint: &Complaint<'_>) -> Option<Denial> {
        let (mut path, place) = self.locate(complaint.path)?;
        let mut complaint = *complaint;
        if complaint.cause == Cause::NoModule {
            complaint.cause = Cause::Missing;
            // A module is named without its extension.
            let mut files = ["js", "rb"]
                .iter()
                .map(|end| path.with_added_extension(end));
            path = files.find(|file| file.is_file()).unwrap_or(path);
        }
        let with_slash = format!("{}/", complaint.path);
        if complaint.cause == Cause::NoDirectory {
            if self.stand_ins.is_some() && !path.is_dir() {
                return None;
            }
            complaint = Complaint {
                path: &with_slash,
                cause: Cause::Missing,
                intent: Intent::Write,
            };
        }
        // A hermetic run is told which tool to declare instead.
        let is_tool = !self.view.is_hermetic && is_program(&path);
        if !self.has_failed && !is_tool {
            return None;
        }
        if let Some(why) = self.view.why_hidden(&path) {
            let denial = Denial::new("hidden", path.to_str()?, &[]).with_recovery(why);
            return self.has_failed.then_some(denial);
        }
        complaint.intent = complaint.intent.max(self.meant(complaint.path));
        let is_run = complaint.intent == Intent::Read
            && matches!(complaint.cause, Cause::Missing | Cause::Forbidden);
        // A script that is in view fails in its own name when its interpreter is not.
        if is_run
            && is_tool
            && self.view.shows(&path)
            && let Some(denial) = to_read(self.view, &path)
        {
            return Some(denial);
        }
        match self.view.entries.covering(&path) {
            _ if self.stand_ins.is_some() => self.without_mounts(&path, place, &complaint),
            Some((root, entry)) if entry.shows_host() => {
                self.in_view(&path, root, entry, &complaint)
            }
            covering => self.out_of_view(&path, covering, &complaint),
        }
    }

    /// The command sees the host's own paths, and the sandbox answers "permission denied" where the
    /// caller would have been allowed. What exists is no secret there.
    fn without_mounts(
        &self,
        path: &Path,
        place: Place,
        complaint: &Complaint<'_>,
    ) -> Option<Denial> {
        let (subject, caller_may) = (path.to_str()?, |path, right| access(path, right).is_ok());
        let nearest = path.ancestors().find(|at| at.exists())?;
        let is_socket = is_socket(path);
        let (covering, is_shown) = (self.view.entries.covering(path), self.view.shows(path));
        let reads = complaint.intent == Intent::Read;
        let is_read = reads && !is_socket && nearest == path && !is_shown;
        let is_original = matches!(covering, Some((_, Entry::Copy))) && place == Place::Host;
        let right = if is_read || (reads && is_original) {
            Access::READ_OK
        } else {
            Access::WRITE_OK
        };
        // Beside a stand-in, what is not granted is missing instead.
        let is_absent = matches!(place, Place::Linked | Place::Astray)
            && complaint.cause == Cause::Missing
            && (nearest == path || (!reads && Some(nearest) == path.parent()))
            && (!is_shown || place == Place::Astray);
        if (complaint.cause != Cause::Forbidden && !is_absent) || !caller_may(nearest, right) {
            return None;
        }
        let kind = if reads && (is_absent || is_original) {
            "read"
        } else {
            "write"
        };
        let advice = |recovery| Some(Denial::new(kind, subject, &[]).with_recovery(recovery));
        match covering {
            _ if place == Place::Astray => {
                advice("the copy is elsewhere, so name it by its absolute path, and grant that")
            }
            Some((_, Entry::Socket)) => None,
            _ if is_socket => Some(to_connect(subject)),
            _ if is_read => to_read(self.view, path),
            Some((_, Entry::Copy)) if place == Place::Host && complaint.path.starts_with('/') => {
                advice("that is the real tree; use a relative path, which leads to the copy")
            }
            Some((_, Entry::Write)) if complaint.intent == Intent::Replace => {
                let granted = self.directory_to_change(path)?;
                let is_new = !matches!(
                    self.view.entries.covering(&granted),
                    Some((_, Entry::Write))
                );
                to_write(self.view, path, &granted).filter(|_| is_new)
            }
            Some((_, Entry::Copy | Entry::Write)) => None,
            Some((root, Entry::Read)) if self.view.workspace.as_deref() == Some(root) => {
                advice("drop --read-only")
            }
            Some((_, Entry::Private(_))) if nearest == self.view.scratch_directory() => {
                let mut denial = Denial::new(kind, subject, &["--write", nearest.to_str()?]);
                denial.recovery += ", which shares the host's; or write in $TMPDIR";
                Some(denial)
            }
            Some((root, Entry::Private(_))) if root == nearest => {
                advice("write in $TMPDIR or $HOME")
            }
            _ => self.write(path, complaint.intent),
        }
    }

    fn in_view(
        &self,
        path: &Path,
        root: &Path,
        entry: &Entry,
        complaint: &Complaint<'_>,
    ) -> Option<Denial> {
        let subject = path.to_str()?;
        let caller_may = |right| access(path, right).is_ok();

        // Only root's command has fewer rights to the system than its caller.
        let is_stranger = *entry == Entry::System && rustix::process::geteuid().is_root();
        let intent = complaint.intent;
        match complaint.cause {
            Cause::Forbidden | Cause::Refused if is_socket(path) && *entry != Entry::Socket => {
                caller_may(Access::WRITE_OK).then(|| to_connect(subject))
            }
            Cause::ReadOnly
                if *entry == Entry::Read && self.view.workspace.as_deref() == Some(root) =>
            {
                Some(Denial::new("write", subject, &[]).with_recovery("drop --read-only"))
            }
            Cause::ReadOnly if matches!(entry, Entry::System | Entry::Read) => {
                self.write(path, intent)
            }
            Cause::Busy if *entry == Entry::Write && root == path => {
                to_write(self.view, path, &self.directory_to_change(path)?)
            }
            Cause::Forbidden if is_stranger && intent != Intent::Read => self.write(path, intent),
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
    fn write(&self, path: &Path, intent: Intent) -> Option<Denial> {
        let changed = match intent {
            Intent::Replace => self.directory_to_change(path)?,
            _ => path.into(),
        };
        let granted = changed.ancestors().find(|at| at.exists())?;
        to_write(self.view, path, granted).filter(|_| !granted.starts_with("/sys"))
    }

    /// The directory that loses a name when `path` goes. `rm -r` complains of the innermost first.
    fn directory_to_change(&self, path: &Path) -> Option<PathBuf> {
        let named = words_of(self.command).skip_while(|word| *word != "rm");
        let named = named.filter_map(|word| Some(self.locate(word)?.0));
        let mut holders = named.filter(|named| path.starts_with(named) && named != self.directory);
        let removed = holders.next().unwrap_or_else(|| path.into());
        removed.parent().map(Path::to_owned)
    }

    /// Whether a relative path, such as `venv/bin/python`, starts at something that is there.
    fn is_through_a_link(&self, named: &str) -> bool {
        let first = named.split_once('/').map(|(first, _)| first);
        first.is_some_and(|first| self.directory.join(first).symlink_metadata().is_ok())
    }

    fn out_of_view(
        &self,
        path: &Path,
        covering: Option<(&Path, &Entry)>,
        complaint: &Complaint<'_>,
    ) -> Option<Denial> {
        let subject = path.to_str()?;
        // The command may have changed directory, and a bare word may be no path at all.
        if !complaint.path.starts_with(['/', '.']) && !self.is_through_a_link(complaint.path) {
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
        let needs_it = complaint.path.ends_with('/') && !self.command.contains("mkdir");
        if complaint.cause == Cause::ReadOnly && is_absent && !needs_it {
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
        if complaint.intent == Intent::Read && complaint.cause != Cause::ReadOnly {
            return match (path.extension()).is_some_and(|end| end == "sock" || end == "socket") {
                true => Some(to_connect(subject)),
                false => to_read(self.view, path),
            };
        }
        let is_whole = path == top || complaint.path.ends_with('/');
        match is_whole && complaint.intent != Intent::Replace {
            true => to_write(self.view, path, path),
            false => to_write(self.view, path, path.parent()?),
        }
    }
}
