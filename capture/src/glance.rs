//! A full round of the Watcher takes a dozen statements, and nearly always finds nothing new. A glance finds that out
//! in one, which also renews the instance's registration.

use std::time::Duration;

use graphpg_events_pg::DatabaseError;

use crate::install::Installer;

/// Stands for all that a full round reads.
pub(crate) type Digest = String;

pub(crate) enum Glance {
    /// The registration is renewed, and the Watcher has nothing else to do.
    Same { has_unlogged_audit: bool },
    /// A full round is needed. There is no digest if the schema is not whole.
    Changed(Option<Digest>),
}

impl Installer {
    /// Compares the database with how it was before the last round that found nothing to do.
    pub(crate) async fn glance(
        &self,
        settled: Option<&str>,
        instance_timeout: Duration,
    ) -> Result<Glance, DatabaseError> {
        let tables = Vec::from_iter(self.settings.triggers.iter().map(|one| &one.table.name));
        let (id, seconds) = (self.registration.id, instance_timeout.as_secs_f64());
        let sql = "SELECT * FROM @schema@.glance($1, $2, $3, $4::name[], current_schemas(false))";
        let row = match self.database.query_one(sql, &[&settled, &id, &seconds, &tables]).await {
            Ok(row) => row,
            Err(error) if error.is_outage() => return Err(error),
            // The full round finds the cause, and words it.
            Err(_) => return Ok(Glance::Changed(None)),
        };
        let has_notice_waiting = self.sends_notices() && row.try_get("has_dead_counts")?;
        if row.try_get("is_same")? && !has_notice_waiting {
            return Ok(Glance::Same { has_unlogged_audit: row.try_get("has_unlogged_audit")? });
        }
        Ok(Glance::Changed(row.try_get("digest")?))
    }
}
