//! The table `instance`, through which running instances know of each other.

use std::time::Duration;

use graphpg_events_outbox::schema::RELEASE;
use graphpg_events_pg::{DatabaseError, Session};

use crate::definition::Version;
use crate::settings::CaptureSettings;

/// An instance counts as live for this long after it was last seen.
pub const INSTANCE_TIMEOUT: Duration = Duration::from_secs(20);

/// This instance's row.
pub(crate) struct Registration {
    pub id: i64,
    /// The fingerprint of each trigger that it configures, by name.
    triggers: serde_json::Value,
    /// Every `trigger_name` that it delivers.
    names: Vec<String>,
    key_ids: Vec<String>,
}

impl Registration {
    pub(crate) fn new<'a>(
        versions: impl Iterator<Item = &'a Version>,
        settings: &CaptureSettings,
    ) -> Self {
        let triggers = versions.map(|version| (version.name.clone(), version.fingerprint.clone()));
        let key_ids =
            settings.webhooks.iter().flat_map(|webhooks| webhooks.key_ids.clone()).collect();
        Self {
            id: rand::random(),
            triggers: triggers.collect(),
            names: settings.names.clone(),
            key_ids,
        }
    }

    /// Says that this instance is live now.
    pub(crate) async fn renew(&self, session: &mut Session) -> Result<(), DatabaseError> {
        session
            .query(
                include_str!("sql/register.sql"),
                &[&self.id, &RELEASE, &self.triggers, &self.names, &self.key_ids],
            )
            .await?;
        Ok(())
    }

    /// Whether another live instance configures a trigger as it is installed, and this one does not.
    pub(crate) async fn is_in_use_elsewhere(
        &self,
        session: &mut Session,
        name: &str,
    ) -> Result<bool, DatabaseError> {
        let sql = "SELECT FROM @schema@.capture, @schema@.instance
                   WHERE name = $1 AND triggers ->> name = fingerprint AND fingerprint IS DISTINCT FROM $2
                       AND seen_at > clock_timestamp() - make_interval(secs => $3)";
        let own = self.triggers[name].as_str();
        Ok(!session.query(sql, &[&name, &own, &INSTANCE_TIMEOUT.as_secs_f64()]).await?.is_empty())
    }

    pub(crate) async fn remove(&self, session: &mut Session) -> Result<(), DatabaseError> {
        session.query("DELETE FROM @schema@.instance WHERE id = $1", &[&self.id]).await?;
        Ok(())
    }
}
