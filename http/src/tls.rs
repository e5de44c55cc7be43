//! This file sets up TLS to receivers: whom to trust, and which certificate of our own to show.

use std::sync::Arc;

use graphpg_events_pg::connect::crypto_provider;
use pem::Pem;
use rustls::ClientConfig;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use secrecy::{ExposeSecret, SecretString};
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode};

use crate::verifier::Verifier;

/// A certificate with its chain, and the key that is known to fit it.
#[derive(Debug, Clone)]
pub struct ClientCert {
    certified: Arc<CertifiedKey>,
    key_pem: SecretString,
}

#[derive(Debug, thiserror::Error)]
pub enum ClientCertError {
    #[error("the first certificate in `cert_file` cannot be read")]
    Certificate,
    #[error(
        "the key is of a kind that is not supported: use RSA of 2048 bits or more, P-256, P-384 or Ed25519"
    )]
    Key,
    #[error(
        "the key does not fit the certificate: name the key that the first certificate in `cert_file` was made for"
    )]
    Mismatch,
}

impl ClientCert {
    pub fn new(
        chain: Vec<CertificateDer<'static>>,
        key: PrivateKeyDer<'static>,
    ) -> Result<Self, ClientCertError> {
        let label = match key {
            PrivateKeyDer::Pkcs1(_) => "RSA PRIVATE KEY",
            PrivateKeyDer::Sec1(_) => "EC PRIVATE KEY",
            _ => "PRIVATE KEY",
        };
        let key_pem = pem::encode(&Pem::new(label, key.secret_der())).into();
        let key =
            crypto_provider().key_provider.load_private_key(key).or(Err(ClientCertError::Key))?;
        // rustls can compare the two too, but not for the version 1 certificates that `openssl x509` makes.
        let certified = chain
            .first()
            .and_then(|first| public_key(first))
            .ok_or(ClientCertError::Certificate)?;
        if key.public_key().is_some_and(|own| *own != certified) {
            return Err(ClientCertError::Mismatch);
        }
        Ok(Self { certified: Arc::new(CertifiedKey::new(chain, key)), key_pem })
    }

    /// The chain and the key, for a library that sets TLS up by itself.
    pub fn as_pem(&self) -> (String, &str) {
        (certificates_as_pem(&self.certified.cert), self.key_pem.expose_secret())
    }
}

impl PartialEq for ClientCert {
    fn eq(&self, other: &Self) -> bool {
        self.certified.cert == other.certified.cert
    }
}

pub fn certificates_as_pem(certificates: &[CertificateDer<'_>]) -> String {
    certificates.iter().map(|one| pem::encode(&Pem::new("CERTIFICATE", &**one))).collect()
}

fn public_key(certificate: &[u8]) -> Option<Vec<u8>> {
    Certificate::from_der(certificate).ok()?.tbs_certificate.subject_public_key_info.to_der().ok()
}

/// Each configuration has its own cache of sessions, so none resumes a session of another certificate.
pub fn tls_config(
    verifier: &Arc<Verifier>,
    own: Option<&ClientCert>,
) -> Result<ClientConfig, rustls::Error> {
    let builder = ClientConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(verifier.clone());
    Ok(match own {
        Some(own) => builder
            .with_client_cert_resolver(Arc::new(SingleCertAndKey::from(own.certified.clone()))),
        None => builder.with_no_client_auth(),
    })
}
