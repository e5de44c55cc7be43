//! The actor that keeps this instance registered and its triggers in place.

use std::time::{Duration, Instant};

use actix::{Actor, AsyncContext, Context, WrapFuture};
use graphpg_events_outbox::{Outage, metric};

use crate::plan::Health;
use crate::{INSTANCE_TIMEOUT, InstallError, Installer};

const INTERVAL: Duration = Duration::from_secs(5);
const TASK: &str = "look after the triggers";

pub struct Watcher(Option<Installer>);

impl Watcher {
    pub fn new(installer: Installer) -> Self {
        Self(Some(installer))
    }
}

impl Actor for Watcher {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        if let Some(installer) = self.0.take() {
            context.spawn(watch(installer).into_actor(self));
        }
    }
}

async fn watch(mut installer: Installer) {
    let mut outage = Outage::default();
    let mut reported = Vec::new();
    let mut report = |missing: &[(String, Health)]| {
        metrics::gauge!(metric::TRIGGERS_MISSING).set(missing.len() as f64);
        for (name, health) in missing.iter().filter(|problem| !reported.contains(*problem)) {
            match health {
                Health::Disabled => tracing::error!(
                    "trigger {name} is disabled, so changes are not captured: run ALTER TABLE … ENABLE TRIGGER"
                ),
                _ => tracing::error!(
                    "trigger {name} was dropped, so changes are not captured until it is installed again"
                ),
            }
        }
        reported = missing.to_vec();
    };
    // After an outage every instance looks dead, until each has had the time to say otherwise.
    let mut connected_since = Instant::now();
    loop {
        match installer.tend(connected_since.elapsed() > INSTANCE_TIMEOUT, &mut report).await {
            Ok(()) => outage.ended(TASK),
            Err(error) => {
                outage.failed(TASK, &error);
                if matches!(error, InstallError::Database(cause) if cause.is_outage()) {
                    connected_since = Instant::now();
                }
            }
        }
        actix_rt::time::sleep(INTERVAL).await;
    }
}
