//! This page shows the last hour, the state of every destination, and the endpoints in trouble.

use graphpg_events_admin::text::{age, count, number};
use graphpg_events_admin::{DestinationStatus, ShardState, ShardStatus};
use graphpg_events_outbox::EVERYTHING;
use maud::{Markup, html};

use super::endpoints::endpoint_table;
use crate::console::error::Error;
use crate::console::visit::Visit;
use crate::console::{addresses, layout};
use crate::fields::link;
use crate::parts::badge::{Tone, badge};
use crate::parts::chart::{LAST_HOUR, chart};
use crate::parts::event::short_error;
use crate::parts::frame::{Page, live};
use crate::parts::table::table;

const TITLES: [&str; 8] =
    ["Destination", "Pending", "Oldest", "Retrying", "Dead", "Sent, 1 h", "Last error", ""];
const MAX_ENDPOINTS: usize = 10;

pub(in crate::console) async fn show(visit: &Visit<'_>) -> Result<Page, Error> {
    let mut overview = visit.admin.overview().await?;
    overview.troubled_endpoints.truncate(MAX_ENDPOINTS);
    let rows = overview.destinations.iter().map(|destination| row(visit, destination));
    let content = html! {
        (chart(&LAST_HOUR, &visit.admin.activity(None).await?))
        (table(TITLES, rows, "Nothing is configured."))
        @if !overview.shards.is_empty() {
            h2 { "Shards" }
            (table(["Shard", "Pending", "Dead", "State"], overview.shards.iter().map(shard_row), ""))
        }
        @if overview.troubled_endpoint_count > 0 {
            div.heading {
                h2 { "Endpoints in trouble" }
                a href=(link(addresses::ENDPOINTS, &[("only", "troubled")])) { "See all " (number(overview.troubled_endpoint_count)) }
            }
            (endpoint_table(visit, &overview.troubled_endpoints).await?)
        }
    };
    let (path, label) = if overview.all_paused {
        ("/console/resume", "Resume everything")
    } else {
        ("/console/pause", "Pause everything")
    };
    let actions = html! {
        @if overview.all_paused { (badge(Tone::Warning, "everything is paused")) }
        (badge(if overview.instances == 0 { Tone::Bad } else { Tone::Neutral }, &format!("{} running", count(overview.instances, "instance"))))
        (visit.button(path, label, &[("name", EVERYTHING)]))
    };
    let is_changing = overview.destinations.iter().any(|one| one.pending.count > 0);
    Ok(Page::new(layout::OVERVIEW, layout::OVERVIEW, live(is_changing, content))
        .with_actions(actions))
}

fn shard_row(shard: &ShardStatus) -> [Markup; 4] {
    let tone = if shard.state == ShardState::Unreached { Tone::Bad } else { Tone::Neutral };
    [
        html! { (shard.name) },
        html! { @if let Some(figures) = &shard.figures { (figures.pending) } },
        html! { @if let Some(figures) = &shard.figures { (figures.dead) } },
        badge(tone, &shard.state.to_string()),
    ]
}

fn row(visit: &Visit<'_>, destination: &DestinationStatus) -> [Markup; 8] {
    let name = destination.name.as_str();
    let events = |status| link(addresses::EVENTS, &[("trigger", name), ("status", status)]);
    [
        html! {
            span.wrap {
                a href=(addresses::destination(name)) { (name) }
                // A pause is shown where its badge cannot make the row taller, and so move the buttons.
                @for note in destination.notes() { @if note != "paused" { " " (badge(Tone::Warning, note)) } }
            }
        },
        html! { a href=(events("pending")) { (destination.pending) } },
        html! { @if destination.paused { (badge(Tone::Warning, "paused")) " " } (destination.oldest_due_seconds.map_or("–".into(), age)) },
        html! { (destination.retrying) },
        html! { a.bad[destination.dead.count > 0] href=(events("dead")) { (destination.dead) } },
        html! { @if destination.has_own_attempts { (number(destination.delivered_last_hour)) } @else { "–" } },
        short_error(destination.last_error.as_deref()),
        html! { div.actions { (visit.pause_button(name, destination.paused)) } },
    ]
}
