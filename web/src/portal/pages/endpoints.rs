//! The first page lists the tenant's endpoints.

use graphpg_events_admin::EndpointSummary;
use graphpg_events_admin::text::{count, shortened};
use maud::{Markup, html};

use crate::parts::endpoint::{short_url, some_subscriptions, state};
use crate::parts::frame::Page;
use crate::parts::table::{Pager, table};
use crate::parts::text::time;
use crate::portal::layout::ENDPOINTS;
use crate::portal::visit::Visit;
use crate::public::Error;

pub(in crate::portal) async fn list(visit: &Visit<'_>) -> Result<Page, Error> {
    let total = visit.admin.count_endpoints(false).await?;
    let add = html! {
        @if visit.forms.is_some() { a.button.primary href=(visit.path("/endpoints/new")) { "Add endpoint" } }
    };
    if total == 0 {
        let welcome = html! {
            div.card.empty.stack {
                h2 { "No endpoints yet" }
                p { "An endpoint is a URL of yours that we call when something happens." }
                div.actions { (add) }
            }
        };
        return Ok(Page::new(ENDPOINTS, ENDPOINTS, welcome));
    }

    let page = visit.admin.endpoint_page(false, false, &visit.fields.paging()).await?;
    let rows = page.items.iter().map(|endpoint| row(visit, endpoint));
    let pager = Pager {
        fields: &visit.fields,
        total: count(total, "endpoint"),
        next: page.next.as_deref(),
        is_short: false,
    };
    let content = html! {
        (table(["Endpoint", "State", "Event types", "Added"], rows, "There are no more endpoints."))
        (pager.at(visit.root))
    };
    Ok(Page::new(ENDPOINTS, ENDPOINTS, content).with_actions(add))
}

fn row(visit: &Visit<'_>, endpoint: &EndpointSummary) -> [Markup; 4] {
    [
        html! {
            a.wrap href=(visit.endpoint_path(&endpoint.id, "")) { (short_url(&endpoint.url)) }
            @if let Some(description) = &endpoint.description { small.wrap { (shortened(description, 120)) } }
        },
        state(endpoint, visit.admin.config()),
        html! { span.wrap { (some_subscriptions(endpoint)) } },
        time(endpoint.created_at),
    ]
}
