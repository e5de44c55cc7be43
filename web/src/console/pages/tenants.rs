//! These pages list the tenants, show one, and lead into its portal.

use std::time::Duration;

use graphpg_events_admin::text::count;
use graphpg_events_admin::{Admin, Filter, Paging, Tenant};
use maud::html;

use super::endpoints::endpoint_table;
use super::messages::message_table;
use crate::console::addresses::{self, tenant_link, tenant_name};
use crate::console::error::Error;
use crate::console::layout;
use crate::console::visit::Visit;
use crate::fields::link;
use crate::parts::form::search;
use crate::parts::frame::{Outcome, Page};
use crate::parts::table::{Pager, table};
use crate::parts::text::time;

const LATEST: u32 = 10;
const PORTAL_SESSION: Duration = Duration::from_secs(3600);

pub(in crate::console) async fn list(visit: &Visit<'_>) -> Result<Page, Error> {
    let mut mistake = None;
    if visit.fields.exact("tenant").is_some() {
        match show(visit, None).await {
            Ok(page) => return Ok(page),
            Err(error) => mistake = Some(error.into_mistake()?),
        }
    }
    let paging = visit.fields.paging();
    let page = visit.admin.tenants(false, &paging).await?;
    let rows = page.items.iter().map(|tenant| {
        [
            html! { span.wrap { (tenant_link(&tenant.id)) } },
            html! { span.wrap { (tenant.details.name) } },
            time(tenant.created_at),
        ]
    });
    let total = page.total(&paging, Some(visit.admin.count_tenants().await?), "tenant");
    let pager = Pager { fields: &visit.fields, total, next: page.next.as_deref(), is_short: false };
    let content = html! {
        (search(html! { div.wide { (visit.inputs(mistake.as_ref()).text("Tenant", "tenant", "Id or name", "")) } }, "Open"))
        (table(["Tenant", "Name", "Since"], rows, "There are no tenants."))
        (pager.at(addresses::TENANTS))
    };
    Ok(Page::new(layout::TENANTS, layout::TENANTS, content).refusing(mistake.is_some()))
}

async fn find(visit: &Visit<'_>) -> Result<Admin<Tenant>, Error> {
    let typed = visit.fields.exact("tenant").ok_or(Error::MissingField("tenant"))?;
    Ok(visit.admin.for_tenant(visit.admin.find_tenant(typed).await?))
}

pub(in crate::console) async fn show(
    visit: &Visit<'_>,
    portal_link: Option<&str>,
) -> Result<Page, Error> {
    let tenant = find(visit).await?;
    let own = [("tenant", tenant.id().as_str())];
    let endpoints = tenant.endpoint_page(false, false, &Paging::first(LATEST)).await?;
    let messages = tenant.messages(&Filter::default(), &Paging::first(LATEST)).await?;
    let content = html! {
        @if let Some(address) = portal_link {
            div.notice.good {
                p { "This link acts as the tenant for an hour. Keep it as you would a password." }
                a.button.primary href=(address) target="_blank" rel="noreferrer" { "Open the portal" }
            }
        }
        div.heading {
            h2 { "Endpoints" }
            a href=(link(addresses::ENDPOINTS, &own)) { "All " (count(tenant.count_endpoints(false).await?, "endpoint")) }
        }
        (endpoint_table(visit, &endpoints.items))
        div.heading { h2 { "Latest messages" } a href=(link(addresses::MESSAGES, &own)) { "All its messages" } }
        (message_table(&messages.items, "It has no messages."))
    };
    let actions = html! {
        a.button href=(link(addresses::EVENTS, &own)) { "Its events" }
        a.button href=(link(addresses::AUDIT, &own)) { "Its audit trail" }
        @if visit.admin.config().public.is_served { (visit.button("/console/tenant", "Make a portal link", &own)) }
    };
    Ok(Page::new(layout::TENANTS, tenant_name(tenant.id()), content).with_actions(actions))
}

/// The link is shown and not followed, because a form may lead only to the console itself.
pub(in crate::console) async fn make_portal_link(visit: &Visit<'_>) -> Result<Outcome, Error> {
    let token =
        find(visit).await?.portal_token(PORTAL_SESSION, false, Some(&visit.session.name)).await?;
    Ok(show(visit, Some(&visit.admin.config().public.portal_link(&token))).await?.into())
}
