//! The Auditor writes each row of the audit trail to the log of one instance. The Watcher tells it when there are any.

use std::time::Duration;

use graphpg_events_admin::{self as admin, Admin, Operator};
use graphpg_events_outbox::{Heartbeat, LastRound, OnStop, Outage, PeriodicWork};

use crate::output::line;

const ROWS_PER_BATCH: i32 = 1000;

pub(crate) struct Auditor {
    admin: Admin<Operator>,
    outage: Outage,
}

impl Auditor {
    pub(crate) fn new(admin: Admin<Operator>) -> Self {
        Self { admin, outage: Outage::default() }
    }

    async fn log_all(&self) -> Result<(), admin::Error> {
        loop {
            let entries = self.admin.take_unlogged_audit(ROWS_PER_BATCH).await?;
            for entry in &entries {
                tracing::info!(
                    target: "audit",
                    at = entry.at.to_rfc3339(),
                    actor = entry.actor,
                    via = entry.via,
                    login = entry.login,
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

    /// Nobody waits for the result, so it reports a failure itself.
    async fn round(&mut self, heartbeat: &Heartbeat) -> Result<(), admin::Error> {
        match heartbeat.beat_during(self.log_all()).await {
            Ok(()) => self.outage.ended(Self::TASK),
            Err(error) => _ = self.outage.failed(Self::TASK, &error),
        }
        Ok(())
    }

    /// It runs only on request.
    fn pause(&self, _: LastRound) -> Duration {
        Duration::MAX
    }

    /// What is left stays for the next instance.
    async fn clean_up(&mut self) {
        self.log_all().await.ok();
    }
}
