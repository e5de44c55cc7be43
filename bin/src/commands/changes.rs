//! These are the commands that change events: `replay` and `discard`.

use std::io::{IsTerminal, stdin};

use graphpg_events_admin::text::{count, number};
use graphpg_events_admin::{Admin, Batch, Change, Filter, Obstacle, Operator, Preview};
use serde_json::json;

use super::arguments::confirm;
use crate::cli::{FilterOptions, Format, Selection};
use crate::error::Error;
use crate::output::{self, say};

pub(super) async fn replay(
    admin: &Admin<Operator>,
    change: Change,
    selection: Selection,
    skip_superseded: Option<bool>,
) -> Result<(), Error> {
    let Selection { ids, filter, dry_run, format } = selection;
    let mut batch = select(admin, change, &ids, filter).await?;
    if skip_superseded.unwrap_or(ids.is_empty()) {
        batch.leave_out_superseded().await?;
    } else if let events @ 1.. = batch.superseded().await? {
        tracing::warn!(
            "this includes {}, of a row that has had a later change delivered",
            count(events, "superseded event")
        );
    }
    let preview = batch.preview(change).await?;
    if dry_run {
        print_dry_run(&preview, "replay", format)?;
    } else {
        let replayed = batch.apply(change, output::progress_of("Replaying")).await?;
        output::result(
            format,
            &json!({"replayed": replayed, "left_out": preview.left_out}),
            &format!("Replayed {}.", count(replayed, "event")),
        )?;
    }

    for note in preview.notes("left out") {
        tracing::warn!("{note}");
    }
    if batch.left_out_as(Obstacle::Superseded) > 0 {
        output::hint("To send the superseded events too, add --skip-superseded=false");
    }
    if change == Change::ReplayWithUnchecked
        && !dry_run
        && let left @ 1.. = batch.unchecked().await?
    {
        tracing::warn!("left out {} whose tenant is not known", count(left, "row"));
    }
    Ok(())
}

pub(super) async fn discard(
    admin: &Admin<Operator>,
    selection: Selection,
    yes: bool,
) -> Result<(), Error> {
    let Selection { ids, filter, dry_run, format } = selection;
    let batch = select(admin, Change::Discard, &ids, filter).await?;
    let preview = batch.preview(Change::Discard).await?;
    for note in preview.notes("left out") {
        tracing::warn!("{note}");
    }
    if dry_run {
        return print_dry_run(&preview, "discard", format);
    }
    // A script that was written before this asked may have the terminal for its input, but takes the output itself.
    let is_at_terminal = stdin().is_terminal() && std::io::stdout().is_terminal() && !format.json;
    if is_at_terminal && !yes && batch.size() > 0 {
        print_groups(&preview)?;
        say!("This deletes {} for good.", count(preview.events, "event"))?;
        confirm()?;
    }
    let discarded = batch.apply(Change::Discard, output::progress_of("Discarding")).await?;
    Ok(output::result(
        format,
        &json!({"discarded": discarded}),
        &format!("Discarded {}.", count(discarded, "event")),
    )?)
}

async fn select(
    admin: &Admin<Operator>,
    change: Change,
    ids: &[String],
    filter: FilterOptions,
) -> Result<Batch<Operator>, Error> {
    let mut filter = Filter::from(filter);
    filter.unchecked =
        change == Change::ReplayWithUnchecked && ids.is_empty() && filter == Filter::default();
    let filter = admin.checked_filter(filter).await?;
    let batch = admin.select(ids, &filter, output::progress_of("Searching")).await?;
    if let events @ 1.. = batch.left_out_as(Obstacle::Delivered) {
        return Err(Error::Refused(format!(
            "nothing was changed, because this matches {} too: say which you mean with --status dead, pending, delivered or any",
            count(events, "delivered event")
        )));
    }
    if batch.size() == 0 {
        admin.check_type_and_columns(&filter).await?;
    }
    Ok(batch)
}

fn print_dry_run(preview: &Preview, verb: &str, format: Format) -> Result<(), Error> {
    if format.json {
        return Ok(output::json(preview)?);
    }
    print_groups(preview)?;
    Ok(say!("This would {verb} {}. Nothing was changed.", count(preview.events, "event"))?)
}

fn print_groups(preview: &Preview) -> std::io::Result<()> {
    if preview.groups.is_empty() {
        return Ok(());
    }
    let rows = preview
        .groups
        .iter()
        .map(|group| [group.destination.clone(), group.status.clone(), number(group.events)]);
    output::table(["DESTINATION", "STATUS", "EVENTS"], rows)
}
