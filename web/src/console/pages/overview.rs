//! This page shows the last hour, the state of every destination, and the endpoints in trouble.

use graphpg_events_admin::DestinationStatus;
use graphpg_events_admin::text::{age, count, number};
use graphpg_events_outbox::{Status, WEBHOOKS};
use maud::{Markup, html};

use super::endpoints::endpoint_table;
use crate::console::action::Action;
use crate::console::error::Error;
use crate::console::layout::{button, events_address, pause_button};
use crate::console::visit::Visit;
use crate::parts::badge;
use crate::parts::chart::{LAST_HOUR, chart};
use crate::parts::event::short_error;
use crate::parts::frame::Page;
use crate::parts::table::table;

const TITLES: [&str; 8] =
    ["Destination", "Pending", "Oldest", "Retrying", "Dead", "Sent, 1 h", "Last error", ""];

pub(in crate::console) async fn overview(visit: &Visit<'_>) -> Result<Page, Error> {
    let overview = visit.admin.overview().await?;
    let activity = visit.admin.activity().await?;
    let rows = overview.destinations.iter().map(|destination| row(visit, destination));
    let content = html! {
        p.muted { (count(overview.instances, "instance")) " running" }
        (chart(&LAST_HOUR, &activity))
        (table(TITLES, rows, "Nothing is configured."))
        @if !overview.troubled_endpoints.is_empty() {
            h2 { "Endpoints that need attention" }
            (endpoint_table(visit, &overview.troubled_endpoints))
        }
    };
    Ok(Page::new("Overview", "Overview", content))
}

fn row(visit: &Visit<'_>, destination: &DestinationStatus) -> [Markup; 8] {
    let name = destination.name.as_str();
    let trigger = ("trigger", name);
    let pending = [trigger, ("status", Status::Pending.as_str())];
    let dead = [trigger, ("status", Status::Dead.as_str())];
    let has_dead = destination.dead.count > 0;
    [
        html! {
            a href=(events_address(&[trigger])) { (name) }
            @for note in destination.notes() { " " (badge::badge(badge::Tone::Warning, note)) }
        },
        html! { a href=(events_address(&pending)) { (destination.pending) } },
        html! { (destination.oldest_due_seconds.map_or("–".into(), age)) },
        html! { (destination.retrying) },
        html! { a.bad[has_dead] href=(events_address(&dead)) { (destination.dead) } },
        html! { (number(destination.delivered_last_hour)) },
        short_error(destination.last_error.as_deref()),
        html! {
            div.actions {
                @if has_dead { (button(visit, Action::Replay, "Replay dead", &dead)) }
                @if name != WEBHOOKS { (pause_button(visit, name, destination.paused)) }
            }
        },
    ]
}
