//! These are the commands that look at events: `list` and `show`.

use std::io;

use graphpg_events_admin::text::{shortened, time};
use graphpg_events_admin::{
    Admin, EventDetail, EventSummary, Fact, Filter, NO_DELIVERIES, Operator, Subject,
};
use graphpg_events_outbox::EventId;

use crate::cli::Format;
use crate::error::Error;
use crate::output::{self, say};

pub(super) async fn list(
    admin: &Admin<Operator>,
    filter: Filter,
    before: Option<EventId>,
    limit: u32,
    format: Format,
) -> Result<(), Error> {
    let filter = &admin.checked_filter(filter).await?;
    let page = admin.events(filter, before, limit, output::progress_of("Searching")).await?;
    if page.items.is_empty() && before.is_none() {
        admin.check_type_and_columns(filter).await?;
    }
    if format.json {
        return Ok(output::json(&page.items)?);
    } else if page.items.is_empty() {
        return Ok(say!("No events match.")?);
    }
    let titles = ["ID", "DESTINATION", "STATUS", "ATTEMPTS", "CREATED", "ABOUT", "LAST ERROR"];
    output::table(titles, page.items.iter().map(row))?;
    if let Some(next) = page.next {
        output::hint(&format!("There may be more: add --before {next}"));
    }
    Ok(())
}

fn row(event: &EventSummary) -> [String; 7] {
    let mut destination = event.destination().to_owned();
    if let Some(tenant) = &event.tenant_id {
        destination += &format!(" ({})", shortened(tenant.as_str(), 30));
    }
    [
        event.id.to_string(),
        destination,
        match event.skip_reason {
            Some(reason) => format!("skipped: {}", reason.as_str()),
            None => event.status.as_str().into(),
        },
        event.attempts_ever.to_string(),
        time(event.created_at),
        event.about(),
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
        Subject::Message { message, events, recipients } => {
            print_facts(&message.facts())?;
            if recipients.is_empty() && !message.options.is_cancelled {
                say!("\n{NO_DELIVERIES}")?;
            }
            for event in events {
                say!("")?;
                print_event(event)?;
            }
            for missed in recipients.iter().filter(|one| {
                events.iter().all(|detail| detail.event.endpoint_id.as_ref() != Some(&one.id))
            }) {
                let url = output::line(missed.url.as_deref().unwrap_or("deleted"));
                say!("\nEndpoint {} ({url}) missed it while it was disabled.", missed.id)?;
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

fn print_event(detail: &EventDetail) -> io::Result<()> {
    let history = &detail.history;
    print_facts(&detail.facts())?;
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
