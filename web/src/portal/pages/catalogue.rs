//! This page lists the event types, with their schemas and examples, in one payload version.

use graphpg_events_admin::text::count;
use graphpg_events_admin::{CatalogueSearch, EventType};
use maud::{Markup, html};

use crate::endpoint_edit::default_version;
use crate::fields::link;
use crate::parts::badge::{Tone, badge};
use crate::parts::event_types::SHORT_LIST;
use crate::parts::form::{hidden, search};
use crate::parts::frame::{Page, links};
use crate::parts::json::json;
use crate::parts::table::Pager;
use crate::portal::layout::CATALOGUE;
use crate::portal::visit::Visit;
use crate::public::Error;

pub(in crate::portal) async fn list(visit: &Visit<'_>) -> Result<Page, Error> {
    let (text, paging) = (visit.fields.get("search"), visit.fields.paging());
    let mut page = visit
        .admin
        .event_types(CatalogueSearch { text, ..CatalogueSearch::default() }, &paging)
        .await?;
    visit.admin.add_schemas_of_triggers(&mut page.items).await?;
    let all = visit.admin.count_event_types().await?;
    let total = if text.is_some() {
        page.total(&paging, None, "event type")
    } else {
        count(all, "event type")
    };
    let pager = Pager { fields: &visit.fields, total, next: page.next.as_deref(), is_short: false };
    let config = visit.admin.config();
    let version = match visit.fields.exact("version") {
        Some(asked) if !config.claimer.versions.iter().any(|known| known == asked) => {
            return Err(Error::NotFound);
        }
        asked => asked.or(default_version(config)),
    };
    let bodies = match version {
        Some(version) => visit.admin.example_bodies(&page.items, version).await?,
        None => Vec::new(),
    };
    let path = visit.path("/event-types");
    let versions = Vec::from_iter(
        config.claimer.versions.iter().map(|one| (one.as_str(), link(&path, &[("version", one)]))),
    );
    let content = html! {
        @if all > SHORT_LIST as u64 {
            (search(html! {
                @if let Some(version) = visit.fields.exact("version") { (hidden(&[("version", version)])) }
                div.wide { (visit.inputs(None).text("Name, group or description", "search", "", "")) }
            }, "Search"))
        }
        @if page.items.is_empty() {
            p.card.empty { @if all == 0 { "No event types have been described yet." } @else { "No event types match." } }
        } @else if !versions.is_empty() {
            div.line { strong { "Payload version:" } (links("Payload versions", &versions, version.unwrap_or_default())) }
        }
        @for (index, event_type) in page.items.iter().enumerate() {
            (entry(event_type, version, bodies.get(index).and_then(Option::as_deref)))
        }
        (pager.at(&path))
    };
    Ok(Page::new(CATALOGUE, CATALOGUE, content))
}

/// A version may lay a body out in any way. A type's own example and schema are those of the data that it starts from.
fn entry(event_type: &EventType, version: Option<&str>, body: Option<&str>) -> Markup {
    let of_what = if version.is_some() { " of its data, as a filter sees it" } else { "" };
    html! {
        section.card {
            div.line {
                h2 { (event_type.name) }
                @if let Some(group) = &event_type.group_name { span.tag { (group) } }
                @if event_type.deprecated { (badge(Tone::Warning, "deprecated")) }
            }
            p.muted { (event_type.description) }
            @if let (Some(version), Some(body)) = (version, body) {
                details { summary { "Example body in version " (version) } (json(body)) }
            }
            @for (title, value) in [("Example", &event_type.example), ("Schema", &event_type.schema)] {
                @if let Some(value) = value { details { summary { (title) (of_what) } (json(&value.to_string())) } }
            }
        }
    }
}
