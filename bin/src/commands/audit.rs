//! This is the command `audit`, which lists the audit trail.

use graphpg_events_admin::text::{shortened, time};
use graphpg_events_admin::{Admin, AuditSearch, Operator, Paging};

use crate::cli::Format;
use crate::error::Error;
use crate::output;

pub(super) async fn audit(
    admin: &Admin<Operator>,
    search: AuditSearch,
    limit: u32,
    format: Format,
) -> Result<(), Error> {
    let page = admin.audit(&search, &Paging::first(limit)).await?;
    if format.json {
        return Ok(output::json(&page.items)?);
    }
    let rows = page.items.iter().map(|entry| {
        [
            time(entry.at),
            entry.actor.clone(),
            entry.via.clone(),
            entry.action.clone(),
            entry.target.clone().unwrap_or("-".into()),
            entry.tenant_id.as_ref().map_or("-".into(), ToString::to_string),
            shortened(&entry.detail_in_words(), 80),
        ]
    });
    output::table(["AT", "ACTOR", "VIA", "ACTION", "TARGET", "TENANT", "DETAIL"], rows)?;
    if page.next.is_some() {
        output::hint("There are older rows, which a larger --limit or --until shows.");
    }
    Ok(())
}
