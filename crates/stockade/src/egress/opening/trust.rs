//! The caller's roots. The proxy verifies servers by them, and the command gets them with the run's.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use memchr::memmem::find_iter;
use rustls::pki_types::CertificateDer;
use rustls::{ClientConfig, RootCertStore};
use stockade_policy::SandboxError;

use super::authority::provider;
use super::java;
use crate::base::files::read_small;
use crate::base::os::RealPath;
use crate::base::paths::{children, path_variable};
use crate::base::places::Places;
use crate::drafts::RunDirectory;
use crate::view::{JAVA_OPTIONS, View};

const SYSTEM_BUNDLES: &[&str] = &[
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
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

const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";

pub(in crate::egress) struct Trust {
    directory: RunDirectory,
    system: Option<PathBuf>,
    bundle: Vec<u8>,
    /// Without the run's own.
    roots: Vec<Vec<u8>>,
    client: OnceLock<Option<ClientConfig>>,
}

impl Trust {
    pub(super) fn new(own: &[u8], view: &View) -> Result<Trust, SandboxError> {
        let system = SYSTEM_BUNDLES
            .iter()
            .find_map(|it| Path::new(it).real_path().ok());
        let (mut bundle, mut extra, mut roots) = (Vec::new(), pem(own), Vec::new());
        system
            .iter()
            .for_each(|it| add(it, &mut bundle, &mut roots));
        for path in other_files(view, system.as_deref()) {
            add(&path, &mut extra, &mut roots);
        }
        bundle.extend(&extra);

        let places = Places::locate()?;
        places.ensure_state()?;
        let all = Vec::from_iter(roots.iter().map(Vec::as_slice).chain([own]));
        let written = RunDirectory::create(&places.state).and_then(|directory| {
            for (name, bytes) in [(ALL, &bundle), (EXTRA, &extra), (JAVA, &java::store(&all))] {
                fs::write(directory.path.join(name), bytes)?;
            }
            Ok(directory)
        });
        let directory = written.map_err(|error| places.unusable_state(&error))?;
        let client = OnceLock::new();
        Ok(Trust {
            directory,
            system,
            bundle,
            roots,
            client,
        })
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
        (self.system.iter()).for_each(|path| view.replace_file(path, self.bundle.clone()));
    }

    pub fn client(&self) -> Option<&ClientConfig> {
        let make = || {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(
                self.roots.iter().map(|it| CertificateDer::from(&it[..])),
            );
            let builder = ClientConfig::builder_with_provider(provider());
            let builder = builder.with_safe_default_protocol_versions().ok()?;
            Some(builder.with_root_certificates(roots).with_no_client_auth())
        };
        self.client.get_or_init(make).as_ref()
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

/// Takes only the certificates of a file, which may have a key beside them.
fn add(path: &Path, bundle: &mut Vec<u8>, roots: &mut Vec<Vec<u8>>) {
    let text = read_small(path).unwrap_or_default();
    for start in find_iter(&text, BEGIN) {
        let rest = &text[start + BEGIN.len()..];
        let Some(length) = memchr::memmem::find(rest, END.as_bytes()) else {
            return;
        };
        let mut encoded = Vec::with_capacity(length);
        let mut from = 0;
        for end in memchr::memchr_iter(b'\n', &rest[..length]).chain([length]) {
            encoded.extend_from_slice(rest[from..end].trim_ascii());
            from = end;
        }
        if let Ok(root) = STANDARD.decode(encoded) {
            bundle.extend_from_slice(&text[start..start + BEGIN.len() + length + END.len()]);
            bundle.push(b'\n');
            roots.push(root);
        }
    }
}

fn pem(certificate: &[u8]) -> Vec<u8> {
    let lines = certificate.chunks(48).map(|it| STANDARD.encode(it) + "\n");
    format!("{BEGIN}\n{}{END}\n", String::from_iter(lines)).into()
}
