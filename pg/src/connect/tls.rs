//! TLS with libpq's meanings: `require` encrypts, `verify-ca` checks the issuer, and `verify-full`
//! the name too.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

use super::TargetError;
use super::options::Options;

/// The one TLS provider of the process.
#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds with only a C compiler"
)]
pub fn crypto_provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub(super) fn config(options: &Options, mode: &str) -> Result<ClientConfig, TargetError> {
    let tls_error = |error: Error| TargetError::Tls(error.to_string());
    let provider = crypto_provider();
    let versions = "TLSv1, TLSv1.1, TLSv1.2 or TLSv1.3";
    let lowest = options.choice("ssl_min_protocol_version", versions)?.unwrap_or("TLSv1.2");
    let highest = options.choice("ssl_max_protocol_version", versions)?.unwrap_or("TLSv1.3");
    let versions: Vec<_> =
        [("TLSv1.2", &rustls::version::TLS12), ("TLSv1.3", &rustls::version::TLS13)]
            .into_iter()
            .filter_map(|(name, version)| (lowest..=highest).contains(&name).then_some(version))
            .collect();

    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&versions)
        .map_err(tls_error)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier::new(
            options,
            mode,
            provider.clone(),
        )?));
    let sends_certificate =
        mode != "disable" && options.choice("sslcertmode", "disable or allow")? != Some("disable");
    let mut config =
        match options.file("sslcert", ".postgresql/postgresql.crt").filter(|_| sends_certificate) {
            None => builder.with_no_client_auth(),
            Some(path) => {
                let chain = read_all("sslcert", &path)?;
                let path = options.file("sslkey", ".postgresql/postgresql.key").unwrap_or(path);
                let key = read_all::<PrivateKeyDer>("sslkey", &path)?.swap_remove(0);
                let key = provider.key_provider.load_private_key(key).map_err(tls_error)?;
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(
                    CertifiedKey::new(chain, key),
                )))
            }
        };
    config.enable_sni = options.get("sslsni") != Some("0");
    config.alpn_protocols = vec![b"postgresql".into()];
    Ok(config)
}

/// Every item of one kind in a PEM file, and at least one.
fn read_all<T: PemObject>(option: &'static str, path: &Path) -> Result<Vec<T>, TargetError> {
    let error = |cause: String| TargetError::File { option, path: path.into(), cause };
    let items: Vec<T> = T::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|cause| error(cause.to_string()))?;
    if items.is_empty() {
        Err(error("it holds nothing of that kind as unencrypted PEM".into()))
    } else {
        Ok(items)
    }
}

#[derive(Debug)]
struct Verifier {
    provider: Arc<CryptoProvider>,
    issuer: Option<Arc<WebPkiServerVerifier>>,
    /// A self-signed server certificate is its own root.
    roots: Vec<CertificateDer<'static>>,
    checks_name: bool,
    /// Whether anything rests on the server owning the certificate that it shows.
    checks_key: bool,
}

impl Verifier {
    fn new(
        options: &Options,
        mode: &str,
        provider: Arc<CryptoProvider>,
    ) -> Result<Self, TargetError> {
        let must_verify = mode.starts_with("verify");
        let roots = match options.file("sslrootcert", ".postgresql/root.crt") {
            Some(path)
                if path != Path::new("system")
                    && (must_verify || (mode != "disable" && path.exists())) =>
            {
                read_all("sslrootcert", &path)?
            }
            _ if mode == "verify-full" => rustls_native_certs::load_native_certs().certs,
            // Any public authority would do for any host, which verifies nothing.
            _ if must_verify => {
                return Err(TargetError::Invalid {
                    option: "sslrootcert",
                    expected: "a file, under sslmode=verify-ca",
                });
            }
            _ => Vec::new(),
        };
        let mut issuer = None;
        if must_verify || !roots.is_empty() {
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(roots.iter().cloned());
            let revoked = options
                .file("sslcrl", ".postgresql/root.crl")
                .map(|path| read_all("sslcrl", &path));
            let builder =
                WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone())
                    .with_crls(revoked.transpose()?.unwrap_or_default());
            issuer = Some(
                builder
                    .build()
                    .map_err(|error| TargetError::Tls(format!("{error}: check sslrootcert")))?,
            );
        }
        let checks_key = issuer.is_some() || options.get("channel_binding") == Some("require");
        Ok(Self { provider, issuer, roots, checks_name: mode == "verify-full", checks_key })
    }

    /// An unverified server may show an X.509 version 1 certificate, which rustls cannot read.
    fn skips(&self, certificate: &CertificateDer<'_>) -> bool {
        !self.checks_key && ParsedCertificate::try_from(certificate).is_err()
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let result = match &self.issuer {
            None => Ok(()),
            Some(issuer) => {
                match issuer.verify_server_cert(certificate, intermediates, name, ocsp, now) {
                    Err(Error::InvalidCertificate(CertificateError::Other(_)))
                        if self.roots.contains(certificate) =>
                    {
                        verify_server_name(&ParsedCertificate::try_from(certificate)?, name)
                    }
                    result => result.map(drop),
                }
            }
        };
        match result {
            Err(Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) if !self.checks_name => Ok(()),
            result => result,
        }
        .map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.skips(certificate) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.skips(certificate) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
