//! A service is a running instance: its servers and its engine, which a reload replaces.

use actix_rt::task::JoinHandle;
use futures_util::future::join_all;
use graphpg_events_outbox::metric;
use tokio::sync::watch;

use crate::cli::Mode;
use crate::engine::Engine;
use crate::error::Error;
use crate::servers::Servers;
use crate::setup::Setup;
use crate::telemetry::follow_reload;

pub(crate) struct Service {
    pub servers: Servers,
    setup: Setup,
    mode: Mode,
    /// There is none when there is nothing to deliver, or when its start was cut short.
    engine: Option<Engine>,
    /// The engines of earlier setups that still have requests in flight.
    retiring: Vec<JoinHandle<()>>,
    is_stopping: watch::Sender<bool>,
}

impl Service {
    /// Waits for the database if it is away, unless the process is asked to `stop`.
    pub(crate) async fn start(
        setup: Setup,
        mode: Mode,
        servers: Servers,
        stop: impl Future<Output = ()>,
    ) -> Result<Self, Error> {
        let mut service = Self {
            servers,
            setup,
            mode,
            engine: None,
            retiring: Vec::new(),
            is_stopping: watch::Sender::new(false),
        };
        service.engine = service.start_engine(&service.setup, stop).await?;
        Ok(service)
    }

    async fn start_engine(
        &self,
        setup: &Setup,
        stop: impl Future<Output = ()>,
    ) -> Result<Option<Engine>, Error> {
        let Some(database) = self.servers.database(setup) else { return Ok(None) };
        let (config, Servers { heartbeats, board, .. }) = (setup.config.clone(), &self.servers);
        Engine::start(
            config,
            database,
            self.mode,
            heartbeats,
            board.clone(),
            self.engine.as_ref(),
            stop,
        )
        .await
    }

    /// Waits until the engine becomes ready or stops being so, tells the probes, and returns which.
    pub(crate) async fn follow_readiness(&mut self) -> Result<bool, Error> {
        let Some(engine) = &mut self.engine else { return std::future::pending().await };
        let is_ready = engine.readiness_changed().await;
        self.servers.set_installed(matches!(is_ready, Ok(true)));
        if let Ok(true) = is_ready {
            tracing::info!(
                "ready, and delivering for {}",
                self.setup.config.capture.names.join(", ")
            );
        }
        is_ready
    }

    /// Changes to a setup that has just been read, or else says why not and goes on as before.
    pub(crate) async fn reload(&mut self, setup: Result<Setup, Error>) {
        let result = async { self.change_to(setup?).await }.await;
        match result {
            Ok(()) => tracing::info!("reloaded"),
            Err(error) => {
                metrics::gauge!(metric::CONFIG_VALID).set(0);
                tracing::error!("cannot reload, so the old settings stay: {error}");
            }
        }
    }

    async fn change_to(&mut self, setup: Setup) -> Result<(), Error> {
        self.setup.check_successor(&setup)?;
        let sites = self.servers.sites(&setup)?;
        // A new key may seal as soon as the new engine has registered, so the servers need it before that.
        if setup.config.claimer.key_ids != self.setup.config.claimer.key_ids {
            self.servers.serve(self.servers.sites(&self.setup.with_keys_of(&setup))?);
        }
        self.servers.open_public(&setup)?;
        let engine = match self.start_engine(&setup, std::future::pending()).await {
            Ok(engine) => engine,
            Err(error) => {
                // This closes a public address that was opened only for the new setup.
                self.servers.serve(self.servers.sites(&self.setup)?);
                return Err(error);
            }
        };
        self.servers.serve(sites);
        follow_reload(&self.setup.config, &setup.config);
        self.setup = setup;
        if let Some(old) = std::mem::replace(&mut self.engine, engine) {
            self.retiring.retain(|task| !task.is_finished());
            self.retiring.push(actix_rt::spawn(old.retire(self.is_stopping.subscribe())));
        }
        Ok(())
    }

    pub(crate) async fn stop(self) {
        let grace = humantime::format_duration(self.setup.config.shutdown_grace);
        tracing::info!("stopping: requests in flight get {grace}");
        self.is_stopping.send_replace(true);
        tokio::join!(join_all(self.engine.map(Engine::stop)), join_all(self.retiring));
    }
}
