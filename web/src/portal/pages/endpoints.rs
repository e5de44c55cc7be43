//! The first page lists the tenant's endpoints.

use graphpg_events_admin::text::{count, shortened};
use graphpg_events_admin::{EndpointHealth, EndpointSummary};
use maud::{Markup, html};

use crate::parts::endpoint::{error_rate, short_url, some_subscriptions, state};
use crate::parts::frame::Page;
use crate::parts::table::{Pager, table};
use crate::parts::text::time;
use crate::portal::layout::ENDPOINTS;
use crate::portal::visit::Visit;
use crate::public::Error;

pub(in crate::portal) async fn list(visit: &Visit<'_>) -> Result<Page, Error> {
    let total = visit.admin.count_endpoints(false).await?;
    let add = html! {
        @if visit.forms.is_some() {
            a.button href=(visit.path("/listen")) { "Test locally" }
            a.button.primary href=(visit.path("/endpoints/new")) { "Add endpoint" }
        }
    };
    if total == 0 {
        let welcome = html! {
            div.card.empty.stack {
                h2 { "No endpoints yet" }
                p { "An endpoint is a URL of yours that we call when something happens, or a queue that your program fetches from." }
                div.actions { (add) }
            }
        };
        return Ok(Page::new(ENDPOINTS, ENDPOINTS, welcome));
    }

    let page = visit.admin.endpoint_page(false, false, &visit.fields.paging()).await?;
    let health = visit.admin.health_of_each(&page.items).await?;
    let rows = page.items.iter().map(|endpoint| row(visit, endpoint, &health));
    let pager = Pager {
        fields: &visit.fields,
        total: count(total, "endpoint"),
        next: page.next.as_deref(),
        is_short: false,
    };
    let content = html! {
        (table(["Endpoint", "State", "Errors, 24 h", "Event types", "Added"], rows, "There are no more endpoints."))
        (pager.at(visit.root))
    };
    Ok(Page::new(ENDPOINTS, ENDPOINTS, content).with_actions(add))
}

fn row(visit: &Visit<'_>, endpoint: &EndpointSummary, health: &[EndpointHealth]) -> [Markup; 5] {
    [
        html! {
            a.wrap href=(visit.endpoint_path(&endpoint.id, "")) { (short_url(&endpoint.url)) }
            @if let Some(description) = &endpoint.description { small.wrap { (shortened(description, 120)) } }
            @if endpoint.fetches() { div { small.id { (endpoint.id) } } }
        },
        state(endpoint, visit.admin.config()),
        error_rate(endpoint, health),
        html! { span.wrap { (some_subscriptions(endpoint)) } },
        time(endpoint.created_at),
    ]
}
