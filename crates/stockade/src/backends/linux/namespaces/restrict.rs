//! The steps that set up Landlock and seccomp.

use stockade_sys::seccomp::Watch;
use stockade_sys::wire::Step;
use stockade_sys::{landlock, seccomp};

use super::builder::{ROOT, SPARE, beneath_root};
use super::identity::Identity;
use super::inputs::Inputs;
use super::layout::Mount;
use super::purpose::{Steps, Upper};

impl Inputs<'_> {
    /// Landlock, as a second defence outside the writable trees.
    pub fn restrict_paths(&self, steps: &mut Steps) {
        let ruleset = SPARE;
        let handled = landlock::rights(self.host.landlock_abi);
        if handled == 0 {
            return;
        }
        let scopes = landlock::scopes(self.host.landlock_abi);
        steps.push(Step::NewRuleset {
            fd: ruleset,
            rights: handled,
            scopes,
        });
        let (fd, rights) = (self.large_inputs, landlock::READ_FILE);
        steps.push(Step::AllowOpened {
            ruleset,
            fd,
            rights,
        });
        let mut allow = |path: &std::path::Path, rights: u64| {
            let (path, rights) = (&beneath_root(path), rights & handled);
            steps.push(Step::Allow {
                ruleset,
                at: ROOT,
                path,
                rights,
            });
        };
        allow("/".as_ref(), landlock::READ);
        allow("/dev".as_ref(), landlock::USE_FILE);
        allow("/proc".as_ref(), landlock::USE_FILE);
        for socket in self.view.sockets() {
            allow(
                &self.view.inside(socket),
                landlock::READ_FILE | landlock::CONNECT,
            );
        }
        let mounts = &self.layout.mounts;
        for (path, mount) in mounts.iter().filter(|(_, mount)| mount.is_writable()) {
            match mount {
                _ if mounts
                    .above(path)
                    .is_some_and(|(_, above)| above.is_writable()) => {}
                Mount::Bind { .. } if !self.host.is_directory(self.layout.source(path)) => {
                    allow(path, landlock::USE_FILE)
                }
                _ => allow(path, landlock::WRITE),
            }
        }
        steps.push(Step::Restrict { ruleset });
    }

    pub fn restrict_calls(&self, steps: &mut Steps) {
        let mounts = || self.layout.mounts.0.values();
        let has_copy = mounts()
            .any(|mount| matches!(mount, Mount::Overlay { upper, .. } if *upper != Upper::None));
        let forbid_set_id =
            *self.identity != Identity::Caller && mounts().any(Mount::writes_in_place);
        let watch = self.watch;
        let compile = |is_wanted: bool, assist_renames, watch| {
            let options = seccomp::Options {
                assist_renames,
                forbid_set_id,
                watch,
            };
            match is_wanted {
                true if self.view.root.is_some() => seccomp::compile_for_root(options),
                true => seccomp::compile(options),
                false => Vec::new(),
            }
        };
        let assisted = &compile(has_copy || watch != Watch::Nothing, has_copy, watch);
        // A trace that saw nothing would be a false report.
        let plain = &compile(watch != Watch::Everything, false, Watch::Nothing);
        steps.push(Step::Filter { assisted, plain });
    }
}
