//! These are the commands about events: `list`, `show`, `replay`, `discard`, `pause` and `resume`.

use std::io;

use graphpg_events_admin::text::{count, shortened, time};
use graphpg_events_admin::{
    Admin, Change, EventDetail, EventSummary, Fact, Filter, Operator, Subject,
};
use serde_json::json;

use crate::cli::{Format, Selection};
use crate::error::Error;
use crate::output::{self, say};

pub(super) async fn list(
    admin: &Admin<Operator>,
    filter: &Filter,
    limit: u32,
    format: Format,
) -> Result<(), Error> {
    admin.check_filter(filter).await?;
    let events = admin.events(filter, limit).await?;
    if format.json {
        output::json(&events)?;
    } else if events.is_empty() {
        say!("No events match.")?;
    } else {
        let titles = ["ID", "DESTINATION", "STATUS", "ATTEMPTS", "CREATED", "LAST ERROR"];
        output::table(titles, events.iter().map(row))?;
    }
    Ok(())
}

fn row(event: &EventSummary) -> [String; 6] {
    let mut destination = event.destination().to_owned();
    if let Some(tenant) = &event.tenant_id {
        destination += &format!(" ({})", shortened(tenant.as_str(), 30));
    }
    [
        event.id.to_string(),
        destination,
        event.status.as_str().into(),
        event.attempts.to_string(),
        time(event.created_at),
        shortened(event.last_error.as_deref().unwrap_or_default(), 70),
    ]
}

pub(super) async fn show(admin: &Admin<Operator>, id: &str, format: Format) -> Result<(), Error> {
    let detail = admin.detail(&id.parse()?).await?;
    if format.json {
        return Ok(output::json(&detail)?);
    }
    match &detail.subject {
        Subject::Event(event) => print_event(event)?,
        Subject::Message { message, events, .. } => {
            print_facts(&message.facts())?;
            for event in events {
                say!("")?;
                print_event(event)?;
            }
        }
    }
    if let Some(note) = &detail.body.note {
        say!("\n{note}")?;
    }
    match &detail.body.json {
        Some(body) => Ok(say!("\n{body}")?),
        None => Ok(say!("\nNo body: {}", detail.body.error.unwrap_or_default())?),
    }
}

fn print_facts(facts: &[Fact]) -> io::Result<()> {
    output::table(["", ""], facts.iter().map(|fact| [fact.label.into(), fact.value.to_string()]))
}

fn print_event(EventDetail { event, history }: &EventDetail) -> io::Result<()> {
    print_facts(&event.facts())?;
    if history.is_empty() {
        return Ok(());
    }
    let rows = history.iter().map(|attempt| {
        [
            time(attempt.attempted_at),
            attempt.status_code.map_or("-".into(), |code| code.to_string()),
            attempt.duration_ms.map_or("-".into(), |ms| format!("{ms} ms")),
            attempt.error.clone().unwrap_or_default(),
            attempt.response.clone().unwrap_or_default(),
        ]
    });
    say!("")?;
    output::table(["ATTEMPT", "STATUS", "TOOK", "ERROR", "RESPONSE"], rows)
}

/// Runs `replay` or `discard`.
pub(super) async fn change(
    admin: &Admin<Operator>,
    change: Change,
    Selection { ids, filter, format }: Selection,
) -> Result<(), Error> {
    let mut filter = Filter::from(filter);
    filter.unchecked =
        change == Change::ReplayWithUnchecked && ids.is_empty() && filter == Filter::default();
    admin.check_filter(&filter).await?;
    let batch = admin.select(&ids, &filter).await?;
    let in_flight = if change == Change::Discard { 0 } else { batch.in_flight().await? };
    let progress = output::progress(batch.size());
    let changed = batch.apply(change, |done| progress.inc(done)).await?;
    progress.finish_and_clear();

    let verb = match change {
        Change::Replay | Change::ReplayWithUnchecked => "Replayed",
        Change::Discard => "Discarded",
    };
    if format.json {
        output::json(&json!({ verb.to_lowercase(): changed }))?;
    } else {
        say!("{verb} {}.", count(changed, "event"))?;
    }
    if in_flight > 0 {
        tracing::warn!("left out {} that an instance is sending now", count(in_flight, "event"));
    }
    let left = batch.unchecked().await?;
    if left > 0 && change == Change::Replay {
        tracing::warn!(
            "left out {} that a broken trigger could not judge: look at them with `show`, then pass --unchecked",
            count(left, "row")
        );
    } else if left > 0 {
        tracing::warn!("left out {} whose tenant is not known", count(left, "row"));
    }
    Ok(())
}

pub(super) async fn pause(admin: &Admin<Operator>, name: &str) -> Result<(), Error> {
    if admin.pause(name).await? {
        say!("Paused {name}.")?;
    } else {
        say!("{name} was paused already.")?;
    }
    Ok(())
}

pub(super) async fn resume(admin: &Admin<Operator>, name: &str) -> Result<(), Error> {
    if admin.resume(name).await? {
        say!("Resumed {name}.")?;
    } else {
        say!("{name} was not paused.")?;
    }
    Ok(())
}
