//! These are the settings that the Dispatchers take from the configuration file.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use graphpg_events_filter::Filter;
use graphpg_events_http::{ClientCert, Proxy};
use graphpg_events_outbox::{Bodies, Destination, Endpoint, POLL};
use graphpg_events_pg::DatabaseError;
use graphpg_events_sealing::Keys;
use graphpg_events_signer::Scheme;
use ipnet::IpNet;

use crate::retry::RetryPolicy;
use crate::route::{
    Additions, Route, RouteError, RouteOptions, SharedHeader, SharedHeaders, Signature,
};
use crate::transport::{OAuth2, QueueSettings};

#[derive(Debug, Clone)]
pub struct DispatcherSettings {
    pub threads: usize,
    pub max_body: usize,
    /// These certificates are trusted in addition to the system's roots.
    pub extra_roots: Vec<rustls::pki_types::CertificateDer<'static>>,
    pub proxy: Option<Proxy>,
    /// Requests in flight for all of `destinations` together.
    pub slots: usize,
    pub destinations: BTreeMap<String, ConfiguredDestination>,
    pub webhooks: Option<WebhookPolicy>,
}

/// A trigger or schedule of the file.
#[derive(Debug, Clone)]
pub struct ConfiguredDestination {
    pub route: Arc<Route>,
    /// It has this, or else its route has a URL.
    pub queue: Option<QueueSettings>,
    pub policy: Policy,
    pub batching: Option<Batching>,
    /// Requests per second.
    pub rate_limit: Option<f64>,
    pub oauth2: Option<OAuth2>,
    pub client_cert: Option<ClientCert>,
    pub reply_must_match: Option<Arc<Filter>>,
}

impl ConfiguredDestination {
    /// The most events that one slot sends at a time. A rate limit counts messages, so under one each has its own call.
    pub fn events_per_request(&self) -> usize {
        match (self.batching, &self.queue) {
            (Some(batching), _) => batching.size,
            (None, Some(queue)) if self.rate_limit.is_none() => queue.messages_per_call(),
            _ => 1,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Batching {
    pub size: usize,
    /// How long the first event of a batch waits for others.
    pub wait: Duration,
}

#[derive(Debug, Clone, Copy)]
pub struct Policy {
    pub timeout: Duration,
    pub retry: RetryPolicy,
}

#[derive(Debug, Clone)]
pub struct WebhookPolicy {
    /// Requests in flight for all endpoints together.
    pub slots: usize,
    pub policy: Policy,
    /// How long an endpoint that fetches has to report a result.
    pub fetch_timeout: Duration,
    pub allow_networks: Vec<IpNet>,
    pub route_options: RouteOptions,
    /// The schemes that an endpoint's `signature` can name, with those that are built in.
    pub schemes: BTreeMap<String, Arc<Scheme>>,
    pub headers: Vec<SharedHeader>,
    pub keys: Keys,
}

impl WebhookPolicy {
    pub(crate) fn route(&self, endpoint: &Endpoint) -> Result<Route, RouteError> {
        let opened = endpoint.credentials.clone().open(&endpoint.url, &self.keys)?;
        let mut signature = None;
        if let Some(name) = &endpoint.signature {
            let scheme =
                self.schemes.get(name).ok_or_else(|| RouteError::UnknownScheme(name.clone()))?;
            let secrets = opened.secrets_as_given.iter().map(String::as_str);
            signature = Some(Signature::new(scheme.clone(), secrets));
        }
        let version = endpoint.version.as_deref().unwrap_or_default();
        let shared_headers = SharedHeaders::new(&self.headers, &endpoint.tenant_id, version);
        Route::with_options(
            Some(opened.url.as_str()).filter(|url| *url != POLL),
            opened.headers.iter().map(|(name, value)| (name.as_str(), value.as_str())),
            opened.secrets.iter().map(String::as_str),
            self.route_options,
            Additions { signature, shared_headers },
        )
    }
}

/// All that Dispatchers need of one database. Each function is called on a Dispatcher's thread.
pub struct DatabaseAccess {
    pub make_bodies: MakeBodies,
    pub take_tokens: TakeTokens,
}

pub type MakeBodies = Box<dyn Fn(&Destination) -> Box<dyn Bodies> + Send + Sync>;

/// Takes up to this many tokens of a limit with this rate. Returns how many, and how long to wait for more.
pub(crate) type TakeTokens = Arc<dyn Fn(Destination, f64, usize) -> TokenCall + Send + Sync>;

type TokenCall = LocalBoxFuture<'static, Result<(usize, Duration), DatabaseError>>;
