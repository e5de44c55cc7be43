//! The TLS options become a rustls configuration here: the protocol versions, the check of the
//! server's certificate, and the client's own certificate.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, SupportedProtocolVersion};

use super::choices::{SslCertMode, SslMode, TlsVersion};
use super::error::TargetError;
use super::options::Options;
use super::pem;
use super::verifier::Verifier;

/// The one TLS provider of the process.
#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds with only a C compiler"
)]
pub fn crypto_provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub(super) fn config(options: &Options, mode: SslMode) -> Result<ClientConfig, TargetError> {
    let provider = crypto_provider();
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&versions(options)?)
        .map_err(tls_error)?;
    let verifier = Verifier::new(options, mode, provider.clone())?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match client_certificate(options, mode, &provider)? {
        Some(certificate) => {
            builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(certificate)))
        }
        None => builder.with_no_client_auth(),
    };
    config.enable_sni = options.is_on("sslsni");
    config.alpn_protocols = vec![b"postgresql".into()];
    Ok(config)
}

/// Lists the versions that the options allow, of the two that rustls speaks.
fn versions(options: &Options) -> Result<Vec<&'static SupportedProtocolVersion>, TargetError> {
    let lowest = options.choice("ssl_min_protocol_version")?.unwrap_or(TlsVersion::V1_2);
    let highest = options.choice("ssl_max_protocol_version")?.unwrap_or(TlsVersion::V1_3);
    let allowed = lowest..=highest;
    let mut versions = Vec::new();
    if allowed.contains(&TlsVersion::V1_2) {
        versions.push(&rustls::version::TLS12);
    }
    if allowed.contains(&TlsVersion::V1_3) {
        versions.push(&rustls::version::TLS13);
    }
    Ok(versions)
}

/// Reads the certificate that the client shows to the server, if it has one and may show it.
fn client_certificate(
    options: &Options,
    mode: SslMode,
    provider: &CryptoProvider,
) -> Result<Option<CertifiedKey>, TargetError> {
    if mode == SslMode::Disable || options.choice("sslcertmode")? == Some(SslCertMode::Disable) {
        return Ok(None);
    }
    let Some(path) = options.file("sslcert", ".postgresql/postgresql.crt") else { return Ok(None) };
    let chain = pem::read_all("sslcert", &path)?;
    // The key may be in the same file as the certificate.
    let key_path = options.file("sslkey", ".postgresql/postgresql.key").unwrap_or(path);
    let key = pem::read_all::<PrivateKeyDer>("sslkey", &key_path)?.swap_remove(0);
    let key = provider.key_provider.load_private_key(key).map_err(tls_error)?;
    Ok(Some(CertifiedKey::new(chain, key)))
}

fn tls_error(error: rustls::Error) -> TargetError {
    TargetError::Tls(error.to_string())
}
