//! These parts show an endpoint: its settings and its health.

use graphpg_events_admin::text::{number, shortened};
use graphpg_events_admin::{EndpointHealth, EndpointSummary};
use maud::{Markup, html};

use crate::parts::chart::{LAST_DAY, chart};
use crate::parts::text::time;

const LONGEST_URL: usize = 80;
const MAX_TYPES_IN_A_CELL: usize = 3;

/// A URL as a title or a table shows it.
pub(crate) fn short_url(url: &str) -> String {
    shortened(url, LONGEST_URL)
}

/// What it subscribes to, for a cell of a table.
pub(crate) fn some_subscriptions(endpoint: &EndpointSummary) -> Markup {
    let all = endpoint.subscriptions();
    let (shown, others) = all.split_at(all.len().min(MAX_TYPES_IN_A_CELL));
    html! {
        (tags(shown, "All"))
        @if !others.is_empty() { span.muted { "and " (others.len()) " more" } }
    }
}

pub(crate) fn settings(endpoint: &EndpointSummary, header_names: &[String]) -> Markup {
    html! {
        dl.card {
            dt { "URL" } dd { (endpoint.url) }
            @if let Some(description) = endpoint.description.as_deref().filter(|text| !text.is_empty()) {
                dt { "Description" } dd { (description) }
            }
            dt { "Event types" } dd { (tags(&endpoint.subscriptions(), "All")) }
            dt { "Channels" } dd { (tags(endpoint.channels.as_deref().unwrap_or_default(), "All")) }
            dt { "Headers" } dd { (tags(header_names, "None")) }
            dt { "Rate limit" }
            dd { @if let Some(rate) = endpoint.rate_limit { (rate) " a second" } @else { "None" } }
            dt { "Id" } dd { code { (endpoint.id) } }
            dt { "Added" } dd { (time(endpoint.created_at)) }
        }
    }
}

fn tags(names: &[impl AsRef<str>], if_none: &str) -> Markup {
    html! {
        @if names.is_empty() { (if_none) }
        @for name in names { code.tag { (name.as_ref()) } " " }
    }
}

pub(crate) fn health(health: &EndpointHealth) -> Markup {
    let delivered: u64 = health.hours.iter().map(|hour| hour.delivered).sum();
    let attempts = delivered + health.hours.iter().map(|hour| hour.failed).sum::<u64>();
    html! {
        dl.figures {
            div.card {
                dt { "Success rate" }
                // This rounds down, so that 100% means that nothing has failed.
                dd { @if let Some(permille) = (1000 * delivered).checked_div(attempts) { (permille as f64 / 10.0) "%" } @else { "–" } }
            }
            div.card {
                dt { "Median reply" }
                dd { @if let Some(time) = health.median_reply_ms { (number(time)) " ms" } @else { "–" } }
            }
            div.card { dt { "Attempts" } dd { (number(attempts)) } }
        }
        (chart(&LAST_DAY, &health.hours))
        @if let Some(since) = health.counted_since {
            p.note { "This endpoint is busy, so the figures cover only the time since " (time(since)) "." }
        }
    }
}
