//! The Auditor writes each row of the audit trail to the log of one instance. The Watcher tells it when there are any.

use std::time::Duration;

use graphpg_events_admin::{self as admin, Admin, Operator};
use graphpg_events_outbox::{Heartbeat, LastRound, OnStop, PeriodicWork};

use crate::output::line;

const ROWS_PER_BATCH: i32 = 1000;

pub(crate) struct Auditor(pub Admin<Operator>);

impl Auditor {
    async fn log_all(&self) -> Result<(), admin::Error> {
        loop {
            let entries = self.0.take_unlogged_audit(ROWS_PER_BATCH).await?;
            for entry in &entries {
                tracing::info!(
                    at = entry.at.to_rfc3339(),
                    actor = entry.actor,
                    via = entry.via,
                    action = entry.action,
                    target = entry.target,
                    tenant_id = entry.tenant_id.as_ref().map(|id| id.as_str()),
                    detail = %line(&serde_json::json!(entry.detail).to_string()),
                    "audit"
                );
            }
            if entries.len() < ROWS_PER_BATCH as usize {
                return Ok(());
            }
        }
    }
}

impl PeriodicWork for Auditor {
    const ACTOR: &'static str = "Auditor";
    const TASK: &'static str = "log the audit trail";
    /// A cancelled round could count rows as logged that are not.
    const ON_STOP: OnStop = OnStop::FinishRoundAndCleanUp;

    type Error = admin::Error;

    async fn round(&mut self, heartbeat: &Heartbeat) -> Result<(), admin::Error> {
        heartbeat.beat_during(self.log_all()).await
    }

    fn pause(&self, _: LastRound) -> Duration {
        Duration::ZERO
    }

    /// What is left stays for the next instance.
    async fn clean_up(&mut self) {
        self.log_all().await.ok();
    }
}
