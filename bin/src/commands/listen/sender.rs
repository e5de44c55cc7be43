//! This is the client of a sender's API, for `listen --from`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use graphpg_events_http::{
    AddressPolicy, Client, Failure, Header, Method, ProxyClient, Reply, Request, StatusCode,
    Target, Verifier, tls_config,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use crate::error::Error;
use crate::proxy::proxy_from_environment;

const WAIT_SECONDS: u64 = 20;
const TIMEOUT: Duration = Duration::from_secs(10);
const LARGEST_ANSWER: usize = 1 << 30;

pub(super) struct Sender {
    client: Client,
    address: Url,
}

#[derive(Deserialize)]
pub(super) struct Endpoint {
    pub id: String,
    pub secret: String,
}

#[derive(Deserialize)]
pub(super) struct Fetched {
    pub receipt: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

#[derive(Serialize)]
pub(super) struct Handled {
    pub receipt: String,
    pub status: u16,
    pub response: String,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum CallError {
    #[error(transparent)]
    Unreachable(#[from] Failure),
    #[error("it answered {0}: {1}")]
    Refused(StatusCode, String),
    #[error(
        "its answer, with the status {0}, is not one of graphpg-events: give --from the address of the portal"
    )]
    Foreign(StatusCode),
    #[error("a token or an id has characters that a request cannot hold: copy it again")]
    Unsendable,
}

impl CallError {
    /// Whether the same call may well succeed later. A proxy answers in its own words while the sender is away.
    pub(super) fn is_passing(&self) -> bool {
        match self {
            Self::Unreachable(_) => true,
            Self::Refused(status, _) => {
                status.is_server_error() || matches!(status.as_u16(), 408 | 429)
            }
            Self::Foreign(_) => true,
            Self::Unsendable => false,
        }
    }

    pub(super) fn is_unauthorized(&self) -> bool {
        matches!(self, Self::Refused(StatusCode::UNAUTHORIZED, _))
    }
}

/// A client that trusts the system's certificates, and takes its proxy from the environment.
pub(super) fn client_for(url: &Url) -> Result<Client, Error> {
    let verifier = if url.scheme() == "https" { Verifier::new(&[])? } else { Verifier::only(&[])? };
    let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
    let proxy = proxy_from_environment(url.scheme()).filter(|_| !is_local);
    let tls = tls_config(&Arc::new(verifier), None)?;
    Ok(Client::new(
        tls,
        AddressPolicy::Unguarded,
        proxy.map(|proxy| Arc::new(ProxyClient::new(proxy))),
        0,
    ))
}

impl Sender {
    /// Only the origin of `address` counts.
    pub(super) fn new(address: Url) -> Result<Self, Error> {
        Ok(Self { client: client_for(&address)?, address })
    }

    pub(super) fn origin(&self) -> String {
        self.address.origin().ascii_serialization()
    }

    pub(super) async fn add_endpoint(
        &self,
        token: &str,
        patterns: &[String],
        secret: Option<&String>,
    ) -> Result<Endpoint, CallError> {
        let body = json!({"eventPatterns": patterns, "secret": secret});
        read(self.call(Method::POST, "", token, &body, TIMEOUT).await?)
    }

    /// With a `limit` of 0, this only reports.
    pub(super) async fn poll(
        &self,
        endpoint: &Endpoint,
        results: &[Handled],
        limit: usize,
    ) -> Result<Vec<Fetched>, CallError> {
        #[derive(Deserialize)]
        struct Answer {
            data: Vec<Fetched>,
        }
        let body = json!({"limit": limit, "waitSeconds": WAIT_SECONDS, "results": results});
        let timeout = TIMEOUT + Duration::from_secs(if limit > 0 { 2 * WAIT_SECONDS } else { 0 });
        let reply = self.call(Method::POST, &endpoint.id, &endpoint.secret, &body, timeout).await?;
        Ok(read::<Answer>(reply)?.data)
    }

    pub(super) async fn delete_endpoint(&self, endpoint: &Endpoint) -> Result<(), CallError> {
        self.call(Method::DELETE, &endpoint.id, &endpoint.secret, &json!({}), TIMEOUT)
            .await
            .map(drop)
    }

    async fn call(
        &self,
        method: Method,
        id: &str,
        token: &str,
        body: &Value,
        timeout: Duration,
    ) -> Result<Reply, CallError> {
        let url = format!("{}/api/v1/poll/{id}", self.origin());
        let target = url
            .trim_end_matches('/')
            .parse()
            .ok()
            .and_then(Target::new)
            .ok_or(CallError::Unsendable)?;
        let headers = [
            Header::new("authorization", format!("Bearer {token}"))
                .or(Err(CallError::Unsendable))?,
            Header::own("content-type", "application/json".into()),
            Header::own("user-agent", concat!("graphpg-events/", env!("CARGO_PKG_VERSION")).into()),
        ];
        let request = Request {
            method: &method,
            target: &target,
            headers: &headers,
            body: Some(&body.to_string().into()),
        };
        let reply = self.client.fetch(&request, timeout, LARGEST_ANSWER).await?;
        if reply.status.is_success() {
            return Ok(reply);
        }
        let answer: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        Err(match answer["detail"].as_str().or(answer["detail"][0]["msg"].as_str()) {
            Some(detail) => CallError::Refused(reply.status, detail.into()),
            None => CallError::Foreign(reply.status),
        })
    }
}

fn read<T: DeserializeOwned>(reply: Reply) -> Result<T, CallError> {
    serde_json::from_slice(&reply.body).or(Err(CallError::Foreign(reply.status)))
}
