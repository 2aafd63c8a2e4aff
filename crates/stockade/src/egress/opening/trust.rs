//! Where the run's trust stores are, and how programs find them.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use stockade_policy::SandboxError;

use super::stores::{Maker, Order, SYSTEM_BUNDLES};
use crate::base::os::RealPath;
use crate::base::paths::{children, path_variable};
use crate::base::places::Places;
use crate::drafts::RunDirectory;
use crate::view::{Entry, JAVA_OPTIONS, View};

const MOST_IN_DIRECTORY: usize = 1024;

/// Each of these names all the roots that its program is to have.
#[rustfmt::skip]
const NAMING_ALL: &[&str] = &[
    "SSL_CERT_FILE", "AWS_CA_BUNDLE", "BUNDLE_SSL_CA_CERT", "CARGO_HTTP_CAINFO", "CURL_CA_BUNDLE",
    "DENO_CERT", "GIT_SSL_CAINFO", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "NIX_SSL_CERT_FILE",
    "PIP_CERT", "REQUESTS_CA_BUNDLE", "npm_config_cafile",
];

const ALL: &str = "roots.pem";
/// Node reads it at every start, so it is without the system's.
const EXTRA: &str = "extra.pem";
const JAVA: &str = "roots.jks";

pub(in crate::egress) struct Trust {
    directory: RunDirectory,
    system: Option<PathBuf>,
}

impl Trust {
    /// The files are there on return, so that they can be mounted, and `maker` fills them.
    pub(super) fn new(view: &View, maker: &Maker) -> Result<Trust, SandboxError> {
        let (places, system) = (Places::locate()?, maker.system.clone());
        places.ensure_state()?;
        let made = RunDirectory::create(&places.state).and_then(|directory| {
            let create = |name| {
                let file = File::create_new(directory.path.join(name))?;
                file.set_permissions(Permissions::from_mode(0o644))
                    .map(|()| file)
            };
            let others = other_files(view, system.as_deref()).into_iter().collect();
            let (all, extra, java) = (create(ALL)?, create(EXTRA)?, create(JAVA)?);
            // If its thread has ended, it has said why.
            let _ = maker.orders.send(Order {
                all,
                extra,
                java,
                others,
            });
            Ok(directory)
        });
        let directory = made.map_err(|error| places.unusable_state(&error))?;
        Ok(Trust { directory, system })
    }

    pub(super) fn directory(&self) -> &Path {
        &self.directory.path
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = (String, OsString)> {
        let path = |name| self.directory().join(name).into_os_string();
        let quote = if path(JAVA).as_encoded_bytes().contains(&b'"') {
            "'"
        } else {
            "\""
        };
        let java = OsString::from_iter([
            format!("-Djavax.net.ssl.trustStore={quote}").into(),
            path(JAVA),
            quote.into(),
        ]);
        let others = [("NODE_EXTRA_CA_CERTS", path(EXTRA)), (JAVA_OPTIONS, java)];
        let all = NAMING_ALL
            .iter()
            .map(move |name| (*name, path(ALL)))
            .chain(others);
        all.map(|(name, value)| (name.into(), value))
    }

    /// For the programs that read no variable.
    pub fn replace_system_bundle(&self, view: &mut View) {
        if let Some(path) = self.system.as_ref().filter(|it| view.shows(it)) {
            view.entries
                .set(path, Entry::Alias(self.directory().join(ALL)));
        }
        for path in SYSTEM_BUNDLES.iter().map(Path::new) {
            if view.root.as_ref().is_some_and(|it| it.node(path).is_some()) {
                view.link_in_root(path, self.directory().join(ALL));
            }
        }
    }
}

/// The real paths of the files, beside the system's, that may have roots of the caller's.
fn other_files(view: &View, system: Option<&Path>) -> BTreeSet<PathBuf> {
    let is_systems = |it: &PathBuf| it.real_path().ok().as_deref() == system.and_then(Path::parent);
    let directories = std::env::var_os("SSL_CERT_DIR").unwrap_or_default();
    let directories =
        std::env::split_paths(&directories).filter(|it| it.is_absolute() && !is_systems(it));
    let listed = directories.flat_map(|it| Vec::from_iter(children(&it).take(MOST_IN_DIRECTORY)));
    let named = (view.named_files().iter().cloned())
        .chain(std::env::var_os("SSL_CERT_FILE").map(Into::into));
    let named = named.chain(path_variable("AWS_CA_BUNDLE"));
    let real = named.chain(listed).filter_map(|it| it.real_path().ok());
    (real.filter(|it| it.is_file() && Some(&**it) != system)).collect()
}
