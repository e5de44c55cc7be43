//! This page lists endpoints, of one tenant or of all.

use graphpg_events_admin::text::shortened;
use graphpg_events_admin::{EndpointSearch, EndpointSummary};
use maud::{Markup, html};

use crate::console::action::Action;
use crate::console::error::Error;
use crate::console::layout::{button, events_address, pause_button};
use crate::console::visit::Visit;
use crate::fields::ROWS_PER_PAGE;
use crate::parts::badge;
use crate::parts::form::search;
use crate::parts::frame::Page;
use crate::parts::table::table;

const TITLES: [&str; 5] = ["Endpoint", "Tenant", "URL", "State", ""];
const LONGEST_URL: usize = 200;

pub(in crate::console) async fn endpoints(visit: &Visit<'_>) -> Result<Page, Error> {
    let first = EndpointSearch { limit: Some(ROWS_PER_PAGE), ..Default::default() };
    let endpoints = match visit.tenant() {
        Some(tenant) => tenant.endpoints(&first).await?,
        None => visit.admin.endpoints(&first).await?,
    };
    let content = html! {
        (search(visit.inputs().text("Tenant", "tenant", "", ""), "Search"))
        (endpoint_table(visit, &endpoints))
    };
    Ok(Page::new("Endpoints", "Endpoints", content))
}

pub(super) fn endpoint_table(visit: &Visit<'_>, endpoints: &[EndpointSummary]) -> Markup {
    table(TITLES, endpoints.iter().map(|endpoint| row(visit, endpoint)), "No endpoints match.")
}

fn row(visit: &Visit<'_>, endpoint: &EndpointSummary) -> [Markup; 5] {
    let id = endpoint.id.as_str();
    let fields = [("tenant", endpoint.tenant_id.as_str()), ("id", id)];
    [
        html! { a.id href=(events_address(&[("endpoint", id)])) { (id) } },
        html! { span.wrap { (endpoint.tenant_id) } },
        html! { span.wrap { (shortened(&endpoint.url, LONGEST_URL)) } },
        badge::endpoint_state(endpoint.state()),
        html! {
            div.actions {
                @if endpoint.enabled {
                    (button(visit, Action::Recover, "Recover", &fields))
                } @else {
                    (button(visit, Action::Enable, "Enable", &fields))
                }
                @if endpoint.enabled || endpoint.paused {
                    (pause_button(visit, id, endpoint.paused))
                }
            }
        },
    ]
}
