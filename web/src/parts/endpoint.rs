//! These parts show an endpoint: its state, its settings and its health.

use chrono::{TimeDelta, Utc};
use graphpg_events_admin::text::{count, number, shortened};
use graphpg_events_admin::{EndpointHealth, EndpointState, EndpointSummary};
use graphpg_events_config::Config;
use graphpg_events_outbox::POLL;
use maud::{Markup, html};

use crate::parts::badge::{Tone, badge};
use crate::parts::chart::{LAST_DAY, chart};
use crate::parts::text::time;

const LONGEST_URL: usize = 80;
/// A fetch can wait for a minute, and is noted only once a minute.
const RECENT_FETCH: TimeDelta = TimeDelta::minutes(3);
const MAX_TYPES_IN_A_CELL: usize = 3;

/// An endpoint's URL as a title or a table shows it.
pub(crate) fn short_url(url: &str) -> String {
    if url == POLL { "Fetching endpoint".into() } else { shortened(url, LONGEST_URL) }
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

/// Each of its payload version and its signature scheme that the file lacks, as a noun and a name. Its
/// messages wait for as long as there is one.
pub(crate) fn not_in_file<'a>(
    endpoint: &'a EndpointSummary,
    config: &Config,
) -> Vec<(&'static str, &'a str)> {
    let choices = [
        ("payload version", &endpoint.version, &config.claimer.versions),
        ("signature scheme", &endpoint.signature, &config.claimer.signatures),
    ];
    let lacking = choices.into_iter().filter_map(|(noun, name, offered)| {
        name.as_ref().filter(|name| !offered.contains(name)).map(|name| (noun, name.as_str()))
    });
    lacking.collect()
}

pub(crate) fn state(endpoint: &EndpointSummary, config: &Config) -> Markup {
    match endpoint.state() {
        EndpointState::Disabled { .. } => badge(Tone::Bad, "disabled"),
        EndpointState::Paused { .. } => badge(Tone::Warning, "paused"),
        _ if !not_in_file(endpoint, config).is_empty() => badge(Tone::Warning, "on hold"),
        EndpointState::Failing { .. } => badge(Tone::Warning, "failing"),
        EndpointState::Enabled => badge(Tone::Good, "enabled"),
    }
}

/// `trial` is the address of a page that tries its filter, if the site has one.
pub(crate) fn settings(
    endpoint: &EndpointSummary,
    header_names: &[String],
    trial: Option<&str>,
) -> Markup {
    html! {
        dl.card {
            @if endpoint.fetches() {
                dt { "Delivery" }
                dd { "It fetches its messages." @if endpoint.is_temporary { " It is temporary, and goes within an hour of its last fetch." } }
                dt { "Last fetch" } dd { (last_fetch(endpoint)) }
            } @else {
                dt { "URL" } dd { (endpoint.url) }
            }
            @if let Some(description) = endpoint.description.as_deref().filter(|text| !text.is_empty()) {
                dt { "Description" } dd { (description) }
            }
            dt { "Event types" } dd { (tags(&endpoint.subscriptions(), "All")) }
            dt { "Channels" } dd { (tags(endpoint.channels.as_deref().unwrap_or_default(), "All")) }
            @if let Some(filter) = &endpoint.filter {
                dt { "Filter" }
                dd {
                    code { (filter.get()) }
                    @if let Some(address) = trial { p { a href=(address) { "Try it on recent messages" } } }
                }
            }
            @if let Some(version) = &endpoint.version { dt { "Payload version" } dd { (version) } }
            @if let Some(scheme) = &endpoint.signature { dt { "Signature scheme" } dd { (scheme) ", beside Standard Webhooks" } }
            dt { "Headers" } dd { (tags(header_names, "None")) }
            dt { "Rate limit" }
            dd { @if let Some(rate) = endpoint.rate_limit { (rate) " a second" } @else { "None" } }
            dt { "Id" } dd { code { (endpoint.id) } }
            dt { "Added" } dd { (time(endpoint.created_at)) }
        }
    }
}

/// For an endpoint whose messages wait, this says so if the reason is that nobody fetches them.
pub(crate) fn unfetched(endpoint: &EndpointSummary) -> Markup {
    let is_recent = endpoint.fetched_at.is_some_and(|at| Utc::now() - at < RECENT_FETCH);
    html! {
        @if endpoint.fetches() && endpoint.enabled && !is_recent {
            div.notice.warning { p { "Its messages wait, because no program is fetching them. Last fetch: " (last_fetch(endpoint)) "." } }
        }
    }
}

fn last_fetch(endpoint: &EndpointSummary) -> Markup {
    endpoint.fetched_at.map_or(html! { "none yet" }, time)
}

/// The share of its latest attempts that have failed, for a cell of a table. This rounds up, so that 0% means none.
pub(crate) fn error_rate(endpoint: &EndpointSummary, all: &[EndpointHealth]) -> Markup {
    let Some(health) = all.iter().find(|health| health.id == endpoint.id && health.attempts() > 0)
    else {
        return html! { span.muted { "–" } };
    };
    let permille = (1000 * health.failures()).div_ceil(health.attempts());
    html! {
        span.bad[permille > 0] { (permille as f64 / 10.0) "%" } " "
        small { "of " @if health.counted_since.is_some() { "the last " } (count(health.attempts(), "attempt")) }
    }
}

fn tags(names: &[impl AsRef<str>], if_none: &str) -> Markup {
    html! {
        @if names.is_empty() { (if_none) }
        @for name in names { code.tag { (name.as_ref()) } " " }
    }
}

pub(crate) fn health(health: &EndpointHealth) -> Markup {
    let (attempts, delivered) = (health.attempts(), health.attempts() - health.failures());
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
