//! These are the settings that the Dispatchers take from the configuration file.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use graphpg_events_outbox::{Bodies, Destination};
use ipnet::IpNet;

use crate::retry::RetryPolicy;
use crate::route::Route;

#[derive(Debug, Clone)]
pub struct DispatcherSettings {
    pub threads: usize,
    pub max_body: usize,
    /// These certificates are trusted in addition to the system's roots.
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
