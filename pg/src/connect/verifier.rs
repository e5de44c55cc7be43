//! The verifier decides whether to trust a server's certificate, by libpq's rules.
//!
//! `verify-ca` checks the issuer, and `verify-full` checks the host name too. The weaker modes
//! accept any certificate, unless a file of root certificates exists. Then they check the issuer.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_postgres::config::ChannelBinding;

use super::choices::SslMode;
use super::error::TargetError;
use super::options::Options;
use super::pem;

#[derive(Debug)]
pub(super) struct Verifier {
    provider: Arc<CryptoProvider>,
    /// This checks the issuer and the name. Without it, any certificate is accepted.
    issuer: Option<Arc<WebPkiServerVerifier>>,
    /// The roots are kept because a self-signed server certificate is its own root.
    roots: Vec<CertificateDer<'static>>,
    checks_name: bool,
    /// Whether anything rests on the server owning the certificate that it shows.
    checks_key: bool,
}

impl Verifier {
    pub(super) fn new(
        options: &Options,
        mode: SslMode,
        provider: Arc<CryptoProvider>,
    ) -> Result<Self, TargetError> {
        let roots = roots(options, mode)?;
        let issuer = if mode.must_verify() || !roots.is_empty() {
            Some(issuer_verifier(options, &roots, provider.clone())?)
        } else {
            None
        };
        let binds_channel = options.choice("channel_binding")? == Some(ChannelBinding::Require);
        let checks_key = issuer.is_some() || binds_channel;
        Ok(Self { provider, issuer, roots, checks_name: mode == SslMode::VerifyFull, checks_key })
    }

    /// Whether the handshake's signature goes unchecked. A server that need not be verified may
    /// show an X.509 version 1 certificate, which rustls cannot read.
    fn skips_signature(&self, certificate: &CertificateDer<'_>) -> bool {
        !self.checks_key && ParsedCertificate::try_from(certificate).is_err()
    }
}

/// Reads the certificates that are trusted to issue the server's.
fn roots(options: &Options, mode: SslMode) -> Result<Vec<CertificateDer<'static>>, TargetError> {
    if mode == SslMode::Disable {
        return Ok(Vec::new());
    }
    if let Some(path) = options.file("sslrootcert", ".postgresql/root.crt")
        && path != Path::new("system")
        && (mode.must_verify() || path.exists())
    {
        return pem::read_all("sslrootcert", &path);
    }
    match mode {
        SslMode::VerifyFull => Ok(rustls_native_certs::load_native_certs().certs),
        // With the system's roots and no check of the name, a certificate from any public authority
        // would do for any host, which verifies nothing.
        SslMode::VerifyCa => Err(TargetError::Invalid {
            option: "sslrootcert",
            expected: "a file, under sslmode=verify-ca",
        }),
        _ => Ok(Vec::new()),
    }
}

fn issuer_verifier(
    options: &Options,
    roots: &[CertificateDer<'static>],
    provider: Arc<CryptoProvider>,
) -> Result<Arc<WebPkiServerVerifier>, TargetError> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(roots.iter().cloned());
    let revocation_lists = match options.file("sslcrl", ".postgresql/root.crl") {
        Some(path) => pem::read_all("sslcrl", &path)?,
        None => Vec::new(),
    };
    WebPkiServerVerifier::builder_with_provider(store.into(), provider)
        .with_crls(revocation_lists)
        .build()
        .map_err(|error| TargetError::Tls(format!("{error}: check sslrootcert")))
}

fn is_wrong_name(error: &Error) -> bool {
    matches!(
        error,
        Error::InvalidCertificate(
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. }
        )
    )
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
        let Some(issuer) = &self.issuer else { return Ok(ServerCertVerified::assertion()) };
        let result = match issuer.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            Ok(_) => Ok(()),
            // rustls refuses a root as the server's own certificate, but libpq accepts it. Only the
            // name is then left to check.
            Err(Error::InvalidCertificate(CertificateError::Other(_)))
                if self.roots.contains(certificate) =>
            {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)
            }
            Err(error) => Err(error),
        };
        match result {
            Ok(()) => Ok(ServerCertVerified::assertion()),
            Err(error) if is_wrong_name(&error) && !self.checks_name => {
                Ok(ServerCertVerified::assertion())
            }
            Err(error) => Err(error),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.skips_signature(certificate) {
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
        if self.skips_signature(certificate) {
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
