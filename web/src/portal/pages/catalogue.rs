//! This page lists the event types, with their schemas and examples.

use graphpg_events_admin::text::count;
use graphpg_events_admin::{CatalogueSearch, EventType};
use maud::{Markup, html};

use crate::parts::badge::{Tone, badge};
use crate::parts::frame::Page;
use crate::parts::table::Pager;
use crate::parts::text::json;
use crate::portal::layout::CATALOGUE;
use crate::portal::visit::Visit;
use crate::public::Error;

pub(in crate::portal) async fn list(visit: &Visit<'_>) -> Result<Page, Error> {
    let mut page =
        visit.admin.event_types(CatalogueSearch::default(), &visit.fields.paging()).await?;
    visit.admin.add_schemas_of_triggers(&mut page.items).await?;
    let total = count(visit.admin.count_event_types().await?, "event type");
    let pager = Pager { fields: &visit.fields, total, next: page.next.as_deref(), is_short: false };
    let content = html! {
        @if page.items.is_empty() { p.card.empty { "No event types have been described yet." } }
        @for event_type in &page.items { (entry(event_type)) }
        (pager.at(&visit.path("/event-types")))
    };
    Ok(Page::new(CATALOGUE, CATALOGUE, content))
}

fn entry(event_type: &EventType) -> Markup {
    html! {
        section.card {
            div.line {
                h2 { (event_type.name) }
                @if let Some(group) = &event_type.group_name { span.tag { (group) } }
                @if event_type.deprecated { (badge(Tone::Warning, "deprecated")) }
            }
            p.muted { (event_type.description) }
            @for (title, value) in [("Example", &event_type.example), ("Schema", &event_type.schema)] {
                @if let Some(value) = value { details { summary { (title) } (json(&value.to_string())) } }
            }
        }
    }
}
