//! Git through Stockade and `apply`, against git on the host.

mod detours;
mod diff;
mod gates;
mod hidden;
mod state;
mod twins;

use crate::support::{Ran, World, installed};

const BACKENDS: [&str; 2] = ["linux_namespaces", "linux_landlock"];

/// Makes the same work give the same ids.
const PRELUDE: &str = "export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000' GIT_EDITOR=true
    commit() { echo \"$2\" > \"$1\"; git add \"$1\"; git commit -qm \"$1 $2\"; }";

/// `main` and `side` have both changed `f`, and `$LIBRARY` is a repository outside the workspace.
const START: &str = "git init -q -b main \"$LIBRARY\"; (cd \"$LIBRARY\"; commit l 1)
    git init -q -b main; commit f 0; commit g 0
    git switch -qc side; commit f side; commit h side; git switch -q main; commit f main";

/// All that git says of each repository in the workspace, and every file outside git's own.
const REPORT: &str = r#"exec 2>&1; set +e; export GIT_OPTIONAL_LOCKS=0
    for marker in $(find . -name .git | sort); do (
        echo "$marker"; cd "${marker%.git}"
        git for-each-ref; git status; git ls-files --stage; git stash list; git worktree list
        git log --all --format='%H %P %an %s'; git reflog --format=%H; git config --local --list
        git fsck --no-dangling
    ) done
    find . -name .git -prune -o -type f -exec cksum {} + | sort"#;

/// A workspace with a repository in it, which can be put back as it was.
struct Project<'a> {
    world: &'a World,
    library: String,
}

impl<'a> Project<'a> {
    /// None, with a skip, where there is no git. `line` adds to the usual start.
    fn new(world: &'a World, line: &str) -> Option<Self> {
        let library = world.in_outside("library");
        let project = installed(&["git"]).then_some(Project { world, library })?;
        project.host(&format!("{START}\n{line}\ncp -a . ../start"));
        Some(project)
    }

    fn reset(&self) {
        let world = self.world;
        world.host("find . -mindepth 1 -delete; cp -a ../start/. .; $STOCKADE discard --all || :");
        // The copies have new inodes, which some of git's commands would take for edits.
        world.host("git status");
    }

    fn script(&self, line: &str) -> String {
        let submodule = "submodule() { git -c protocol.file.allow=always submodule -q \"$@\"; }";
        format!(
            "set -e; LIBRARY={}; {PRELUDE}\n{submodule}\n{line}\n",
            self.library
        )
    }

    #[track_caller]
    fn host(&self, line: &str) -> Ran {
        self.world.host(&self.script(line))
    }

    #[track_caller]
    fn confined(&self, options: &[&str], line: &str) -> Ran {
        let options = [&["--read", &self.library], options].concat();
        self.world.sh(&options, &self.script(line)).succeeds()
    }

    fn report(&self) -> String {
        self.world.host(REPORT).stdout
    }

    /// The report of a direct run, after which the workspace is put back.
    #[track_caller]
    fn directly(&self, line: &str) -> String {
        self.reset();
        self.host(line);
        let report = self.report();
        self.reset();
        report
    }

    /// Applying is refused and writes nothing. Returns the subject and the recovery.
    #[track_caller]
    fn is_refused(&self, args: &[&str], code: &str) -> [String; 2] {
        let before = self.world.fingerprint(".");
        let error = self
            .world
            .apply(&[&["--json"], args].concat())
            .refusal(code);
        assert_eq!(self.world.fingerprint("."), before);
        ["subject", "recovery"].map(|field| error[field].as_str().unwrap().to_owned())
    }

    #[track_caller]
    fn assert_is(&self, expected: &str, line: &str) {
        let report = self.report();
        assert!(
            report == expected,
            "{line}\nfound:\n{report}\nexpected:\n{expected}"
        );
    }
}
