//! Makes the run's authority and writes its trust stores, on a thread, while the sandbox is set up.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, OnceLock};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use memchr::{memchr_iter, memmem};
use rustls::{ClientConfig, RootCertStore};
use stockade_policy::SandboxError;

use super::authority::{Authority, provider};
use super::java;
use crate::base::files::SMALL_FILE;
use crate::base::os::RealPath;

pub(super) const SYSTEM_BUNDLES: &[&str] = &[
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";

/// The files to fill, and those beside the system's that may have roots of the caller's.
pub(super) struct Order {
    pub all: File,
    pub extra: File,
    pub java: File,
    pub others: Vec<PathBuf>,
}

pub(super) struct Maker {
    pub system: Option<PathBuf>,
    pub authority: Arc<OnceLock<Authority>>,
    pub written: Arc<OnceLock<Result<(), SandboxError>>>,
    pub orders: Sender<Order>,
    /// The text of the caller's files, as it was before the command started.
    roots: Arc<OnceLock<Vec<Vec<u8>>>>,
    client: OnceLock<Option<ClientConfig>>,
}

impl Maker {
    pub fn start() -> Result<Maker, SandboxError> {
        let system = SYSTEM_BUNDLES
            .iter()
            .find_map(|it| Path::new(it).real_path().ok());
        let ((orders, ordered), (authority, written, roots, client)) =
            (channel::<Order>(), Default::default());
        let maker = Maker {
            system,
            authority,
            written,
            orders,
            roots,
            client,
        };
        let (system, authority) = (maker.system.clone(), maker.authority.clone());
        let (written, roots) = (maker.written.clone(), maker.roots.clone());
        let work = move || {
            let own = Authority::new().map(|it| authority.get_or_init(|| it))?;
            let mut texts = vec![system.as_deref().map(read).unwrap_or_default()];
            let Ok(order) = ordered.recv() else {
                return Ok(());
            };
            texts.extend(order.others.iter().map(|it| read(it)));
            write(order, roots.get_or_init(|| texts), own.certificate()).map_err(cannot)
        };
        let thread = std::thread::Builder::new().name("stockade-trust".into());
        thread.spawn(move || written.set(work())).map_err(cannot)?;
        Ok(maker)
    }

    pub fn client(&self) -> Option<&ClientConfig> {
        let texts = self.roots.get()?;
        let make = || {
            let (mut roots, all) = (
                RootCertStore::empty(),
                texts.iter().flat_map(|it| blocks(it)),
            );
            roots.add_parsable_certificates(all.filter_map(decoded).map(Into::into));
            let builder = ClientConfig::builder_with_provider(provider());
            let builder = builder.with_safe_default_protocol_versions().ok()?;
            Some(builder.with_root_certificates(roots).with_no_client_auth())
        };
        self.client.get_or_init(make).as_ref()
    }
}

fn cannot(error: io::Error) -> SandboxError {
    let recovery = "free some space in the state directory, and check the limit on threads";
    SandboxError::setup("make the run's trust stores", error.to_string(), recovery)
}

/// A file that cannot be read has no roots.
fn read(path: &Path) -> Vec<u8> {
    let mut text = Vec::with_capacity(SMALL_FILE as usize);
    let _ = File::open(path).and_then(|it| it.take(16 * SMALL_FILE).read_to_end(&mut text));
    text
}

/// The first of `texts` is the system's. Only certificates are taken, as a key may be beside them.
fn write(mut order: Order, texts: &[Vec<u8>], own: &[u8]) -> io::Result<()> {
    let lines = own.chunks(48).map(|it| STANDARD.encode(it) + "\n");
    let own = format!("{BEGIN}\n{}{END}", String::from_iter(lines));
    let all = Vec::from_iter(
        texts
            .iter()
            .flat_map(|it| blocks(it))
            .chain([own.as_bytes()]),
    );
    let extra = &all[blocks(&texts[0]).count()..];
    for (file, blocks) in [(&mut order.all, &all[..]), (&mut order.extra, extra)] {
        let mut file = io::BufWriter::with_capacity(32 << 10, file);
        blocks
            .iter()
            .try_for_each(|it| file.write_all(it).and_then(|()| file.write_all(b"\n")))?;
        file.flush()?;
    }
    java::write(
        order.java,
        &Vec::from_iter(all.into_iter().filter_map(decoded)),
    )
}

fn blocks(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let end = memmem::Finder::new(END);
    let block = move |start| Some(&text[start..start + end.find(&text[start..])? + END.len()]);
    // One that never ends must not take in whatever follows it.
    let is_whole = |it: &&[u8]| memchr_iter(b'-', it).count() == 20;
    memmem::find_iter(text, BEGIN)
        .filter_map(block)
        .filter(is_whole)
}

fn decoded(block: &[u8]) -> Option<Vec<u8>> {
    let body = block.get(BEGIN.len()..block.len() - END.len())?;
    let (mut encoded, mut from) = (Vec::with_capacity(body.len()), 0);
    for end in memchr_iter(b'\n', body).chain([body.len()]) {
        encoded.extend_from_slice(body[from..end].trim_ascii());
        from = end;
    }
    STANDARD.decode(encoded).ok()
}
