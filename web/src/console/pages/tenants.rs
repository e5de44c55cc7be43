//! These pages list the tenants, show one, and lead into its portal.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use graphpg_events_admin::text::count;
use graphpg_events_admin::{Admin, Filter, Paging, Tenant};
use graphpg_events_outbox::TenantId;
use maud::{Markup, html};
use sha2::{Digest, Sha256};

use super::endpoints::endpoint_table;
use super::messages::message_table;
use crate::console::addresses::{self, tenant_link, tenant_name};
use crate::console::error::Error;
use crate::console::layout;
use crate::console::visit::Visit;
use crate::fields::link;
use crate::parts::form::search;
use crate::parts::frame::Page;
use crate::parts::table::{Pager, table};
use crate::parts::text::{copyable, time};

const LATEST: u32 = 10;
const PORTAL_SESSION: Duration = Duration::from_secs(3600);

pub(in crate::console) async fn list(visit: &Visit<'_>) -> Result<Page, Error> {
    let mut mistake = None;
    if visit.fields.exact("tenant").is_some() {
        match show(visit).await {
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

pub(in crate::console) async fn show(visit: &Visit<'_>) -> Result<Page, Error> {
    let tenant = find(visit).await?;
    let own = [("tenant", tenant.id().as_str())];
    let endpoints = tenant.endpoint_page(false, false, &Paging::first(LATEST)).await?;
    let messages = tenant.messages(&Filter::default(), &Paging::first(LATEST)).await?;
    let content = html! {
        (new_portal_link(visit, tenant.id()).await?)
        div.heading {
            h2 { "Endpoints" }
            a href=(link(addresses::ENDPOINTS, &own)) { "All " (count(tenant.count_endpoints(false).await?, "endpoint")) }
        }
        (endpoint_table(visit, &endpoints.items).await?)
        div.heading { h2 { "Latest messages" } a href=(link(addresses::MESSAGES, &own)) { "All its messages" } }
        (message_table(visit, &messages.items, "It has no messages.").await?)
    };
    let actions = html! {
        a.button href=(link(addresses::EVENTS, &own)) { "Its events" }
        a.button href=(link(addresses::AUDIT, &own)) { "Its audit trail" }
        @if visit.admin.config().public.is_served { (visit.button("/console/tenant", "Make a portal link", &own)) }
    };
    Ok(Page::new(layout::TENANTS, tenant_name(tenant.id()), content).with_actions(actions))
}

/// Returns the token, and the tenant's page. The link is shown there and not followed, because a form may lead only to
/// the console itself.
pub(in crate::console) async fn make_portal_link(
    visit: &Visit<'_>,
) -> Result<(String, String), Error> {
    let tenant = find(visit).await?;
    let token = tenant.portal_token(PORTAL_SESSION, false, Some(&visit.session.name)).await?;
    Ok((token, addresses::tenant(tenant.id())))
}

/// A cookie can outlast its operator's session, so the link is shown only to whoever has made it.
async fn new_portal_link(visit: &Visit<'_>, tenant: &TenantId) -> Result<Markup, Error> {
    let Some(token) =
        visit.portal_token.as_ref().filter(|_| visit.session.may("POST", "/console/tenant"))
    else {
        return Ok(html! {});
    };
    let access = visit.admin.portal_access(&Sha256::digest(token)).await?;
    let Some(access) =
        access.filter(|it| it.tenant == *tenant && it.actor.as_ref() == Some(&visit.session.name))
    else {
        return Ok(html! {});
    };
    let address = visit.admin.config().public.portal_link(token);
    Ok(html! {
        section.card.stack {
            div.heading {
                h2 { "Your link to its portal" }
                a.button.primary href=(address) target="_blank" rel="noreferrer" { "Open the portal" }
            }
            (copyable("link", &address))
            p.note {
                "It acts as the tenant until " (time(Utc::now() + TimeDelta::seconds(access.seconds_left)))
                ". Keep it as you would a password."
            }
        }
    })
}
