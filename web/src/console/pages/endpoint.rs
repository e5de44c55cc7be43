//! These are the pages of one endpoint: how it fares, its settings, and its recovery.

use graphpg_events_admin::{
    self as admin, Admin, EndpointSearch, EndpointState, EndpointSummary, Filter, Paging, Tenant,
};
use graphpg_events_client::EndpointPatch;
use maud::{Markup, html};

use super::endpoints::main_button;
use super::events::{event_table, has_pending};
use crate::console::addresses::{self, tenant_link};
use crate::console::error::Error;
use crate::console::layout;
use crate::console::visit::Visit;
use crate::endpoint_edit::{self, TRY};
use crate::fields::link;
use crate::parts::endpoint::{health, not_in_file, settings, short_url, state, unfetched};
use crate::parts::endpoint_form::{Draft, endpoint_inputs};
use crate::parts::form::submit;
use crate::parts::frame::{Outcome, Page, links, live};
use crate::parts::text::{sentence, time};
use crate::parts::{grace, recovery};

const LATEST_EVENTS: u32 = 10;

async fn find(visit: &Visit<'_>, id: &str) -> Result<(Admin<Tenant>, EndpointSummary), Error> {
    let search = EndpointSearch { id: Some(id.into()), ..EndpointSearch::default() };
    let endpoint = visit
        .admin
        .endpoints(&search)
        .await?
        .pop()
        .ok_or(admin::Error::UnknownEndpoint(id.into()))?;
    Ok((visit.admin.for_tenant(endpoint.tenant_id.clone()), endpoint))
}

/// Puts the content under the endpoint's title and tabs.
fn tab(visit: &Visit<'_>, endpoint: &EndpointSummary, current: &str, content: Markup) -> Page {
    let tabs = [("Overview", ""), ("Recover", "/recover"), ("Settings", "/settings")]
        .map(|(label, rest)| (label, addresses::endpoint(&endpoint.id, rest)));
    let tabs = Vec::from_iter(tabs.into_iter().filter(|(_, path)| visit.session.may("GET", path)));
    let content = html! {
        p.muted { "An endpoint of " (tenant_link(&endpoint.tenant_id)) }
        (links("This endpoint", &tabs, current))
        @if let Some(name) = &endpoint.paused_with { (visit.wider_pause(name)) }
        @if let Some(reason) = &endpoint.disabled_reason {
            p.notice.bad { (sentence(&format!("it is disabled: {reason}"))) }
        } @else if let Some(since) = endpoint.failing_since {
            div.notice.warning { p { "Every attempt has failed since " (time(since)) "." } }
        }
        @for (what, name) in not_in_file(endpoint, visit.admin.config()) {
            p.notice.warning {
                "Its messages wait, because the configuration file has no " (what) " " (name) ". "
                "Put that back, or choose another in its settings."
            }
        }
        (content)
    };
    let actions = html! { (state(endpoint, visit.admin.config())) (main_button(visit, endpoint)) };
    Page::new(layout::ENDPOINTS, short_url(&endpoint.url), content).with_actions(actions)
}

pub(in crate::console) async fn overview(visit: &Visit<'_>, id: &str) -> Result<Page, Error> {
    let (tenant, endpoint) = find(visit, id).await?;
    let filter = Filter { endpoint: Some(endpoint.id.clone()), ..Filter::default() };
    let latest = visit.admin.event_page(&filter, &Paging::first(LATEST_EVENTS)).await?;
    let end_at = Some(addresses::endpoint(&endpoint.id, "/end-grace"))
        .filter(|path| visit.session.may("GET", path));
    let content = html! {
        (grace::notice(&tenant, &endpoint.id, end_at).await?)
        @if has_pending(&latest.items) { (unfetched(&endpoint)) }
        (health(&tenant.endpoint_health(&endpoint.id).await?))
        div.heading {
            h2 { "Latest events" }
            div.actions {
                @if endpoint.enabled { (visit.asking("/console/replay", "Retry all that wait", &[("endpoint", id), ("status", "pending")])) }
                a.button href=(link(addresses::EVENTS, &[("endpoint", id)])) { "All its events" }
            }
        }
        (event_table(visit, &latest.items, "It has no recent events.").await?)
        h2 { "Settings" }
        (settings(&endpoint, &tenant.header_names(&endpoint.id).await?, None))
    };
    Ok(tab(visit, &endpoint, "Overview", live(has_pending(&latest.items), content)))
}

