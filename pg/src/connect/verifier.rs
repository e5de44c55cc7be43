//! The verifier decides whether to trust a server's certificate, by libpq's rules.
//!
//! `verify-ca` checks the issuer, and `verify-full` checks the host name too. The weaker modes
//! accept any certificate, unless a file of root certificates exists. Then they check the issuer.

use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_postgres::config::ChannelBinding;
use x509_cert::der::Decode;

use super::choices::SslMode;
use super::error::TargetError;
use super::options::Options;
use super::pem;

/// rustls cannot check a signature made with a P-521, Ed448 or RSA-PSS key. A server with such a key
/// encrypts only for a client that offers its scheme.
const UNCHECKABLE_SCHEMES: [SignatureScheme; 3] =
    [SignatureScheme::ECDSA_NISTP521_SHA512, SignatureScheme::ED448, RSA_PSS_PSS_SHA256];
const RSA_PSS_PSS_SHA256: SignatureScheme = SignatureScheme::Unknown(0x0809);

/// There are over a hundred of these, so they are not read again for each connection.
static SYSTEM_ROOTS: LazyLock<Vec<CertificateDer<'static>>> =
    LazyLock::new(|| rustls_native_certs::load_native_certs().certs);

#[derive(Debug)]
pub(super) struct Verifier {
    provider: Arc<CryptoProvider>,
    trust: Trust,
    checks_name: bool,
    /// Whether anything rests on the server owning the certificate that it shows.
    checks_key: bool,
}

/// Whose certificates are accepted.
#[derive(Debug)]
enum Trust {
    Anyone,
    Issuers {
        /// This checks the issuer and the name.
        verifier: Arc<WebPkiServerVerifier>,
        /// The roots are kept because a self-signed server certificate is its own root.
        roots: Vec<CertificateDer<'static>>,
    },
    /// Every root has expired.
    Nobody,
}

impl Verifier {
    pub(super) fn new(
        options: &Options,
        mode: SslMode,
        provider: Arc<CryptoProvider>,
    ) -> Result<Self, TargetError> {
        let trust = trust(options, mode, provider.clone())?;
        let binds_channel = options.choice("channel_binding")? == Some(ChannelBinding::Require);
        let checks_key = !matches!(trust, Trust::Anyone) || binds_channel;
        Ok(Self { provider, trust, checks_name: mode == SslMode::VerifyFull, checks_key })
    }

    /// Whether the handshake's signature goes unchecked. A server that need not be verified may
    /// have a key that rustls cannot check, or an X.509 version 1 certificate, which it cannot read.
    fn skips_signature(&self, certificate: &CertificateDer<'_>, scheme: SignatureScheme) -> bool {
        let is_uncheckable = UNCHECKABLE_SCHEMES.contains(&scheme)
            || ParsedCertificate::try_from(certificate).is_err();
        is_uncheckable && !self.checks_key
    }
}

fn trust(
    options: &Options,
    mode: SslMode,
    provider: Arc<CryptoProvider>,
) -> Result<Trust, TargetError> {
    if mode == SslMode::Disable {
        return Ok(Trust::Anyone);
    }
    if let Some(path) = options.file("sslrootcert", ".postgresql/root.crt")
        && path != Path::new("system")
        && (mode.must_verify() || path.exists())
    {
        let mut roots = pem::read_all("sslrootcert", &path)?;
        roots.retain(|root| !has_expired(root));
        return if roots.is_empty() {
            Ok(Trust::Nobody)
        } else {
            issuers(options, roots, provider)
        };
    }
    match mode {
        SslMode::VerifyFull => issuers(options, SYSTEM_ROOTS.clone(), provider),
        // With the system's roots and no check of the name, a certificate from any public authority
        // would do for any host, which verifies nothing.
        SslMode::VerifyCa => Err(TargetError::Invalid {
            option: "sslrootcert",
            expected: "a file, under sslmode=verify-ca",
        }),
        _ => Ok(Trust::Anyone),
    }
}

/// rustls takes a root for valid whatever its dates are, and libpq does not.
fn has_expired(root: &CertificateDer<'_>) -> bool {
    let Ok(root) = x509_cert::Certificate::from_der(root) else { return false };
    root.tbs_certificate.validity.not_after.to_system_time() < SystemTime::now()
}

fn issuers(
    options: &Options,
    roots: Vec<CertificateDer<'static>>,
    provider: Arc<CryptoProvider>,
) -> Result<Trust, TargetError> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(roots.iter().cloned());
    let revocation_lists = match options.file("sslcrl", ".postgresql/root.crl") {
        Some(path) => pem::read_all("sslcrl", &path)?,
        None => Vec::new(),
    };
    let verifier = WebPkiServerVerifier::builder_with_provider(store.into(), provider)
        .with_crls(revocation_lists)
        .enforce_revocation_expiration()
        .build()
        .map_err(|error| TargetError::Tls(format!("{error}: check sslrootcert")))?;
    Ok(Trust::Issuers { verifier, roots })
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
        let (issuer, roots) = match &self.trust {
            Trust::Anyone => return Ok(ServerCertVerified::assertion()),
            Trust::Issuers { verifier, roots } => (verifier, roots),
            Trust::Nobody => return Err(CertificateError::Expired.into()),
        };
        let result = match issuer.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            Ok(_) => Ok(()),
            // rustls refuses a root as the server's own certificate, but libpq accepts it. Only the
            // name is then left to check.
            Err(Error::InvalidCertificate(CertificateError::Other(_)))
                if roots.contains(certificate) =>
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
        if self.skips_signature(certificate, signature.scheme) {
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
        if self.skips_signature(certificate, signature.scheme) {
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
        let mut schemes = self.provider.signature_verification_algorithms.supported_schemes();
        if !self.checks_key {
            schemes.extend(UNCHECKABLE_SCHEMES);
        }
        schemes
    }
}
