//! This page searches the events.

use chrono::Utc;
use graphpg_events_admin::text::relative;
use graphpg_events_admin::{self as admin, EventSummary, Filter, Id};
use graphpg_events_outbox::Status;
use maud::{Markup, html};

use super::detail;
use crate::console::addresses::{self, endpoint_link, id_link, tenant_link};
use crate::console::error::Error;
use crate::console::filter::typed_filter;
use crate::console::layout;
use crate::console::visit::Visit;
use crate::fields::ROWS_PER_PAGE;
use crate::parts::badge;
use crate::parts::event::short_error;
use crate::parts::form::{self, hidden};
use crate::parts::frame::{Page, live};
use crate::parts::message::scheduled;
use crate::parts::table::{Pager, table};
use crate::parts::text::{excerpt, time};

pub(in crate::console) async fn search(visit: &Visit<'_>) -> Result<Page, Error> {
    let found = match visit.fields.get("id") {
        Some(id) => match detail::show(visit, id).await {
            Ok(page) => return Ok(page),
            Err(error) => Err(error),
        },
        None => results(visit).await,
    };
    let (results, mistake) = match found {
        Ok(results) => (results, None),
        Err(error) => (html! {}, Some(error.into_mistake()?)),
    };
    let inputs = visit.inputs(mistake.as_ref());
    let statuses =
        [&[("", "Any")], &Status::ALL.map(|status| (status.as_str(), status.as_str()))[..]]
            .concat();
    let form = html! {
        @if let Some(id) = visit.fields.get("message") { (hidden(&[("message", id)])) }
        (inputs.text("Column or field", "key", "id=123", ""))
        (inputs.text("Contains", "contains", "Any text", ""))
        (inputs.select("Status", "status", &statuses))
        (inputs.text("Trigger", "trigger", "", ""))
        (inputs.period())
        (inputs.text("Tenant", "tenant", "", ""))
        (inputs.text("Event type", "type", "", ""))
        (inputs.text("Tag", "tag", "", ""))
        (inputs.text("Trace", "trace", "", ""))
        (inputs.text("Endpoint", "endpoint", "ep_…", ""))
        (inputs.text("Id", "id", "", ""))
    };
    Ok(Page::new(
        layout::EVENTS,
        layout::EVENTS,
        html! { (form::search(form, "Search")) (results) },
    )
    .refusing(mistake.is_some()))
}

async fn results(visit: &Visit<'_>) -> Result<Markup, Error> {
    let (admin, filter, paging) = (visit.admin, visit.filter().await?, visit.fields.paging());
    let (page, tally) =
        tokio::try_join!(admin.event_page(&filter, &paging), admin.count_events(&filter))?;
    let if_empty = if_empty(visit, &filter, &page, "events").await?;
    let pager = Pager {
        fields: &visit.fields,
        total: page.total(&paging, tally, "event"),
        next: page.next.as_deref(),
        is_short: page.items.len() < ROWS_PER_PAGE as usize,
    };
    let typed = typed_filter(&visit.fields);
    Ok(live(
        has_pending(&page.items),
        html! {
            @if filter != Filter::default() && !page.items.is_empty() {
                div.actions {
                    (visit.asking("/console/replay", "Replay all that match", &typed))
                    (visit.asking("/console/discard", "Discard all that match", &typed))
                }
            }
            (event_table(visit, &page.items, &if_empty).await?)
            (pager.at(addresses::EVENTS))
        },
    ))
}

pub(super) fn has_pending(events: &[EventSummary]) -> bool {
    events.iter().any(|event| event.status == Status::Pending)
}

/// What to say if a page has no rows. A name that seems unknown is a mistake, unless there is more to search.
pub(super) async fn if_empty<T>(
    visit: &Visit<'_>,
    filter: &Filter,
    page: &admin::Page<T>,
    things: &str,
) -> Result<String, Error> {
    if !page.items.is_empty() {
        return Ok(String::new());
    }
    match (visit.admin.check_type_and_columns(filter).await, &page.next) {
        (Ok(()), None) => Ok(format!("No {things} match.")),
        (Ok(()), Some(_)) => Ok("No match so far.".into()),
        (Err(error), Some(_)) => Ok(format!("No match so far, and {error}.")),
        (Err(error), None) => Err(error.into()),
    }
}

pub(super) async fn event_table(
    visit: &Visit<'_>,
    events: &[EventSummary],
    if_empty: &str,
) -> Result<Markup, admin::Error> {
    let excerpts = visit.admin.event_excerpts(events).await?;
    Ok(table(
        ["Event", "Status", "Destination", "Attempts", "Created", "Last error"],
        events.iter().map(|event| row(event, excerpts.get(&event.id))),
        if_empty,
    ))
}

fn row(event: &EventSummary, payload: Option<&String>) -> [Markup; 6] {
    [
        html! {
            span.wrap { (event.about()) }
            (id_link(&Id::Event(event.id)))
            (excerpt(payload))
            (scheduled(event.scheduled_for))
        },
        html! {
            (event.skip_reason.map_or_else(|| badge::status(event.status), badge::skipped))
            @if let Some(id) = event.merged_into {
                small.wrap { a href=(addresses::detail(&Id::Event(id))) { "See its replacement" } }
            }
            @if let Some(due) = event.deliver_at.filter(|due| *due > Utc::now()) {
                small.wrap { "due " (relative(due, Utc::now())) }
            }
        },
        html! {
            span.wrap {
                @if let Some(id) = &event.endpoint_id {
                    (endpoint_link(id, event.endpoint_url.as_deref()))
                } @else {
                    a href=(addresses::destination(&event.trigger_name)) { (event.trigger_name) }
                }
            }
            @if let Some(tenant) = &event.tenant_id { small.wrap { (tenant_link(tenant)) } }
        },
        html! { (event.attempts_ever) },
        time(event.created_at),
        short_error(event.last_error.as_deref()),
    ]
}
