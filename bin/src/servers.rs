//! This starts the HTTP servers: one for the probes and the console, and one for the API and the portal.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use graphpg_events_admin::Admin;
use graphpg_events_config::{API_TOKEN, Config, variable};
use graphpg_events_outbox::Heartbeats;
use graphpg_events_pg::Database;
use graphpg_events_pg::connect::Target;
use graphpg_events_web::{self as web, Console, Gate, Probes};

use crate::error::Error;
use crate::telemetry::Telemetry;

/// Without its token, the console is off, and the API is only for tenants.
pub(crate) struct Tokens {
    pub console: Option<String>,
    pub api: Option<String>,
}

impl Tokens {
    pub(crate) fn from_environment() -> Self {
        Self { console: variable("GRAPHPG_CONSOLE_TOKEN"), api: variable(API_TOKEN) }
    }
}

pub(crate) struct Servers {
    pub probes: Arc<Probes>,
    pub private_address: SocketAddr,
    pub public_address: Option<SocketAddr>,
}

impl Servers {
    /// There is no target when there is nothing to deliver.
    pub(crate) fn start(
        config: &Arc<Config>,
        target: Option<&Target>,
        tokens: Tokens,
        telemetry: &Telemetry,
    ) -> Result<Self, Error> {
        let database = target.map(|target| Database::new(target.clone(), &config.schema, 3));
        let mut console = None;
        if let (Some(token), Some(database)) = (tokens.console, &database) {
            console =
                Some(Console::new(&token, Admin::operator(database.clone(), config.clone()))?);
        }
        let probes = Arc::new(Probes {
            config: config.clone(),
            database,
            prometheus: telemetry.prometheus.clone(),
            heartbeats: Heartbeats::default(),
            is_installed: AtomicBool::new(false),
        });
        let private_address =
            web::serve(config.listen, probes.clone(), console).map_err(|cause| Error::Listen {
                address: config.listen,
                setting: "--listen",
                cause,
            })?;
        Ok(Self {
            probes,
            private_address,
            public_address: serve_tenants(config, target, tokens.api)?,
        })
    }
}

/// Starts the API and the portal, if they are wanted.
fn serve_tenants(
    config: &Arc<Config>,
    target: Option<&Target>,
    api_tokens: Option<String>,
) -> Result<Option<SocketAddr>, Error> {
    let Some(target) = target.filter(|_| config.public.is_served) else {
        if api_tokens.is_some() {
            tracing::warn!(
                "{API_TOKEN} is set, but the API is not served, because `events.webhooks` is not on"
            );
        }
        return Ok(None);
    };
    let gate = Gate::new(&api_tokens.unwrap_or_default(), target, config)?;
    let listen_error =
        |cause| Error::Listen { address: config.public.listen, setting: "webhooks.listen", cause };
    web::serve_public(gate).map(Some).map_err(listen_error)
}
