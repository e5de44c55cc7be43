//! The Dispatchers, one per destination with work: they share out the slots, sign and send
//! requests, and judge the replies.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod actor;
mod connector;
mod courier;
mod exchange;
mod fairness;
mod guard;
mod retry;
mod route;
mod slots;
mod threads;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use graphpg_events_outbox::{Bodies, Destination};
use ipnet::IpNet;

pub use retry::RetryPolicy;
pub use route::{Route, RouteError};
pub use threads::start_threads;

#[derive(Debug, Clone)]
pub struct DispatcherSettings {
    pub threads: usize,
    pub max_body: usize,
    /// Trusted in addition to the system's roots.
    pub extra_roots: Vec<rustls::pki_types::CertificateDer<'static>>,
    /// Requests in flight for all of `destinations` together.
    pub slots: usize,
    pub destinations: BTreeMap<String, ConfiguredDestination>,
    pub webhooks: Option<WebhookPolicy>,
}

/// A trigger or schedule of the file.
#[derive(Debug, Clone)]
pub struct ConfiguredDestination {
    pub route: Arc<Route>,
    pub policy: Policy,
}

#[derive(Debug, Clone, Copy)]
pub struct Policy {
    pub timeout: Duration,
    pub retry: RetryPolicy,
    pub concurrency: Option<usize>,
}

#[derive(Debug, Clone)]
pub struct WebhookPolicy {
    /// Requests in flight for all endpoints together.
    pub slots: usize,
    pub policy: Policy,
    pub allow_networks: Vec<IpNet>,
}

/// Makes a destination's [`Bodies`], on its Dispatcher's thread.
pub type MakeBodies = Arc<dyn Fn(&Destination) -> Box<dyn Bodies> + Send + Sync>;
