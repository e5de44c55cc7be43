//! This page lists the latest events that match a search.

use graphpg_events_admin::text::time;
use graphpg_events_admin::{EventSummary, Id};
use graphpg_events_outbox::Status;
use maud::{Markup, html};

use crate::console::action::Action;
use crate::console::error::Error;
use crate::console::layout::{Page, Section, button, id_link};
use crate::console::visit::Visit;
use crate::parts::badge;
use crate::parts::event::short_error;
use crate::parts::form::{search, status_field, text_field};
use crate::parts::table::{MOST_ROWS, limit_note, table};

const TITLES: [&str; 6] = ["Event", "Status", "Destination", "Attempts", "Created", "Last error"];

pub(in crate::console) async fn events(visit: &Visit<'_>) -> Result<Page, Error> {
    let fields = &visit.fields;
    let filter = fields.filter()?;
    let events = visit.admin.events(&filter, MOST_ROWS).await?;
    let inputs = html! {
        (status_field(filter.status))
        (text_field(fields, "Trigger or schedule", "trigger", ""))
        (text_field(fields, "Tenant", "tenant", ""))
        (text_field(fields, "Endpoint", "endpoint", "ep_…"))
        (text_field(fields, "Since", "since", "2h"))
        (text_field(fields, "Event or message id", "id", ""))
    };
    let content = html! {
        (search(inputs))
        @if filter.status == Some(Status::Dead) && !events.is_empty() {
            div.actions {
                (button(visit, Action::Replay, "Replay all that match", &fields.of_filter()))
            }
        }
        (table(TITLES, events.iter().map(row), "No events match."))
        (limit_note(events.len()))
    };
    Ok(Page::of_section(Section::Events, content))
}

fn row(event: &EventSummary) -> [Markup; 6] {
    [
        id_link(&Id::Event(event.id)),
        badge::status(event.status),
        html! {
            span.wrap {
                (event.destination())
                @if let Some(tenant) = &event.tenant_id { br; span.muted { (tenant) } }
            }
        },
        html! { (event.attempts) },
        html! { (time(event.created_at)) },
        short_error(event.last_error.as_deref()),
    ]
}
