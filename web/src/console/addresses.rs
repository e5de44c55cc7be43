//! These are the addresses of the console's pages, and the links that lead to them.

use graphpg_events_admin::text::shortened;
use graphpg_events_admin::{FactValue, Id, trimmed};
use graphpg_events_outbox::{EndpointId, TenantId};
use maud::{Markup, html};

use crate::fields::link;
use crate::parts::endpoint::short_url;

pub(super) const OVERVIEW: &str = "/console";
pub(super) const EVENTS: &str = "/console/events";
pub(super) const MESSAGES: &str = "/console/messages";
pub(super) const ENDPOINTS: &str = "/console/endpoints";
pub(super) const TENANTS: &str = "/console/tenants";
pub(super) const AUDIT: &str = "/console/audit";

pub(super) fn destination(name: &str) -> String {
    link("/console/destination", &[("name", name)])
}

pub(super) fn endpoint(id: &EndpointId, rest: &str) -> String {
    format!("{ENDPOINTS}/{id}{rest}")
}

/// A tenant's id can be any text, even `..`, so it is never part of a path.
pub(super) fn tenant(id: &TenantId) -> String {
    link("/console/tenant", &[("tenant", id.as_str())])
}

/// The page of an event or a message.
pub(super) fn detail(id: &Id) -> String {
    format!("{EVENTS}/{id}")
}

pub(super) fn id_link(id: &Id) -> Markup {
    html! { a.id href=(detail(id)) { (id) } }
}

/// Quotes show a space at either end of an id, which a page would hide.
pub(super) fn tenant_name(id: &TenantId) -> String {
    let id = id.as_str();
    if id == trimmed(id) { id.into() } else { format!("{id:?}") }
}

pub(super) fn tenant_link(id: &TenantId) -> Markup {
    html! { a href=(tenant(id)) { (shortened(&tenant_name(id), 60)) } }
}

/// A deleted endpoint has no URL, and no page but the list of its events.
pub(super) fn endpoint_link(id: &EndpointId, url: Option<&str>) -> Markup {
    html! {
        @if let Some(url) = url {
            a href=(endpoint(id, "")) { (short_url(url)) }
        } @else {
            a href=(link(EVENTS, &[("endpoint", id.as_str())])) { (id) " (deleted)" }
        }
    }
}

/// The link for a fact that has a page.
pub(super) fn fact_link(value: &FactValue) -> Option<Markup> {
    match value {
        FactValue::Id(id) => Some(id_link(id)),
        FactValue::Destination(name) => Some(html! { a href=(destination(name)) { (name) } }),
        FactValue::Endpoint { id, url } => Some(endpoint_link(id, url.as_deref())),
        FactValue::Tenant(id) => Some(tenant_link(id)),
        _ => None,
    }
}
