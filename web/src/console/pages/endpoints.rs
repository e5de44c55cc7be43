//! This page lists endpoints, of one tenant or of all.

use graphpg_events_admin::text::count;
use graphpg_events_admin::{self as admin, Admin, EndpointState, EndpointSummary, Scope};
use maud::{Markup, html};

use crate::console::addresses::{self, endpoint_link, tenant_link};
use crate::console::error::Error;
use crate::console::layout;
use crate::console::visit::Visit;
use crate::parts::endpoint::{error_rate, state};
use crate::parts::form::search;
use crate::parts::frame::Page;
use crate::parts::table::{Pager, table};
use crate::parts::text::time;

pub(in crate::console) async fn list(visit: &Visit<'_>) -> Result<Page, Error> {
    let (results, mistake) = match visit.filter().await.map(|filter| filter.tenant) {
        Err(error) => (html! {}, Some(error.into_mistake()?)),
        Ok(Some(tenant)) => (results(visit, &visit.admin.for_tenant(tenant)).await?, None),
        Ok(None) => (results(visit, visit.admin).await?, None),
    };
    let inputs = visit.inputs(mistake.as_ref());
    let form = html! {
        (inputs.text("Tenant", "tenant", "", ""))
        (inputs.select("Show", "only", &[("", "All"), ("troubled", "Those in trouble")]))
    };
    Ok(Page::new(
        layout::ENDPOINTS,
        layout::ENDPOINTS,
        html! { (search(form, "Search")) (results) },
    )
    .refusing(mistake.is_some()))
}

async fn results(visit: &Visit<'_>, admin: &Admin<impl Scope>) -> Result<Markup, admin::Error> {
    let only_troubled = visit.fields.get("only").is_some();
    let page = admin.endpoint_page(only_troubled, false, &visit.fields.paging()).await?;
    let total = count(admin.count_endpoints(only_troubled).await?, "endpoint");
    let pager = Pager { fields: &visit.fields, total, next: page.next.as_deref(), is_short: false };
    Ok(html! { (endpoint_table(visit, &page.items).await?) (pager.at(addresses::ENDPOINTS)) })
}

pub(super) async fn endpoint_table(
    visit: &Visit<'_>,
    endpoints: &[EndpointSummary],
) -> Result<Markup, admin::Error> {
    let health = visit.admin.health_of_each(endpoints).await?;
    let rows = endpoints.iter().map(|endpoint| {
        [
            html! { span.wrap { (endpoint_link(&endpoint.id, Some(&endpoint.url))) } small.id { (endpoint.id) } },
            html! { span.wrap { (tenant_link(&endpoint.tenant_id)) } },
            state(endpoint, visit.admin.config()),
            error_rate(endpoint, &health),
            match endpoint.state() {
                EndpointState::Disabled { reason } => html! { span.muted.wrap { (reason) } },
                state @ EndpointState::Paused { with: Some(_) } => html! { span.muted.wrap { (state) } },
                _ => html! { @if let Some(since) = endpoint.failing_since { (time(since)) } },
            },
            html! { div.actions { (main_button(visit, endpoint)) } },
        ]
    });
    Ok(table(
        ["Endpoint", "Tenant", "State", "Errors, 24 h", "Trouble", ""],
        rows,
        "No endpoints match.",
    ))
}

pub(super) fn main_button(visit: &Visit<'_>, endpoint: &EndpointSummary) -> Markup {
    if !endpoint.enabled {
        visit.button(&addresses::endpoint(&endpoint.id, "/enable"), "Enable", &[])
    } else if endpoint.paused_with.is_some() && !endpoint.paused {
        visit.button("/console/pause", "Pause by name too", &[("name", endpoint.id.as_str())])
    } else {
        visit.pause_button(endpoint.id.as_str(), endpoint.paused)
    }
}
