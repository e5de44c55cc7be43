//! This page lists endpoints, of one tenant or of all.

use graphpg_events_admin::text::shortened;
use graphpg_events_admin::{EndpointSearch, EndpointSummary};
use maud::{Markup, html};

use crate::console::action::Action;
use crate::console::error::Error;
use crate::console::layout::{Page, Section, button, events_address, pause_button};
use crate::console::visit::Visit;
use crate::fields::Field;
use crate::parts::badge;
use crate::parts::form::{search, text_field};
use crate::parts::table::{MOST_ROWS, limit_note, table};

const TITLES: [&str; 5] = ["Endpoint", "Tenant", "URL", "State", ""];
const LONGEST_URL: usize = 200;

pub(in crate::console) async fn endpoints(visit: &Visit<'_>) -> Result<Page, Error> {
    let first = EndpointSearch { limit: Some(MOST_ROWS), ..Default::default() };
    let endpoints = match visit.tenant() {
        Some(tenant) => tenant.endpoints(&first).await?,
        None => visit.admin.endpoints(&first).await?,
    };
    let content = html! {
        (search(text_field(&visit.fields, "Tenant", "tenant", "")))
        (endpoint_table(visit, &endpoints))
        (limit_note(endpoints.len()))
    };
    Ok(Page::of_section(Section::Endpoints, content))
}

pub(super) fn endpoint_table(visit: &Visit<'_>, endpoints: &[EndpointSummary]) -> Markup {
    table(TITLES, endpoints.iter().map(|endpoint| row(visit, endpoint)), "No endpoints match.")
}

fn row(visit: &Visit<'_>, endpoint: &EndpointSummary) -> [Markup; 5] {
    let id = endpoint.id.as_str();
    let fields = [Field::new("tenant", endpoint.tenant_id.as_str()), Field::new("id", id)];
    [
        html! { a.id href=(events_address(&[Field::new("endpoint", id)])) { (id) } },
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
