//! A view as a Seatbelt profile.
//!
//! No path is ever part of the profile's text. Each is a numbered parameter, which `sandbox-exec`
//! takes as an argument of its own, so no character of one can be read as a rule.
//!
//! A rule that allows leaves its own holes out, and what is then denied is denied for good. So the
//! meaning does not rest on how Seatbelt ranks two rules for one path.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::backends::openings::{Access, Opening};

const BASE: &str = include_str!("base.sb");
const WHOLE_NETWORK: &str = include_str!("network.sb");

const READ: &str = "file-read* file-clone";
const WRITE: &str = "file-read* file-clone file-write* file-link";

/// A clone of a directory has its holes in it. Access lists would keep a copy from being removed,
/// and a set-id program would outlast the run. The users' volume has a second path.
const NEVER: &str = r#"(deny file-clone (vnode-type DIRECTORY))
(deny file-write-acl file-write-setugid)
(deny file-read-data file-write* (subpath "/System/Volumes/Data"))
"#;

/// What can be reached, other than Unix sockets.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Network {
    /// These ports of this machine, and nothing else.
    Ports {
        host: Vec<u16>,
        proxy: Option<u16>,
    },
    Whole,
}

pub(super) struct Profile {
    pub text: String,
    /// The values of `P0`, `P1` and so on.
    pub parameters: Vec<PathBuf>,
}

impl Profile {
    /// The command may do anything in the `own` directories.
    pub fn new(openings: &[Opening], own: &[&Path], network: &Network) -> Profile {
        let mut profile = Profile {
            text: BASE.into(),
            parameters: Vec::new(),
        };
        for opening in openings {
            profile.open(opening);
        }
        for directory in own {
            let within = profile.filter("subpath", directory);
            profile.add(format!("allow {WRITE} {within}"));
            profile.add(format!(
                "allow network-bind network-inbound (local unix-socket {within})"
            ));
            profile.add(format!(
                "allow network-outbound (remote unix-socket {within})"
            ));
        }
        match network {
            Network::Whole => profile.text.push_str(WHOLE_NETWORK),
            Network::Ports { host, proxy } => host.iter().chain(proxy).for_each(|port| {
                profile.add(format!(
                    "allow network-outbound (remote tcp \"localhost:{port}\")"
                ));
            }),
        }
        for directory in pinned(openings).chain(own.iter().copied()) {
            let itself = profile.filter("literal", directory);
            profile.add(format!("deny file-write-unlink {itself}"));
        }
        profile.text.push_str(NEVER);
        profile
    }

    /// What goes between `sandbox-exec` and the program.
    pub fn arguments(&self) -> Vec<OsString> {
        let mut arguments = vec!["-p".into(), self.text.clone().into()];
        for (number, path) in self.parameters.iter().enumerate() {
            let mut definition = OsString::from(format!("P{number}="));
            definition.push(path);
            arguments.extend(["-D".into(), definition]);
        }
        arguments.push("--".into());
        arguments
    }

    fn open(&mut self, opening: &Opening) {
        let rights = match opening.access {
            Access::Read | Access::ReadOriginal => READ,
            Access::Write => WRITE,
            Access::Connect => {
                let socket = self.filter("literal", &opening.path);
                return self.add(format!(
                    "allow network-outbound (remote unix-socket {socket})"
                ));
            }
        };
        let mut conditions = vec![self.filter("subpath", &opening.path)];
        for hole in &opening.holes {
            conditions.push(format!("(require-not {})", self.filter("subpath", hole)));
        }
        self.add(format!(
            "allow {rights} (require-all {})",
            conditions.join(" ")
        ));
    }

    fn filter(&mut self, kind: &str, path: &Path) -> String {
        let known = self.parameters.iter().position(|other| other == path);
        let number = known.unwrap_or_else(|| {
            self.parameters.push(path.into());
            self.parameters.len() - 1
        });
        format!("({kind} (param \"P{number}\"))")
    }

    fn add(&mut self, rule: String) {
        self.text.push_str(&format!("({rule})\n"));
    }
}

/// Rules go by path, so a hole would be left behind if a directory above it were renamed.
fn pinned(openings: &[Opening]) -> impl Iterator<Item = &Path> {
    let mut pinned = BTreeSet::new();
    for opening in openings.iter().filter(|it| it.access == Access::Write) {
        let above = (opening.holes.iter()).flat_map(|hole| hole.ancestors().skip(1));
        pinned.extend(above.filter(|above| above.starts_with(&opening.path)));
    }
    pinned.into_iter()
}
