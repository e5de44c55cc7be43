//! `status`.

use super::Outbox;
use crate::cli::Format;
use crate::error::Error;
use crate::inspect;
use crate::output::{self, age, count, say, shortened};

pub(super) async fn status(outbox: &Outbox, format: Format) -> Result<(), Error> {
    let overview = inspect::overview(&outbox.database, &outbox.config).await?;
    if format.json {
        return Ok(output::json(&overview)?);
    }
    let rows = overview.destinations.iter().map(|status| {
        [
            status.name.clone(),
            status.pending.to_string(),
            status.oldest_due_seconds.map_or("-".into(), age),
            status.retrying.to_string(),
            status.dead.to_string(),
            status.delivered_last_hour.to_string(),
            status.failed_last_hour.to_string(),
            status.notes().join(", "),
            shortened(status.last_error.as_deref().unwrap_or_default(), 70),
        ]
    });
    output::table(
        [
            "DESTINATION",
            "PENDING",
            "OLDEST",
            "RETRYING",
            "DEAD",
            "SENT 1H",
            "FAILED 1H",
            "NOTES",
            "LAST ERROR",
        ],
        rows,
    )?;
    if !overview.troubled_endpoints.is_empty() {
        say!("")?;
        let rows = overview
            .troubled_endpoints
            .iter()
            .map(|endpoint| [endpoint.id.clone(), endpoint.tenant_id.clone(), endpoint.state()]);
        output::table(["ENDPOINT", "TENANT", "STATE"], rows)?;
    }
    Ok(say!("\n{} running.", count(overview.instances.unsigned_abs(), "instance"))?)
}
