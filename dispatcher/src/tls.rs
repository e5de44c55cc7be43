//! This file sets up TLS to receivers: whom to trust, and which certificate of our own to show.

use std::sync::Arc;

use graphpg_events_pg::connect::crypto_provider;
use rustls::ClientConfig;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode};

use crate::verifier::Verifier;

/// A certificate with its chain, and the key that is known to fit it.
#[derive(Debug, Clone)]
pub struct ClientCert(Arc<CertifiedKey>);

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
        Ok(Self(Arc::new(CertifiedKey::new(chain, key))))
    }
}

impl PartialEq for ClientCert {
    fn eq(&self, other: &Self) -> bool {
        self.0.cert == other.0.cert
    }
}

fn public_key(certificate: &[u8]) -> Option<Vec<u8>> {
    Certificate::from_der(certificate).ok()?.tbs_certificate.subject_public_key_info.to_der().ok()
}

/// Each configuration has its own cache of sessions, so none resumes a session of another certificate.
pub(crate) fn config(
    verifier: &Arc<Verifier>,
    own: Option<&ClientCert>,
) -> Result<Arc<ClientConfig>, rustls::Error> {
    let builder = ClientConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(verifier.clone());
    let mut config = match own {
        Some(ClientCert(key)) => {
            builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key.clone())))
        }
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(Arc::new(config))
}
