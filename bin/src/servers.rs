//! This runs the HTTP servers: one for the probes and the console, and one for the API and the portal.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use actix_rt::time::timeout;
use actix_web::dev::ServerHandle;
use graphpg_events_admin::Admin;
use graphpg_events_config::API_TOKEN;
use graphpg_events_fetching::Board;
use graphpg_events_outbox::Heartbeats;
use graphpg_events_pg::{Database, Pools, Workload};
use graphpg_events_web::{self as web, Console, Gate, Probes, Refusals, Replaceable};
use metrics_exporter_prometheus::PrometheusHandle;

use crate::error::Error;
use crate::fetching::fetching;
use crate::setup::Setup;
use crate::telemetry::Telemetry;

pub(crate) struct Servers {
    pub heartbeats: Heartbeats,
    pub board: Board,
    pub private_address: SocketAddr,
    public: Option<(SocketAddr, ServerHandle)>,
    /// The engines use these too, so that one limit holds for everything, even during a reload.
    pools: Pools,
    shutdown_grace: Duration,
    is_installed: Arc<AtomicBool>,
    prometheus: PrometheusHandle,
    probes: Replaceable<Probes>,
    console: Replaceable<Console>,
    gate: Replaceable<Gate>,
    refusals: Refusals,
}

/// What the servers answer with under one setup.
pub(crate) struct Sites {
    probes: Probes,
    console: Option<Console>,
    gate: Option<Gate>,
}

impl Servers {
    pub(crate) fn start(setup: &Setup, telemetry: &Telemetry) -> Result<Self, Error> {
        let address = setup.config.listen;
        let mut servers = Self {
            heartbeats: Heartbeats::default(),
            board: Board::default(),
            private_address: address,
            public: None,
            pools: Pools::new(setup.config.max_connections),
            shutdown_grace: setup.config.shutdown_grace,
            is_installed: Arc::default(),
            prometheus: telemetry.prometheus.clone(),
            probes: Replaceable::default(),
            console: Replaceable::default(),
            gate: Replaceable::default(),
            refusals: Refusals::default(),
        };
        actix_rt::spawn(servers.refusals.clone().keep_writing());
        let sites = servers.sites(setup)?;
        servers.open_public(setup)?;
        servers.serve(sites);
        servers.private_address =
            web::serve(address, servers.probes.clone(), servers.console.clone())
                .map_err(|cause| Error::Listen { address, setting: "--listen", cause })?;
        Ok(servers)
    }

    pub(crate) fn database(&self, setup: &Setup) -> Option<Database> {
        Some(Database::in_pools(&self.pools, setup.target.clone()?, &setup.config.schema))
    }

    pub(crate) fn public_address(&self) -> Option<SocketAddr> {
        self.public.as_ref().map(|(address, _)| *address)
    }

    /// Closes the public address, and lets the requests in progress finish within `shutdown_grace`.
    pub(crate) fn close_public(&mut self) -> impl Future<Output = ()> + use<> {
        self.gate.get().inspect(|gate| gate.retire());
        let grace = self.shutdown_grace;
        let stopped = self.public.take().map(|(_, handle)| handle.stop(true));
        async move {
            if let Some(stopped) = stopped {
                timeout(grace, stopped).await.ok();
            }
        }
    }

    /// Writes the refusals that are only counted so far, unless the database keeps it waiting.
    pub(crate) async fn write_refusals(&self) {
        timeout(Duration::from_secs(1), self.refusals.write_all()).await.ok();
    }

    pub(crate) fn set_installed(&self, is_installed: bool) {
        self.is_installed.store(is_installed, Ordering::Relaxed);
    }

    /// Checks the tokens, and changes nothing yet.
    pub(crate) fn sites(&self, setup: &Setup) -> Result<Sites, Error> {
        let Setup { config, console_token, api_tokens, .. } = setup;
        let database = self.database(setup);
        let mut console = None;
        let has_users = console_token.is_some()
            || !config.console.operators.is_empty()
            || config.console.proxy.is_some();
        if let Some(database) = database.as_ref().filter(|_| has_users) {
            let database = database.for_workload(Workload::Console);
            console = Some(Console::new(
                console_token.as_deref(),
                Admin::operator(database, config.clone()),
                self.refusals.clone(),
            )?);
        }
        let mut gate = None;
        if let Some(database) = database.as_ref().filter(|_| config.public.is_served)
            && let Some(fetching) = fetching(config, database, &self.board)
        {
            gate = Some(Gate::new(
                api_tokens.as_deref().unwrap_or_default(),
                database,
                config,
                self.refusals.clone(),
                fetching,
            )?);
        } else if api_tokens.is_some() {
            tracing::warn!(
                "{API_TOKEN} is set, but the API is not served, because `events.webhooks` is not on"
            );
        }
        let probes = Probes {
            config: config.clone(),
            database,
            prometheus: self.prometheus.clone(),
            heartbeats: self.heartbeats.clone(),
            is_installed: self.is_installed.clone(),
        };
        Ok(Sites { probes, console, gate })
    }

    /// Binds the address of the API and the portal, if the setup wants that and it is not bound yet.
    pub(crate) fn open_public(&mut self, setup: &Setup) -> Result<(), Error> {
        let settings = &setup.config.public;
        if self.public.is_none() && settings.is_served && setup.target.is_some() {
            let (address, handle) =
                web::serve_public(settings, self.gate.clone()).map_err(|cause| Error::Listen {
                    address: settings.listen,
                    setting: "webhooks.listen",
                    cause,
                })?;
            tracing::info!("the API and the portal are at http://{address}");
            self.public = Some((address, handle));
        }
        Ok(())
    }

    /// Answers each new request with these, and closes the public address if they have no use for it.
    pub(crate) fn serve(&mut self, Sites { probes, console, gate }: Sites) {
        if gate.is_none()
            && let Some((_, handle)) = self.public.take()
        {
            actix_rt::spawn(handle.stop(true));
        }
        self.shutdown_grace = probes.config.shutdown_grace;
        self.pools.set_limit(probes.config.max_connections);
        self.probes.set(Some(probes));
        self.console.set(console);
        let replaced = self.gate.get();
        self.gate.set(gate);
        replaced.inspect(|gate| gate.retire());
    }
}