pub(in crate::console) async fn edit_form(
    visit: &Visit<'_>,
    id: &str,
    draft: Draft<'_>,
) -> Result<Page, Error> {
    let (tenant, endpoint) = find(visit, id).await?;
    let (inputs, has_mistake) =
        endpoint_inputs(&tenant.on_its_behalf(), Some(&endpoint), draft).await?;
    let content = html! {
        (visit.forms.post(html! { (inputs) (submit("Save", false, &addresses::endpoint(&endpoint.id, ""))) }))
        @if endpoint.enabled { div.actions { a.button href=(addresses::endpoint(&endpoint.id, "/disable")) { "Disable" } } }
    };
    Ok(tab(visit, &endpoint, "Settings", content).refusing(has_mistake))
}

pub(in crate::console) async fn save(visit: &Visit<'_>, id: &str) -> Result<Outcome, Error> {
    if visit.fields.has(TRY) {
        return Ok(edit_form(visit, id, Draft::Tried(&visit.fields)).await?.into());
    }
    let (tenant, endpoint) = find(visit, id).await?;
    match endpoint_edit::update(&tenant, &endpoint, &visit.fields).await {
        Ok(()) => Ok(Outcome::Done {
            go_to: addresses::endpoint(&endpoint.id, ""),
            receipt: "The settings are saved.".into(),
        }),
        Err(error) => {
            let draft = Draft::Refused(&visit.fields, error.into_mistake()?);
            Ok(edit_form(visit, id, draft).await?.into())
        }
    }
}

pub(in crate::console) async fn confirm_disabling(
    visit: &Visit<'_>,
    id: &str,
) -> Result<Page, Error> {
    let (_, endpoint) = find(visit, id).await?;
    let form = visit.forms.post(html! {
        h2 { "Disable this endpoint?" }
        p { "Its waiting events become dead, and it gets no new ones. To hold them instead, pause it." }
        (submit("Disable endpoint", true, &addresses::endpoint(&endpoint.id, "/settings")))
    });
    Ok(tab(visit, &endpoint, "Settings", form))
}

pub(in crate::console) async fn disable(visit: &Visit<'_>, id: &str) -> Result<Outcome, Error> {
    let (tenant, endpoint) = find(visit, id).await?;
    let patch = EndpointPatch::default().enabled(false);
    tenant
        .in_transaction(async |tenant| tenant.update_endpoint(&endpoint.id, &patch).await)
        .await?;
    Ok(Outcome::Done {
        go_to: addresses::endpoint(&endpoint.id, ""),
        receipt: format!("Disabled {}.", short_url(&endpoint.url)),
    })
}

pub(in crate::console) async fn enable(visit: &Visit<'_>, id: &str) -> Result<Outcome, Error> {
    let (tenant, endpoint) = find(visit, id).await?;
    tenant.enable_endpoint(&endpoint.id).await?;
    Ok(Outcome::Done {
        go_to: addresses::endpoint(&endpoint.id, "/recover"),
        receipt: format!("Enabled {}.", short_url(&endpoint.url)),
    })
}

pub(in crate::console) async fn confirm_ending_grace(
    visit: &Visit<'_>,
    id: &str,
) -> Result<Page, Error> {
    let (_, endpoint) = find(visit, id).await?;
    Ok(tab(
        visit,
        &endpoint,
        "Overview",
        grace::question(visit.forms, &addresses::endpoint(&endpoint.id, "")),
    ))
}

pub(in crate::console) async fn end_grace(visit: &Visit<'_>, id: &str) -> Result<Outcome, Error> {
    let (tenant, endpoint) = find(visit, id).await?;
    Ok(grace::end(&tenant, &endpoint.id, addresses::endpoint(&endpoint.id, "")).await?)
}

pub(in crate::console) async fn recovery_form(visit: &Visit<'_>, id: &str) -> Result<Page, Error> {
    let (tenant, endpoint) = find(visit, id).await?;
    if !endpoint.enabled {
        return Ok(tab(
            visit,
            &endpoint,
            "Recover",
            html! { p { "Enable it first. You can then recover what it has missed." } },
        ));
    }
    let cancel = addresses::endpoint(&endpoint.id, "");
    let (form, has_mistake) =
        recovery::form(&tenant, &endpoint.id, visit.forms, &visit.fields, None, &cancel).await?;
    Ok(tab(visit, &endpoint, "Recover", form).refusing(has_mistake))
}

pub(in crate::console) async fn recover(visit: &Visit<'_>, id: &str) -> Result<Outcome, Error> {
    let Some(confirmed) = recovery::confirmed(&visit.fields) else {
        return Ok(recovery_form(visit, id).await?.into());
    };
    let (tenant, endpoint) = find(visit, id).await?;
    let done =
        tenant.in_transaction(async |tenant| tenant.recover(&endpoint.id, confirmed).await).await?;
    let mut receipt = recovery::receipt(&done, &visit.fields);
    if matches!(endpoint.state(), EndpointState::Paused { .. }) {
        receipt += " It is paused, so nothing is sent yet.";
    }
    Ok(Outcome::Done { go_to: addresses::endpoint(&endpoint.id, ""), receipt })
}
