//! The pages.

use graphpg_events_outbox::WEBHOOKS;
use indicatif::HumanCount;
use maud::{Markup, html};

use super::chart::chart;
use super::layout::{button, field, frame, link, pause_button, table};
use super::{Fields, Visit};
use crate::error::Error;
use crate::inspect::{
    self, DestinationStatus, EndpointSearch, EndpointSummary, EventDetail, Filter, Status, Subject,
};
use crate::output::{age, count, shortened, time};

const ROWS: u32 = 100;
const LONGEST_BODY: usize = 200_000;
const EVENTS: &str = "/console/events";

pub(super) fn filter(fields: &Fields) -> Result<Filter, Error> {
    let text = |name| fields.get(name).map(String::from);
    Ok(Filter {
        status: fields.get("status").map(str::parse).transpose()?,
        trigger: text("trigger"),
        tenant: text("tenant"),
        endpoint: text("endpoint"),
        message: text("message"),
        since: fields.get("since").map(inspect::parse_time).transpose()?,
    })
}

pub(super) async fn overview(visit: &Visit<'_>) -> Result<Markup, Error> {
    let overview = inspect::overview(visit.database, visit.config).await?;
    let titles =
        ["Destination", "Pending", "Oldest", "Retrying", "Dead", "Sent, 1 h", "Last error", ""];
    let content = html! {
        p.muted { (count(overview.instances.unsigned_abs(), "instance")) " running" }
        (chart(&inspect::activity(visit.database).await?))
        (table(titles, overview.destinations.iter().map(|status| destination_row(visit, status)), "Nothing is configured."))
        @if !overview.troubled_endpoints.is_empty() {
            h2 { "Endpoints that need attention" }
            (endpoint_table(visit, &overview.troubled_endpoints))
        }
    };
    Ok(frame(visit, "Overview", content))
}

fn destination_row(visit: &Visit<'_>, status: &DestinationStatus) -> [Markup; 8] {
    let name = status.name.as_str();
    let events = |state: &str| link(EVENTS, [("trigger", name), ("status", state)]);
    [
        html! { a href=(link(EVENTS, [("trigger", name)])) { (name) } @for note in status.notes() { " " span.badge.warn { (note) } } },
        html! { a href=(events("pending")) { (status.pending) } },
        html! { (status.oldest_due_seconds.map_or("–".into(), age)) },
        html! { (status.retrying) },
        html! { a.bad[status.dead.count > 0] href=(events("dead")) { (status.dead) } },
        html! { (HumanCount(status.delivered_last_hour)) },
        error_text(status.last_error.as_deref()),
        html! { div.actions {
            @if status.dead.count > 0 { (button(visit, "replay", "Replay dead", &[("trigger", name), ("status", "dead")])) }
            @if name != WEBHOOKS { (pause_button(visit, name, status.paused)) }
        } },
    ]
}

fn error_text(error: Option<&str>) -> Markup {
    html! { @if let Some(error) = error { span.muted.wrap { (shortened(error, 140)) } } }
}

fn badge(status: Status) -> Markup {
    html! { span.badge.(status.as_str()) { (status.as_str()) } }
}

fn id_link(id: &str) -> Markup {
    html! { a.id href={ (EVENTS) "/" (id) } { (id) } }
}

pub(super) async fn events(visit: &Visit<'_>) -> Result<Markup, Error> {
    let filter = filter(&visit.fields)?;
    let events = inspect::events(visit.database, visit.config, &filter, ROWS).await?;
    let rows = events.iter().map(|event| {
        [
            id_link(&event.id.to_string()),
            badge(event.status),
            html! { span.wrap { (event.destination()) @if let Some(tenant) = &event.tenant_id { br; span.muted { (tenant) } } } },
            html! { (event.attempts) },
            html! { (time(event.created_at)) },
            error_text(event.last_error.as_deref()),
        ]
    });
    let asked: Vec<_> = ["status", "trigger", "tenant", "endpoint", "message", "since"]
        .into_iter()
        .filter_map(|name| Some((name, visit.fields.get(name)?)))
        .collect();
    let content = html! {
        form.search.card {
            label { "Status" select name="status" {
                option value="" { "any" }
                @for status in Status::ALL { option selected[filter.status == Some(status)] { (status.as_str()) } }
            } }
            (field(visit, "Trigger or schedule", "trigger", ""))
            (field(visit, "Tenant", "tenant", ""))
            (field(visit, "Endpoint", "endpoint", "ep_…"))
            (field(visit, "Since", "since", "2h"))
            (field(visit, "Event or message id", "id", ""))
            button.primary type="submit" { "Search" }
        }
        @if filter.status == Some(Status::Dead) && !events.is_empty() { div.actions { (button(visit, "replay", "Replay all that match", &asked)) } }
        (table(["Event", "Status", "Destination", "Attempts", "Created", "Last error"], rows, "No events match."))
        (limit_note(events.len()))
    };
    Ok(frame(visit, "Events", content))
}

