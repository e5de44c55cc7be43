//! The verifier decides whether to trust a receiver's certificate.
//!
//! It follows rustls, except where the certificate is itself among the trusted ones. curl accepts
//! that, but rustls refuses what `openssl req -x509` makes: it is marked as an authority, and often
//! has its host only as its common name.

use graphpg_events_pg::connect::crypto_provider;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::Decode;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::oid::db::rfc5280::ID_KP_SERVER_AUTH;
use x509_cert::ext::pkix::{ExtendedKeyUsage, SubjectAltName};
use x509_cert::{Certificate, TbsCertificate};

#[derive(Debug)]
pub struct Verifier {
    roots: RootCertStore,
    /// The certificates that `roots` was made from.
    trusted: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// Trusts the system's certificates, and the extra ones.
    pub fn new(extra: &[CertificateDer<'static>]) -> Result<Self, Error> {
        let mut verifier = Self::only(extra)?;
        for certificate in rustls_native_certs::load_native_certs().certs {
            // A system's store can hold certificates that are too old or too broken to read.
            if verifier.roots.add(certificate.clone()).is_ok() {
                verifier.trusted.push(certificate);
            }
        }
        Ok(verifier)
    }

    pub fn only(trusted: &[CertificateDer<'static>]) -> Result<Self, Error> {
        let mut roots = RootCertStore::empty();
        for certificate in trusted {
            roots.add(certificate.clone())?;
        }
        let algorithms = crypto_provider().signature_verification_algorithms;
        Ok(Self { roots, trusted: trusted.into(), algorithms })
    }

    /// What it trusts, for a library that takes no verifier.
    pub fn trusted(&self) -> &[CertificateDer<'static>] {
        &self.trusted
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(certificate)?;
        let (roots, algorithms) = (&self.roots, self.algorithms.all);
        let by_issuer = verify_server_cert_signed_by_trust_anchor(
            &parsed,
            roots,
            intermediates,
            now,
            algorithms,
        )
        .and_then(|()| verify_server_name(&parsed, name));
        if by_issuer.is_err() && self.trusted.contains(certificate) {
            let decoded =
                Certificate::from_der(certificate).or(Err(CertificateError::BadEncoding))?;
            check_dates_and_purpose(&decoded.tbs_certificate, now)?;
            if !is_named_only_by_common_name(&decoded.tbs_certificate, name) {
                verify_server_name(&parsed, name)?;
            }
        } else {
            by_issuer?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn check_dates_and_purpose(
    certificate: &TbsCertificate,
    now: UnixTime,
) -> Result<(), CertificateError> {
    if now.as_secs() < certificate.validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet);
    }
    if now.as_secs() > certificate.validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired);
    }
    match certificate.get::<ExtendedKeyUsage>() {
        Ok(None) => Ok(()),
        Ok(Some((_, purposes))) if purposes.0.contains(&ID_KP_SERVER_AUTH) => Ok(()),
        _ => Err(CertificateError::InvalidPurpose),
    }
}

/// The common name counts only in a certificate that has no alternative names.
fn is_named_only_by_common_name(certificate: &TbsCertificate, name: &ServerName<'_>) -> bool {
    if certificate.filter::<SubjectAltName>().next().is_some() {
        return false;
    }
    let host = name.to_str();
    let mut attributes = certificate.subject.0.iter().flat_map(|part| part.0.iter());
    attributes.any(|attribute| {
        attribute.oid == COMMON_NAME
            && attribute.value.value().eq_ignore_ascii_case(host.as_bytes())
    })
}
