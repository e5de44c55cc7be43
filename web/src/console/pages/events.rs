//! This page lists the latest events that match a search.

use graphpg_events_admin::text::time;
use graphpg_events_admin::{EventSummary, Id};
use graphpg_events_outbox::Status;
use maud::{Markup, html};

use crate::console::action::Action;
use crate::console::error::Error;
use crate::console::layout::{button, id_link};
use crate::console::visit::Visit;
use crate::fields::ROWS_PER_PAGE;
use crate::parts::badge;
use crate::parts::event::short_error;
use crate::parts::form::search;
use crate::parts::frame::Page;
use crate::parts::table::table;

const TITLES: [&str; 6] = ["Event", "Status", "Destination", "Attempts", "Created", "Last error"];

pub(in crate::console) async fn events(visit: &Visit<'_>) -> Result<Page, Error> {
    let fields = &visit.fields;
    let filter = crate::console::filter::filter(fields)?;
    let events = visit.admin.events(&filter, ROWS_PER_PAGE).await?;
    let inputs = html! {
        (visit.inputs().select("Status", "status", &[("", "any"), ("pending", "pending"), ("delivered", "delivered"), ("dead", "dead")]))
        (visit.inputs().text("Trigger or schedule", "trigger", "", ""))
        (visit.inputs().text("Tenant", "tenant", "", ""))
        (visit.inputs().text("Endpoint", "endpoint", "ep_…", ""))
        (visit.inputs().text("Since", "since", "2h", ""))
        (visit.inputs().text("Event or message id", "id", "", ""))
    };
    let content = html! {
        (search(inputs, "Search"))
        @if filter.status == Some(Status::Dead) && !events.is_empty() {
            div.actions {
                (button(visit, Action::Replay, "Replay all that match", &fields.all()))
            }
        }
        (table(TITLES, events.iter().map(row), "No events match."))
    };
    Ok(Page::new("Events", "Events", content))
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
