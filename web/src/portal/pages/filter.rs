//! This page tries a filter on the messages that an endpoint subscribes to. It stores nothing, so a read-only
//! session has it too.

use graphpg_events_admin::EndpointSummary;
use maud::html;

use super::endpoint::tab;
use crate::endpoint_edit;
use crate::parts::filter;
use crate::parts::form::Inputs;
use crate::parts::frame::Page;
use crate::portal::visit::Visit;
use crate::public::Error;

pub(in crate::portal) async fn trial(
    visit: &Visit<'_>,
    endpoint: &EndpointSummary,
) -> Result<Page, Error> {
    let stored = endpoint_edit::fields_of(endpoint);
    let typed = if visit.fields.has("filter") { &visit.fields } else { &stored };
    let (trial, mistake) =
        filter::trial(visit.admin, typed, &endpoint_edit::subscription(&stored)).await?;
    let inputs = Inputs { typed, mistake: mistake.as_ref() };
    let form = html! {
        form.card.stack {
            (inputs.other_mistake(&["filter"]))
            (filter::input(&inputs))
            div.actions { button.primary { "Try it on recent messages" } }
            (trial)
        }
    };
    Ok(tab(visit, endpoint, "Overview", form).refusing(mistake.is_some()))
}