fn limit_note(shown: usize) -> Markup {
    html! { @if shown == ROWS as usize { p.muted { "Only " (ROWS) " are shown. Narrow the search to see others." } } }
}

fn tenant_search(visit: &Visit<'_>) -> Markup {
    html! { form.search.card { (field(visit, "Tenant", "tenant", "")) button.primary type="submit" { "Search" } } }
}

pub(super) async fn messages(visit: &Visit<'_>) -> Result<Markup, Error> {
    let messages = inspect::messages(visit.database, visit.fields.get("tenant"), ROWS).await?;
    let rows = messages.iter().map(|message| {
        [
            id_link(&message.id),
            html! { span.wrap { (message.tenant_id) } },
            html! { span.wrap { (message.event_type) } },
            html! { (time(message.created_at)) },
        ]
    });
    let content = html! { (tenant_search(visit)) (table(["Message", "Tenant", "Type", "Created"], rows, "No messages match.")) (limit_note(messages.len())) };
    Ok(frame(visit, "Messages", content))
}

pub(super) async fn endpoints(visit: &Visit<'_>) -> Result<Markup, Error> {
    let search = EndpointSearch {
        tenant: visit.fields.get("tenant"),
        limit: Some(ROWS.into()),
        ..Default::default()
    };
    let endpoints = inspect::endpoints(visit.database, search).await?;
    Ok(frame(
        visit,
        "Endpoints",
        html! { (tenant_search(visit)) (endpoint_table(visit, &endpoints)) (limit_note(endpoints.len())) },
    ))
}

fn endpoint_table(visit: &Visit<'_>, endpoints: &[EndpointSummary]) -> Markup {
    let rows = endpoints.iter().map(|endpoint| {
        let own = [("tenant", endpoint.tenant_id.as_str()), ("id", &endpoint.id)];
        let is_healthy = !endpoint.paused && endpoint.failing_since.is_none();
        [
            html! { a.id href=(link(EVENTS, [("endpoint", &endpoint.id)])) { (endpoint.id) } },
            html! { span.wrap { (endpoint.tenant_id) } },
            html! { span.wrap { (shortened(&endpoint.url, 200)) } },
            html! { span.badge.wrap.(if !endpoint.enabled { "dead" } else if is_healthy { "delivered" } else { "warn" }) { (endpoint.state()) } },
            html! { div.actions {
                @if endpoint.enabled { (button(visit, "recover", "Recover", &own)) } @else { (button(visit, "enable", "Enable", &own)) }
                @if endpoint.enabled || endpoint.paused { (pause_button(visit, &endpoint.id, endpoint.paused)) }
            } },
        ]
    });
    table(["Endpoint", "Tenant", "URL", "State", ""], rows, "No endpoints match.")
}

pub(super) async fn detail(visit: &Visit<'_>, id: &str) -> Result<Markup, Error> {
    let detail = inspect::detail(visit.database, visit.config, id).await?;
    let (title, subject) = match &detail.subject {
        Subject::Event(event) => ("Event", event_section(visit, event)),
        Subject::Message { message, events } => (
            "Message",
            html! {
                (facts(message.facts()))
                @for event in events { h2 { "Delivery to " (event.event.destination()) } (event_section(visit, event)) }
            },
        ),
    };
    let body = html! {
        @match (&detail.body, &detail.body_error) {
            (Some(body), _) => pre.card { (shortened(body.get(), LONGEST_BODY)) },
            (None, error) => p.card.empty { "No body: " (error.as_deref().unwrap_or_default()) },
        }
    };
    Ok(frame(visit, title, html! { (subject) h2 { "Body" } (body) }))
}

fn facts(facts: Vec<(&str, String)>) -> Markup {
    html! {
        dl.card { @for (name, value) in facts {
            dt { (name) }
            dd { @match (name, value.parse()) {
                ("Status", Ok(status)) => (badge(status)),
                ("Event" | "Message", _) => (id_link(&value)),
                _ => (value),
            } }
        } }
    }
}

fn event_section(visit: &Visit<'_>, EventDetail { event, history }: &EventDetail) -> Markup {
    let rows = history.iter().rev().map(|attempt| {
        [
            html! { (time(attempt.attempted_at)) },
            html! { (attempt.status_code.map_or("–".into(), |code| code.to_string())) },
            html! { (attempt.duration_ms.unwrap_or_default()) " ms" },
            html! { @if let Some(error) = &attempt.error { span.wrap { (error) } } },
            html! { @if let Some(response) = &attempt.response { code.wrap { (response) } } },
        ]
    });
    html! {
        (facts(event.facts()))
        div.actions { (button(visit, "replay", "Replay", &[("id", &event.id.to_string())])) }
        (table(["Attempt", "Status", "Took", "Error", "Response"], rows, "No attempts yet."))
    }
}
