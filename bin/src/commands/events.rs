//! The commands about events: `list`, `show`, `replay`, `discard`, `pause`, `resume` and `backfill`.

use graphpg_events_capture::{Backfill, Conditions, Problem, check};
use serde_json::json;

use super::Outbox;
use crate::cli::{Format, Selection};
use crate::error::Error;
use crate::inspect::{self, Action, Batch, EventDetail, Filter, Subject};
use crate::output::{self, count, say, shortened, time};

pub(super) async fn list(
    Outbox { database, config }: &Outbox,
    filter: &Filter,
    limit: u32,
    format: Format,
) -> Result<(), Error> {
    filter.check(database, config).await?;
    let events = inspect::events(database, config, filter, limit).await?;
    if format.json {
        return Ok(output::json(&events)?);
    } else if events.is_empty() {
        return Ok(say!("No events match.")?);
    }
    let rows = events.iter().map(|event| {
        let tenant = event
            .tenant_id
            .as_ref()
            .map(|tenant| format!(" ({})", shortened(tenant, 30)))
            .unwrap_or_default();
        [
            event.id.to_string(),
            format!("{}{tenant}", event.destination()),
            event.status.as_str().into(),
            event.attempts.to_string(),
            time(event.created_at),
            shortened(event.last_error.as_deref().unwrap_or_default(), 70),
        ]
    });
    Ok(output::table(["ID", "DESTINATION", "STATUS", "ATTEMPTS", "CREATED", "LAST ERROR"], rows)?)
}

pub(super) async fn show(outbox: &Outbox, id: &str, format: Format) -> Result<(), Error> {
    let detail = inspect::detail(&outbox.database, &outbox.config, id).await?;
    if format.json {
        return Ok(output::json(&detail)?);
    }
    match &detail.subject {
        Subject::Event(event) => show_event(event)?,
        Subject::Message { message, events } => {
            facts(message.facts())?;
            events.iter().try_for_each(|event| say!("").and_then(|()| show_event(event)))?;
        }
    }
    match &detail.body {
        Some(body) => Ok(say!("\n{body}")?),
        None => Ok(say!("\nNo body: {}", detail.body_error.unwrap_or_default())?),
    }
}

fn facts(facts: Vec<(&str, String)>) -> std::io::Result<()> {
    output::table(["", ""], facts.into_iter().map(|(name, value)| [name.into(), value]))
}

fn show_event(EventDetail { event, history }: &EventDetail) -> std::io::Result<()> {
    facts(event.facts())?;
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

pub(super) async fn change(
    Outbox { database, config }: &Outbox,
    action: Action,
    selection: Selection,
) -> Result<(), Error> {
    selection.filter.check(database, config).await?;
    let batch = Batch::select(database, &selection.ids, &selection.filter).await?;
    let progress = output::progress(batch.size());
    let changed = batch.apply(database, action, |done| progress.inc(done)).await?;
    progress.finish_and_clear();
    let (key, verb) = match action {
        Action::Replay => ("replayed", "Replayed"),
        Action::Discard => ("discarded", "Discarded"),
    };
    Ok(if selection.format.json {
        output::json(&json!({ key: changed }))
    } else {
        say!("{verb} {}.", count(changed, "event"))
    }?)
}

pub(super) async fn set_paused(outbox: &Outbox, name: &str, paused: bool) -> Result<(), Error> {
    match (paused, inspect::set_paused(&outbox.database, &outbox.config, name, paused).await?) {
        (true, true) => Ok(say!("Paused {name}.")?),
        (true, false) => Ok(say!("{name} was paused already.")?),
        (false, true) => Ok(say!("Resumed {name}.")?),
        (false, false) => Ok(say!("{name} was not paused.")?),
    }
}

pub(super) async fn backfill(
    Outbox { database, config }: &Outbox,
    name: &str,
    condition: Option<&str>,
) -> Result<(), Error> {
    let trigger = config.trigger(name).ok_or_else(|| {
        let names: Vec<_> =
            config.capture.triggers.iter().map(|trigger| trigger.name.as_str()).collect();
        Error::WrongCall(format!(
            "the configuration file has no trigger `{name}`: it has [{}]",
            names.join(", ")
        ))
    })?;
    let findings = check(database, &config.capture, Conditions::NotYetInstalled).await?;
    let needed = |(trigger, problem): &(String, _)| {
        trigger == name && !matches!(problem, Problem::NoRight(_))
    };
    let problems: Vec<_> = findings.problems.into_iter().filter(needed).collect();
    if !problems.is_empty() {
        return Err(Error::Misfit(problems));
    }

    let mut backfill = Backfill::open(
        &database.with_deadline(std::time::Duration::from_secs(300)),
        trigger,
        condition,
    )
    .await?;
    if backfill.seen > 0 {
        tracing::info!("resuming after {}", count(backfill.seen, "row"));
    }
    let progress = output::progress(backfill.estimate).with_position(backfill.seen);
    while backfill.advance().await? {
        progress.set_length(backfill.estimate.max(backfill.seen));
        progress.set_position(backfill.seen);
    }
    progress.finish_and_clear();
    Ok(say!("Queued {}.", count(backfill.queued, "row"))?)
}
