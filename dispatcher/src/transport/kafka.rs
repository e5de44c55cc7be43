//! The transport to Kafka. A message is delivered once all in-sync replicas of its partition have it. The library
//! chooses a key's partition as Java's client does.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use graphpg_events_http::{ClientCert, Verifier, certificates_as_pem};
use krafka::Record;
use krafka::auth::{AuthConfig, TlsConfig};
use krafka::error::{ErrorCode, KrafkaError};
use krafka::producer::{Acks, Producer};
use secrecy::{ExposeSecret, SecretString};

use super::broker::{Broker, CLIENT_NAME};
use super::error::SendError;
use super::interface::{Message, Sent};

/// A cluster that refuses everything gets a new producer no more often than this.
const LEAST_LIFE: Duration = Duration::from_secs(1);

#[derive(Debug, Clone)]
pub struct Kafka {
    /// Each is a `host:port`.
    pub brokers: Vec<String>,
    pub topic: String,
    pub tls: bool,
    pub sasl: Option<Sasl>,
}

#[derive(Debug, Clone)]
pub struct Sasl {
    pub mechanism: SaslMechanism,
    pub username: SecretString,
    pub password: SecretString,
}

#[derive(Debug, Clone, Copy)]
pub enum SaslMechanism {
    Plain,
    ScramSha256,
    ScramSha512,
}

pub(super) struct KafkaBroker {
    pub settings: Kafka,
    pub verifier: Arc<Verifier>,
    pub client_cert: Option<ClientCert>,
}

pub(super) struct Connection {
    producer: Producer,
    opened: Instant,
    /// After some refusals a producer fails for good, and the library does not say after which.
    is_refused: AtomicBool,
}

impl KafkaBroker {
    fn security(&self) -> AuthConfig {
        let mut security = AuthConfig::plaintext();
        if let Some(Sasl { mechanism, username, password }) = &self.settings.sasl {
            let (username, password) = (username.expose_secret(), password.expose_secret());
            security = match mechanism {
                SaslMechanism::Plain => AuthConfig::sasl_plain(username, password),
                SaslMechanism::ScramSha256 => AuthConfig::sasl_scram_sha256(username, password),
                SaslMechanism::ScramSha512 => AuthConfig::sasl_scram_sha512(username, password),
            };
        }
        if !self.settings.tls {
            return security;
        }
        let mut tls =
            TlsConfig::new().with_ca_cert_pem(certificates_as_pem(self.verifier.trusted()));
        if let Some((chain, key)) = self.client_cert.as_ref().map(ClientCert::as_pem) {
            tls = tls.with_client_cert_pem(chain, Vec::from(key));
        }
        security.with_tls(tls)
    }

    fn record(&self, message: &Message) -> Record {
        let mut record = Record::new(&self.settings.topic, message.payload());
        if let Some(key) = message.key() {
            record = record.key(key.to_owned());
        }
        for header in &message.headers {
            record = record.header(header.name(), header.value().to_owned());
        }
        record
    }
}

impl Broker for KafkaBroker {
    type Connection = Connection;
    const NAME: &str = "Kafka";
    const BYTES_PER_CALL: usize = 1 << 20;

    async fn connect(&self, timeout: Duration) -> Result<Connection, String> {
        if self.settings.tls && self.verifier.trusted().is_empty() {
            return Err("the system trusts no certificate: set `delivery.ca_file`".into());
        }
        // The library gives up before the attempt does. So it names the cause, it keeps nothing to send later, and a
        // partition that is down fails only its own messages.
        let patience = timeout.mul_f32(0.9);
        let connecting = async {
            let cluster = krafka::Kafka::builder(self.settings.brokers.join(","))
                .client_id(CLIENT_NAME)
                .security(self.security())
                .connect_timeout(patience / 2)
                .request_timeout(patience)
                .connect()
                .await?;
            let producer =
                cluster.producer().acks(Acks::All).linger(Duration::ZERO).metrics_push(false);
            producer.delivery_timeout(patience).max_block(patience).build().await
        };
        let producer = connecting.await.map_err(|error| error.to_string())?;
        Ok(Connection { producer, opened: Instant::now(), is_refused: false.into() })
    }

    /// The library reconnects by itself, to each broker that it needs.
    fn is_open(connection: &Connection) -> bool {
        !connection.is_refused.load(Ordering::Relaxed) || connection.opened.elapsed() < LEAST_LIFE
    }

    async fn publish(&self, connection: &Connection, messages: &[Message]) -> Vec<Sent> {
        let sending = messages.iter().map(|message| connection.producer.send(self.record(message)));
        let results = join_all(sending).await.into_iter();
        let sent = Vec::from_iter(results.map(|result| result.map(|_| None).map_err(refusal)));
        if sent.iter().all(|sent| matches!(sent, Err(SendError::Broker(_)))) {
            connection.is_refused.store(true, Ordering::Relaxed);
        }
        sent
    }
}

/// The library returns an error that is worth a retry only once it has run out of time.
fn refusal(error: KrafkaError) -> SendError {
    let text = format!("Kafka did not take it: {error}");
    match error {
        KrafkaError::Broker {
            code: ErrorCode::MessageTooLarge | ErrorCode::RecordListTooLarge,
            ..
        } => SendError::TooLarge(format!("Kafka: {error}")),
        KrafkaError::Broker { code: ErrorCode::UnknownTopicOrPartition, .. } => {
            SendError::Stalled("Kafka does not have this topic: create it".into())
        }
        KrafkaError::DeliveryTimeout { .. } => SendError::Stalled(text),
        _ if error.is_retriable() => SendError::Stalled(text),
        _ => SendError::Broker(text),
    }
}
