//! Another tree in place of the host's system. It is untrusted, so it is only looked at through a
//! handle, and no link in it is followed.

use std::path::{Path, PathBuf};

use stockade_policy::{GrantSet, SandboxError};

use super::{Entry, View};
use crate::base::files::{Node, Tree};
use crate::base::places::Places;
use crate::images::{Held, Images};
use crate::request::environment::Environment;

const USUAL_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Files for a root that has their directories. apt could not become its own user.
const GIVEN: [(&str, &str); 3] = [
    ("/etc/hosts", "127.0.0.1 localhost\n::1 localhost\n"),
    ("/etc/resolv.conf", "nameserver 127.0.0.1\n"),
    (
        "/etc/apt/apt.conf.d/stockade",
        "APT::Sandbox::User \"root\";\n",
    ),
];

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Root {
    /// Its real path.
    pub path: PathBuf,
    /// What a draft keeps its changes to this root under.
    pub key: PathBuf,
    /// Where commands start, if not in the workspace.
    pub directory: Option<PathBuf>,
    /// Files that lie over its own, and can be changed as those can.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// The directories that it gets if it has nothing there.
    pub needed: Vec<(PathBuf, u32)>,
    pub image: Option<Held>,
    pub(super) variables: Vec<(String, String)>,
}

impl Root {
    /// What is at a path of the command's, unless the way there is not all directories.
    pub fn node(&self, path: &Path) -> Option<Node> {
        let inside = path.strip_prefix("/").ok()?;
        Tree::open(&self.path).ok()?.node(inside).ok()?
    }

    /// The first thing on the way to `path` that is there and is no directory.
    pub fn obstacle<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let nearest = (path.ancestors().skip(1)).find_map(|at| Some((at, self.node(at)?)));
        nearest.filter(|it| !it.1.is_directory()).map(|it| it.0)
    }

    /// None of the caller's variables: the root may lack the places and languages that they name.
    pub fn environment(&self) -> Environment {
        let mut environment = Environment::default();
        environment.set("PATH", USUAL_PATH);
        (self.variables.iter()).for_each(|(name, value)| environment.set(name, value));
        environment
    }

    pub fn shell(&self) -> &'static str {
        let mut shells = ["/usr/bin/bash", "/bin/bash", "/usr/local/bin/bash"].into_iter();
        (shells.find(|it| self.node(it.as_ref()).is_some())).unwrap_or("/bin/sh")
    }
}

impl View {
    pub(super) fn add_root(
        &mut self,
        grant: &GrantSet,
        places: &Places,
    ) -> Result<(), SandboxError> {
        expect_no_rival(grant)?;
        let mut root = Root::default();
        if let Some(name) = &grant.image {
            let held = Images::in_state(places).hold(name)?;
            let pairs = held.info.env.iter().filter_map(|it| it.split_once('='));
            root.variables = Vec::from_iter(pairs.map(|(name, value)| (name.into(), value.into())));
            let directory = held
                .info
                .directory
                .as_deref()
                .map(|it| from_top(it.as_ref()));
            root.directory = directory.filter(|it| it != "/" && grant.workspace_at.is_none());
            (root.path, root.key) = (held.root.clone(), held.info.id.clone().into());
            root.image = Some(held);
        } else if let Some(given) = &grant.root {
            root.path = self.source(given, "--root", grant, places)?;
            root.key = root.path.clone();
            expect_usable(&root.path)?;
        }
        let home = root
            .environment()
            .get("HOME")
            .map(|it| from_top(it.as_ref()));
        self.home = home.unwrap_or_else(|| "/root".into());
        let scratch = ["/tmp", "/var/tmp"].map(|it| (it.into(), 0o1777));
        let own = root.directory.iter().map(|it| (it.clone(), 0o755));
        let needed = own.chain(scratch).chain([(self.home.clone(), 0o700)]);
        let is_missing = |path: &Path| root.node(path).is_none() && root.obstacle(path).is_none();
        let needed = needed.filter(|it| is_missing(&it.0)).collect();
        // The host's links mean nothing where the root has something of its own.
        self.links.retain(|it| is_missing(&it.0));
        root.needed = needed;
        for (path, text) in GIVEN.map(|(path, text)| (Path::new(path), text)) {
            let is_wanted = match path.parent().filter(|it| *it != "/etc") {
                Some(parent) => root.node(parent).is_some(),
                None => true,
            };
            if is_wanted && root.obstacle(path).is_none() {
                root.files.push((path.into(), text.into()));
            }
        }
        self.add_default("/dev/shm", Entry::Private(0o1777));
        #[cfg(target_os = "linux")]
        self.add_to_system("/sys/devices/system/cpu".as_ref());
        #[cfg(unix)]
        super::written::record(self, places);
        self.root = Some(root);
        Ok(())
    }
}

/// An absolute path with no `..`, from whatever an image says.
fn from_top(path: &Path) -> PathBuf {
    super::moved::lexical(&Path::new("/").join(path))
}

fn expect_no_rival(grant: &GrantSet) -> Result<(), SandboxError> {
    let rivals = [
        ("--root", grant.root.is_some() && grant.image.is_some()),
        ("--hermetic", grant.hermetic),
        ("--tool", !grant.tools.is_empty()),
        ("--registries", grant.registries),
        ("`stockade agent`", grant.agent_home.is_some()),
    ];
    match rivals.into_iter().find(|it| it.1) {
        Some((flag, _)) => Err(SandboxError::invalid_args(
            "use another root",
            format!("{flag} needs the host's system, or names a second one"),
            "keep one of the two",
        )),
        None => Ok(()),
    }
}

fn expect_usable(path: &Path) -> Result<(), SandboxError> {
    let refuse = |subject: &str, recovery: &str| {
        let action = format!("use the root {}", path.display());
        Err(SandboxError::invalid_args(action, subject, recovery))
    };
    let top = Tree::open(path).and_then(|it| it.root().own_node());
    match top {
        Err(error) => refuse(
            &error.to_string(),
            "name a directory; for an image's archive, see `stockade image import`",
        ),
        #[cfg(unix)]
        Ok(top) if ![0, top.owner].contains(&rustix::process::geteuid().as_raw()) => refuse(
            "it is another user's, so no copy of it could be written",
            "make it yours with `chown -R`, or import it as an image",
        ),
        Ok(_) => Ok(()),
    }
}
