//! This is the batch call that SQS and SNS have in common. A message is delivered only if the reply lists its
//! entry as successful, since a call in which entries fail is still answered with a 200.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::LocalBoxFuture;
use graphpg_events_http::{Client, Cooldown, Header, Keep, Method, Reply, Request, Target};
use reqsign_aws_v4::Credential;
use reqsign_core::Signer;
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;
use url::Url;

use super::credentials::{self, Clients};
use crate::masking::{Credentials, masked};
use crate::transport::error::SendError;
use crate::transport::interface::{Message, Sent, Transport};

const LARGEST_REPLY: usize = 1 << 20;
const MAX_ATTRIBUTES: usize = 10;
const MAX_GROUP_BYTES: usize = 128;
/// With these codes, AWS refuses a whole call for what is wrong with one entry.
const CODES_OF_AN_ENTRY: [&str; 6] = [
    "InvalidParameter",
    "ParameterValueInvalid",
    "InvalidMessageContents",
    "ValidationException",
    "MissingParameter",
    "EmptyValue",
];

#[derive(Debug, Clone)]
pub struct AwsEndpoint {
    pub url: Url,
    pub region: String,
}

/// What differs between the two services.
pub(crate) trait Service: Send + Sync {
    const NAME: &str;
    const HEADERS: &[(&str, &str)];
    const BYTES_PER_CALL: usize;

    fn endpoint(&self) -> &AwsEndpoint;

    fn is_fifo(&self) -> bool;

    /// An entry's id is its index.
    fn write(&self, entries: &[Entry<'_>]) -> String;

    fn read_results(body: &str) -> Option<Results>;

    fn read_error(body: &str) -> Option<Fault>;
}

pub(crate) struct Entry<'a> {
    pub body: &'a str,
    pub attributes: Vec<&'a Header>,
    pub group: Option<String>,
    pub deduplication_id: Option<&'a str>,
}

/// The ids of the entries that have succeeded, and the faults of the others.
pub(crate) struct Results {
    pub successful: Vec<String>,
    pub failed: Vec<Fault>,
}

#[derive(Default, serde::Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct Fault {
    pub id: String,
    pub code: String,
    pub message: Option<String>,
}

pub(crate) struct Aws<S> {
    service: S,
    client: Arc<Client>,
    signer: Signer<Credential>,
    /// Signing holds this lock, so that the calls which wait for a search for credentials share its failure.
    lack_of_credentials: Mutex<Option<Cooldown>>,
}

impl<S: Service> Transport for Aws<S> {
    fn bytes_per_call(&self) -> usize {
        S::BYTES_PER_CALL
    }

    fn send<'a>(
        &'a self,
        messages: &'a [Message],
        timeout: Duration,
    ) -> LocalBoxFuture<'a, Vec<Sent>> {
        Box::pin(async move {
            let called = tokio::time::timeout(timeout, self.call(messages, timeout)).await;
            let called = called.unwrap_or(Err(SendError::Timeout(timeout)));
            called.unwrap_or_else(|error| vec![Err(error); messages.len()])
        })
    }
}

impl<S: Service> Aws<S> {
    pub(crate) fn new(service: S, client: Arc<Client>, direct: Arc<Client>) -> Self {
        let clients = Clients { usual: client.clone(), direct };
        let signer =
            credentials::signer(&S::NAME.to_lowercase(), &service.endpoint().region, clients);
        Self { service, client, signer, lack_of_credentials: Mutex::default() }
    }

    async fn call(&self, messages: &[Message], timeout: Duration) -> Result<Vec<Sent>, SendError> {
        let entries: Vec<_> = messages.iter().map(|it| self.entry(it)).collect::<Result<_, _>>()?;
        let body = Bytes::from(self.service.write(&entries));
        let headers = self.signed_headers(&body).await?;
        let target = Target::new(self.service.endpoint().url.clone())
            .ok_or_else(|| SendError::Broker("its endpoint's URL is too long".into()))?;
        let request = Request {
            method: &Method::POST,
            target: &target,
            headers: &headers,
            body: Some(&body),
        };
        let reply = self.client.deliver(&request, timeout, Keep::OfAny(LARGEST_REPLY)).await?;

        let text = String::from_utf8_lossy(&reply.body);
        let Some(results) = S::read_results(&text).filter(|_| reply.status.is_success()) else {
            let fault = S::read_error(&text);
            return Err(Self::refusal(&fault.unwrap_or_else(|| unexplained(&reply)), &headers));
        };
        let result = |id: String| match results.failed.iter().find(|fault| fault.id == id) {
            Some(fault) => Err(Self::refusal(fault, &headers)),
            None if results.successful.contains(&id) => Ok(None),
            None => Err(SendError::Broker(format!("the reply of {} does not mention it", S::NAME))),
        };
        Ok((0..messages.len()).map(|index| result(index.to_string())).collect())
    }

