//! The actor that keeps this instance registered and its triggers in place.

use std::rc::Rc;
use std::time::{Duration, Instant};

use actix::{Actor, AsyncContext, Context, Handler, Message, ResponseFuture, WrapFuture};
use graphpg_events_outbox::{Outage, metric};
use tokio::sync::Mutex;

use crate::plan::Health;
use crate::{INSTANCE_TIMEOUT, InstallError, Installer};

const INTERVAL: Duration = Duration::from_secs(5);
const TASK: &str = "look after the triggers";

/// Stop watching, and stop counting as a live instance.
#[derive(Message)]
#[rtype("()")]
pub struct Leave;

/// Locked for each round, so that none can register the instance again after it has left.
pub struct Watcher(Rc<Mutex<Option<Installer>>>);

impl Watcher {
    pub fn new(installer: Installer) -> Self {
        Self(Rc::new(Mutex::new(Some(installer))))
    }
}

impl Actor for Watcher {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.spawn(watch(self.0.clone()).into_actor(self));
    }
}

impl Handler<Leave> for Watcher {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, _: Leave, _: &mut Context<Self>) -> ResponseFuture<()> {
        let installer = self.0.clone();
        Box::pin(async move {
            if let Some(installer) = installer.lock().await.take()
                && let Err(error) = installer.leave().await
            {
                tracing::warn!(
                    "cannot sign off, so this instance counts as live for a little longer: {error}"
                );
            }
        })
    }
}

async fn watch(installer: Rc<Mutex<Option<Installer>>>) {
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
        let result = match &mut *installer.lock().await {
            Some(installer) => {
                installer.tend(connected_since.elapsed() > INSTANCE_TIMEOUT, &mut report).await
            }
            None => return,
        };
        match result {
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
