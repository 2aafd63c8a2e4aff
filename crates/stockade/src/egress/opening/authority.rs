//! The run's own certificate authority. Its key is only ever in this process's memory.

use std::error::Error;
use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use stockade_policy::SandboxError;
use stockade_policy::network::Host;

pub(in crate::egress) struct Authority {
    issuer: Issuer<'static, KeyPair>,
    certificate: CertificateDer<'static>,
}

impl Authority {
    pub fn new() -> Result<Authority, SandboxError> {
        let make = || {
            let (key, mut own) = (new_key()?, CertificateParams::default());
            // Clients find an issuer by its name, and may have kept another run's.
            let name = format!("Stockade run {}", crate::base::id::new_id());
            own.distinguished_name.push(DnType::CommonName, name);
            own.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            own.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
            let certificate = own.self_signed(&key)?.into();
            let issuer = Issuer::new(own, key);
            Ok(Authority {
                issuer,
                certificate,
            })
        };
        make().map_err(|error: rcgen::Error| {
            let recovery = "check that the system gives random numbers";
            SandboxError::setup("make the run's authority", error.to_string(), recovery)
        })
    }

    pub fn certificate(&self) -> &[u8] {
        &self.certificate
    }

    /// The settings with which to pass for `host`.
    pub fn server_for(&self, host: &Host) -> Result<ServerConfig, Box<dyn Error + Send + Sync>> {
        let names = match host {
            _ if host.is_the_host() => ["localhost", "127.0.0.1", "::1"].map(String::from).into(),
            Host::Name(name) => vec![name.clone()],
            Host::Address(address) => vec![address.to_string()],
        };
        let (key, mut own) = (new_key()?, CertificateParams::new(names)?);
        own.distinguished_name
            .push(DnType::CommonName, "Stockade's proxy");
        own.use_authority_key_identifier_extension = true;
        own.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        own.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let chain = vec![own.signed_by(&key, &self.issuer)?.into()];
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let builder = ServerConfig::builder_with_provider(provider());
        let builder = builder.with_safe_default_protocol_versions()?;
        Ok(builder.with_no_client_auth().with_single_cert(chain, key)?)
    }
}

/// The default is P-384, with which a key and a signature take two milliseconds.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

#[expect(deprecated, reason = "the other provider takes minutes to build")]
pub(super) fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}
