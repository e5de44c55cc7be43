//! The Watcher keeps this instance registered as live, and keeps its triggers in place. When it is
//! stopped, it removes the registration.

use std::time::{Duration, Instant};

use graphpg_events_outbox::{Heartbeat, LastRound, OnStop, PeriodicWork, metric};

use crate::error::InstallError;
use crate::install::Installer;
use crate::instances::INSTANCE_TIMEOUT;
use crate::plan::{Health, Missing};

const INTERVAL: Duration = Duration::from_secs(5);

pub struct Watcher {
    installer: Installer,
    /// When the Watcher started, or last found the database away.
    connected_since: Instant,
    /// The triggers that captured nothing at the latest round, which have been logged already.
    reported: Vec<Missing>,
}

impl Watcher {
    pub fn new(installer: Installer) -> Self {
        Self { installer, connected_since: Instant::now(), reported: Vec::new() }
    }
}

impl PeriodicWork for Watcher {
    const ACTOR: &'static str = "Watcher";
    const TASK: &'static str = "look after the triggers";
    /// A cancelled round could still reach the database, and register the instance after it has left.
    const ON_STOP: OnStop = OnStop::FinishRoundAndCleanUp;

    type Error = InstallError;

    async fn round(&mut self, heartbeat: &Heartbeat) -> Result<(), InstallError> {
        // After an outage every instance looks dead, until each has had the time to register again.
        let trusts_silence = self.connected_since.elapsed() > INSTANCE_TIMEOUT;
        let mut report = |missing: &[Missing]| {
            report_missing(missing, &self.reported);
            self.reported = missing.to_vec();
        };
        let result =
            heartbeat.beat_during(self.installer.keep_in_place(trusts_silence, &mut report)).await;
        if matches!(&result, Err(InstallError::Database(cause)) if cause.is_outage()) {
            self.connected_since = Instant::now();
        }
        result
    }

    fn pause(&self, _: LastRound) -> Duration {
        INTERVAL
    }

    async fn clean_up(&mut self) {
        if let Err(error) = self.installer.leave().await {
            tracing::warn!(
                "cannot sign off, so this instance counts as live for a little longer: {error}"
            );
        }
    }
}

/// Counts the triggers that capture nothing, and logs those that are not in `reported`.
fn report_missing(missing: &[Missing], reported: &[Missing]) {
    metrics::gauge!(metric::TRIGGERS_MISSING).set(missing.len() as f64);
    for Missing { name, health } in missing.iter().filter(|trigger| !reported.contains(trigger)) {
        if *health == Health::Disabled {
            tracing::error!(
                "trigger {name} is disabled, so changes are not captured: run ALTER TABLE … ENABLE TRIGGER"
            );
        } else {
            tracing::error!(
                "trigger {name} was dropped, so changes are not captured until it is installed again"
            );
        }
    }
}
