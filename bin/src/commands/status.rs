//! This is the command `status`, which prints the state of every destination.

use graphpg_events_admin::text::{age, count, shortened};
use graphpg_events_admin::{Admin, Operator};
use graphpg_events_capture::CopiedEndpoints;

use crate::cli::Format;
use crate::error::Error;
use crate::output::{self, say};

const TITLES: [&str; 9] = [
    "DESTINATION",
    "PENDING",
    "OLDEST",
    "RETRYING",
    "DEAD",
    "SENT 1H",
    "FAILED 1H",
    "NOTES",
    "LAST ERROR",
];

pub(super) async fn status(admin: &Admin<Operator>, format: Format) -> Result<(), Error> {
    let overview = admin.overview().await?;
    if format.json {
        return Ok(output::json(&overview)?);
    }
    let rows = overview.destinations.iter().map(|status| {
        let attempts =
            |count: u64| if status.has_own_attempts { count.to_string() } else { "-".into() };
        [
            status.name.clone(),
            status.pending.to_string(),
            status.oldest_due_seconds.map_or("-".into(), age),
            status.retrying.to_string(),
            status.dead.to_string(),
            attempts(status.delivered_last_hour),
            attempts(status.failed_last_hour),
            status.notes().join(", "),
            shortened(status.last_error.as_deref().unwrap_or_default(), 70),
        ]
    });
    output::table(TITLES, rows)?;
    for status in &overview.destinations {
        if let Some(problem) = &status.broken {
            say!("\nTrigger {} is broken: {}", status.name, output::line(problem))?;
        }
        if let Some(warning) = CopiedEndpoints(status.copied_endpoints).warning() {
            say!("\nWarning: {warning}.")?;
        }
        for held in &status.held_endpoints {
            say!("\nWarning: {}.", output::line(&held.to_string()))?;
        }
    }
    if !overview.troubled_endpoints.is_empty() {
        say!("")?;
        let rows = overview.troubled_endpoints.iter().map(|endpoint| {
            [endpoint.id.to_string(), endpoint.tenant_id.to_string(), endpoint.state().to_string()]
        });
        output::table(["ENDPOINT", "TENANT", "STATE"], rows)?;
        let others = overview
            .troubled_endpoint_count
            .saturating_sub(overview.troubled_endpoints.len() as u64);
        if others > 0 {
            say!("And {others} more, which `endpoint list` shows.")?;
        }
    }
    if !overview.shards.is_empty() {
        say!("")?;
        let rows = overview.shards.iter().map(|shard| {
            let [pending, dead] = match &shard.figures {
                Some(figures) => [figures.pending.to_string(), figures.dead.to_string()],
                None => ["-".into(), "-".into()],
            };
            [shard.name.clone(), pending, dead, shard.state.to_string()]
        });
        output::table(["SHARD", "PENDING", "DEAD", "STATE"], rows)?;
    }
    if let Some(sealing) = &overview.sealing {
        say!("\n{sealing}.")?;
    }
    if overview.all_paused {
        say!("\nEverything is paused. `resume --all` ends that.")?;
    }
    Ok(say!("\n{} running.", count(overview.instances, "instance"))?)
}
