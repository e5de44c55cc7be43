//! This is an endpoint's own page, and the tabs that lead from it to its other pages.

use graphpg_events_admin::{
    AttemptSearch, Deliveries, Delivery, DeliveryState, EndpointState, EndpointSummary,
    MessageSearch, Paging,
};
use maud::{Markup, html};

use super::messages::{message_cell, outcome, replacement};
use crate::fields::{ROWS_PER_PAGE, link};
use crate::parts::endpoint::{health, not_in_file, settings, short_url, state, unfetched};
use crate::parts::frame::{Page, links, live};
use crate::parts::table::table;
use crate::parts::text::{excerpt, time};
use crate::portal::layout::ENDPOINTS;
use crate::portal::visit::Visit;
use crate::public::Error;

const LATEST_MESSAGES: u32 = 10;

/// Puts the content under the endpoint's title and tabs.
pub(super) fn tab(
    visit: &Visit<'_>,
    endpoint: &EndpointSummary,
    current: &str,
    content: Markup,
) -> Page {
    let mut tabs = vec![("Overview", ""), ("Signing", "/secret")];
    if endpoint.fetches() {
        tabs.insert(1, ("Fetching", "/fetching"));
    }
    if visit.forms.is_some() {
        tabs.extend([("Test", "/test"), ("Recover", "/recover"), ("Settings", "/settings")]);
    }
    let tabs = Vec::from_iter(
        tabs.into_iter().map(|(label, rest)| (label, visit.endpoint_path(&endpoint.id, rest))),
    );
    let content = html! {
        (links("This endpoint", &tabs, current))
        @for (what, name) in not_in_file(endpoint, visit.admin.config()) {
            p.notice.warning {
                "We no longer offer the " (what) " " (name) ". "
                "This endpoint’s messages wait until another is chosen in its settings."
            }
        }
        (content)
    };
    Page::new(ENDPOINTS, short_url(&endpoint.url), content)
        .with_actions(state(endpoint, visit.admin.config()))
}

pub(in crate::portal) async fn overview(
    visit: &Visit<'_>,
    endpoint: &EndpointSummary,
) -> Result<Page, Error> {
    let (admin, own) = (visit.admin, Deliveries::ToEndpoint(&endpoint.id));
    let latest = admin
        .deliveries(own, &MessageSearch::default(), None, &Paging::first(LATEST_MESSAGES))
        .await?;
    let mut last_error = None;
    if endpoint.failing_since.is_some() {
        let failures = AttemptSearch { is_success: Some(false), ..AttemptSearch::default() };
        let failures = admin.attempts(own, &failures, &Paging::first(ROWS_PER_PAGE)).await?.items;
        last_error = failures
            .into_iter()
            .max_by_key(|failure| failure.attempted_at)
            .and_then(|last| last.error);
    }
    let is_changing = latest
        .items
        .iter()
        .any(|delivery| matches!(delivery.state, DeliveryState::Waiting | DeliveryState::Sending));
    let tests = admin.tests_among(latest.items.iter().map(|one| &one.message.id).collect()).await?;
    let excerpts = admin.message_excerpts(latest.items.iter().map(|one| &one.message.id)).await?;
    let rows = latest
        .items
        .iter()
        .map(|one| row(visit, one, tests.contains(&one.message.id), excerpts.get(&one.message.id)));
    let content = html! {
        (live(is_changing, html! {
            (trouble(visit, endpoint, last_error.as_deref()))
            @if is_changing { (unfetched(endpoint)) }
            (health(&admin.endpoint_health(&endpoint.id).await?))
            div.heading {
                h2 { "Latest messages" }
                a href=(link(&visit.path("/messages"), &[("endpoint", endpoint.id.as_str())])) { "All its messages" }
            }
            (table(["Message", "Payload", "Status", "Created"], rows, "Nothing has been sent to this endpoint yet."))
        }))
        h2 { "Settings" }
        (settings(endpoint, &admin.header_names(&endpoint.id).await?, Some(&visit.endpoint_path(&endpoint.id, "/filter"))))
    };
    Ok(tab(visit, endpoint, "Overview", content))
}

/// Says why an endpoint is not getting its messages, if it is not.
pub(super) fn trouble(
    visit: &Visit<'_>,
    endpoint: &EndpointSummary,
    last_error: Option<&str>,
) -> Markup {
    let last_error =
        html! { @if let Some(error) = last_error { " The last error was: " (error) "." } };
    html! {
        @match endpoint.state() {
            EndpointState::Disabled { reason } => div.notice.bad {
                p {
                    strong { "This endpoint " (reason) "." } (last_error)
                    " Once it is enabled, you can recover what it has missed."
                }
                @if let Some(forms) = &visit.forms {
                    (forms.button(&visit.endpoint_path(&endpoint.id, "/enable"), "Enable", &[]))
                }
            },
            EndpointState::Failing { since } => div.notice.warning {
                p { strong { "Every attempt has failed since " (time(since)) "." } (last_error) }
            },
            EndpointState::Paused { with: Some(_) } => p.notice.warning {
                "We have paused sending to all endpoints. Your messages wait, and are sent when we resume."
            },
            EndpointState::Paused { with: None } => p.notice.warning {
                "We have paused this endpoint. Its messages wait, and are sent when we resume it."
            },
            EndpointState::Enabled => {}
        }
    }
}

fn row(
    visit: &Visit<'_>,
    delivery: &Delivery,
    is_test: bool,
    payload: Option<&String>,
) -> [Markup; 4] {
    let message = &delivery.message;
    [
        message_cell(visit, message, is_test),
        excerpt(payload),
        html! {
            (outcome(delivery.state.status(), delivery.skip_reason))
            (replacement(visit, delivery.merged_into.as_ref()))
        },
        time(message.created_at),
    ]
}
