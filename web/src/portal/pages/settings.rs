//! These pages add, change, disable and delete an endpoint.

use graphpg_events_admin::EndpointSummary;
use graphpg_events_client::EndpointPatch;
use maud::html;

use super::endpoint::tab;
use crate::endpoint_edit::{self, FETCH, TRY};
use crate::parts::endpoint::short_url;
use crate::parts::endpoint_form::{Draft, endpoint_inputs};
use crate::parts::form::submit;
use crate::parts::frame::{Outcome, Page};
use crate::portal::layout::ENDPOINTS;
use crate::portal::visit::Visit;
use crate::public::Error;

pub(in crate::portal) async fn new_form(
    visit: &Visit<'_>,
    draft: Draft<'_>,
) -> Result<Page, Error> {
    let forms = visit.forms()?;
    let (inputs, has_mistake) = endpoint_inputs(visit.admin, None, draft).await?;
    let form = forms.post(html! { (inputs) (submit("Add endpoint", false, visit.root)) });
    Ok(Page::new(ENDPOINTS, "New endpoint", form).refusing(has_mistake))
}

pub(in crate::portal) async fn create(visit: &Visit<'_>) -> Result<Outcome, Error> {
    if visit.fields.has(TRY) {
        return Ok(new_form(visit, Draft::Tried(&visit.fields)).await?.into());
    }
    match endpoint_edit::create(visit.admin, &visit.fields).await {
        Ok(id) if visit.fields.get("delivery") == Some(FETCH) => Ok(Outcome::Done {
            go_to: visit.endpoint_path(&id, "/fetching"),
            receipt: "The endpoint is added. Its messages wait until your program fetches them."
                .into(),
        }),
        Ok(id) => Ok(Outcome::Done {
            go_to: visit.endpoint_path(&id, "/secret"),
            receipt: "The endpoint is added. Give its secret to your server, and then send a test."
                .into(),
        }),
        Err(error) => {
            let draft = Draft::Refused(&visit.fields, error.into_mistake()?);
            Ok(new_form(visit, draft).await?.into())
        }
    }
}

pub(in crate::portal) async fn edit_form(
    visit: &Visit<'_>,
    endpoint: &EndpointSummary,
    draft: Draft<'_>,
) -> Result<Page, Error> {
    let forms = visit.forms()?;
    let (inputs, has_mistake) = endpoint_inputs(visit.admin, Some(endpoint), draft).await?;
    let path = |rest| visit.endpoint_path(&endpoint.id, rest);
    let content = html! {
        (forms.post(html! { (inputs) (submit("Save", false, &path(""))) }))
        div.card.narrow.heading {
            h2 { "Stop sending" }
            div.actions {
                @if endpoint.enabled { a.button href=(path("/disable")) { "Disable" } }
                a.button href=(path("/delete")) { "Delete" }
            }
        }
    };
    Ok(tab(visit, endpoint, "Settings", content).refusing(has_mistake))
}

pub(in crate::portal) async fn save(
    visit: &Visit<'_>,
    endpoint: &EndpointSummary,
) -> Result<Outcome, Error> {
    if visit.fields.has(TRY) {
        return Ok(edit_form(visit, endpoint, Draft::Tried(&visit.fields)).await?.into());
    }
    match endpoint_edit::update(visit.admin, endpoint, &visit.fields).await {
        Ok(()) => Ok(Outcome::Done {
            go_to: visit.endpoint_path(&endpoint.id, ""),
            receipt: "The settings are saved.".into(),
        }),
        Err(error) => {
            let draft = Draft::Refused(&visit.fields, error.into_mistake()?);
            Ok(edit_form(visit, endpoint, draft).await?.into())
        }
    }
}

pub(in crate::portal) fn confirm_disabling(
    visit: &Visit<'_>,
    endpoint: &EndpointSummary,
) -> Result<Page, Error> {
    let form = visit.forms()?.post(html! {
        h2 { "Disable this endpoint?" }
        p { "It gets nothing more, and its retries end. When you enable it again, you can recover what it has missed." }
        (submit("Disable endpoint", true, &visit.endpoint_path(&endpoint.id, "/settings")))
    });
    Ok(tab(visit, endpoint, "Settings", form))
}

pub(in crate::portal) async fn disable(
    visit: &Visit<'_>,
    endpoint: &EndpointSummary,
) -> Result<Outcome, Error> {
    let patch = EndpointPatch::default().enabled(false);
    visit
        .admin
        .in_transaction(async |admin| admin.update_endpoint(&endpoint.id, &patch).await)
        .await?;
    let receipt = format!("Disabled {}.", short_url(&endpoint.url));
    Ok(Outcome::Done { go_to: visit.endpoint_path(&endpoint.id, ""), receipt })
}

pub(in crate::portal) async fn enable(
    visit: &Visit<'_>,
    endpoint: &EndpointSummary,
) -> Result<Outcome, Error> {
    visit.admin.enable_endpoint(&endpoint.id).await?;
    let receipt = format!("Enabled {}.", short_url(&endpoint.url));
    Ok(Outcome::Done { go_to: visit.endpoint_path(&endpoint.id, "/recover"), receipt })
}

pub(in crate::portal) fn confirm_deleting(
    visit: &Visit<'_>,
    endpoint: &EndpointSummary,
) -> Result<Page, Error> {
    let form = visit.forms()?.post(html! {
        h2 { "Delete this endpoint?" }
        p { "Its secret and settings are gone for good, and the messages that wait for it are never sent." }
        (submit("Delete endpoint", true, &visit.endpoint_path(&endpoint.id, "/settings")))
    });
    Ok(tab(visit, endpoint, "Settings", form))
}

pub(in crate::portal) async fn delete(
    visit: &Visit<'_>,
    endpoint: &EndpointSummary,
) -> Result<Outcome, Error> {
    visit.admin.in_transaction(async |admin| admin.delete_endpoint(&endpoint.id).await).await?;
    Ok(Outcome::Done {
        go_to: visit.root.into(),
        receipt: format!("Deleted {}.", short_url(&endpoint.url)),
    })
}