    fn entry<'a>(&self, message: &'a Message) -> Result<Entry<'a>, SendError> {
        // An attribute may not be empty.
        let attributes = Vec::from_iter(message.headers.iter().filter(|it| !it.value().is_empty()));
        if attributes.len() > MAX_ATTRIBUTES {
            let problem = format!(
                "it has {} headers, and {} takes ten: remove some",
                attributes.len(),
                S::NAME
            );
            return Err(SendError::Invalid(problem));
        }
        let is_fifo = self.service.is_fifo();
        let key = if is_fifo {
            message.key().or(Some(&message.id))
        } else {
            message.chosen_key.as_deref()
        };
        Ok(Entry {
            body: str::from_utf8(message.body.as_deref().unwrap_or_default()).unwrap_or_default(),
            attributes,
            group: key.map(group),
            deduplication_id: is_fifo.then_some(&message.id),
        })
    }

    async fn signed_headers(&self, body: &[u8]) -> Result<Vec<Header>, SendError> {
        let mut lack = self.lack_of_credentials.lock().await;
        if let Some(cooldown) = lack.as_ref().filter(|cooldown| !cooldown.is_over()) {
            return Err(SendError::Unreachable(cooldown.clone()));
        }
        let signing = async {
            let mut request = http::Request::post(self.service.endpoint().url.as_str())
                .header("x-amz-content-sha256", hex::encode(Sha256::digest(body)));
            for (name, value) in S::HEADERS {
                request = request.header(*name, *value);
            }
            let (mut head, ()) = request.body(())?.into_parts();
            self.signer.sign(&mut head, None).await?;
            Ok::<_, reqsign_core::Error>(credentials::headers(&head.headers))
        };
        signing.await.map_err(|error| {
            let cause = format!("there are no AWS credentials ({error}): give the engine a role, a profile or AWS_ACCESS_KEY_ID");
            SendError::Unreachable(lack.insert(Cooldown::start(cause)).clone())
        })
    }

    fn refusal(fault: &Fault, headers: &[Header]) -> SendError {
        // To a wrong signature, AWS answers with the request as it saw it, session token and all.
        let mut token = Credentials::default();
        for header in headers.iter().filter(|header| header.is("x-amz-security-token")) {
            token.add(header.value());
        }
        let message =
            masked(fault.message.as_deref().unwrap_or_default().as_bytes(), 400, [&token]);
        let code = fault.code.rsplit(['#', '.']).next().unwrap_or_default();
        let text = format!("{} answered {code}: {}", S::NAME, String::from_utf8_lossy(&message));
        if ["BatchRequestTooLong", "HTTP 413", "Message must be shorter than", "Message too long"]
            .iter()
            .any(|sign| text.contains(sign))
        {
            SendError::TooLarge(text)
        } else if CODES_OF_AN_ENTRY.iter().any(|start| code.starts_with(start)) {
            SendError::Invalid(text)
        } else {
            SendError::Broker(text)
        }
    }
}

fn unexplained(reply: &Reply) -> Fault {
    let message = Some("its reply is not one of this service".into());
    Fault { id: String::new(), code: format!("HTTP {}", reply.status.as_u16()), message }
}

/// A key that cannot be a group's id is replaced by its hash.
fn group(key: &str) -> String {
    if (1..=MAX_GROUP_BYTES).contains(&key.len()) && key.bytes().all(|byte| byte.is_ascii_graphic())
    {
        return key.into();
    }
    hex::encode(Sha256::digest(key))
}
