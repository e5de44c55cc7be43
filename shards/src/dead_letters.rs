//! A message that the home cannot store stays on its shard as a dead letter, so that it holds up no other.

use chrono::{DateTime, Utc};
use graphpg_events_outbox::{WEBHOOKS, metric};
use graphpg_events_pg::{Database, DatabaseError, Session};

/// Takes the message at this position out of the line.
pub(crate) async fn bury(
    shard: &mut Session,
    position: i64,
    cause: &DatabaseError,
) -> Result<(), DatabaseError> {
    let reason = format!("the home cannot store this message: {cause}");
    shard.query("SELECT @schema@.bury_outbound($1, $2)", &[&position, &reason]).await?;
    metric::deliveries(WEBHOOKS, "dead").increment(1);
    tracing::warn!("an event is dead, because {reason}");
    Ok(())
}

/// Tenants are erased at the home, which cannot reach what a shard keeps of them.
pub(crate) async fn follow_erasures(
    shard: &Database,
    home: &Database,
) -> Result<(), DatabaseError> {
    let sql = "SELECT @schema@.convertible(tenant, '?') AS tenant FROM @schema@.tenants_of_dead_letters() tenant";
    for row in shard.query(sql, &[]).await? {
        let tenant: &str = row.try_get("tenant")?;
        let sql =
            "SELECT erased_at FROM @schema@.erasure WHERE tenant_hash = @schema@.tenant_hash($1)";
        let erasure = match home.query(sql, &[&tenant]).await {
            // A name that the home cannot hold is not one that it has erased.
            Err(error) if error.is_bad_data() => None,
            rows => rows?.pop(),
        };
        if let Some(erasure) = erasure {
            let erased_at: DateTime<Utc> = erasure.try_get("erased_at")?;
            shard
                .query("SELECT @schema@.erase_dead_letters($1, $2)", &[&tenant, &erased_at])
                .await?;
        }
    }
    Ok(())
}
