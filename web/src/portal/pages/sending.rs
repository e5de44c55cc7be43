//! These pages send on request: a test, one message again, or all that an endpoint has missed.

use graphpg_events_admin::{EndpointState, EndpointSummary, EventType};
use maud::html;

use super::endpoint::{tab, trouble};
use crate::fields::{Mistake, link};
use crate::parts::endpoint::short_url;
use crate::parts::form::submit;
use crate::parts::frame::{Outcome, Page};
use crate::parts::{event_types, recovery};
use crate::portal::visit::Visit;
use crate::public::Error;

/// The type of a test while the catalogue is empty.
const PLAIN_TEST: &str = "test";

pub(in crate::portal) async fn test_form(
    visit: &Visit<'_>,
    endpoint: &EndpointSummary,
    mistake: Option<Mistake>,
) -> Result<Page, Error> {
    let forms = visit.forms()?;
    if !endpoint.enabled {
        return Ok(tab(visit, endpoint, "Test", trouble(visit, endpoint, None))
            .refusing(mistake.is_some()));
    }
    let mut catalogue = visit.admin.catalogue().await?;
    if catalogue.is_empty() {
        catalogue.push(EventType { name: PLAIN_TEST.into(), ..EventType::default() });
    }
    let subscribed = visit.admin.subscribed_types(endpoint).await?;
    let inputs = visit.inputs(mistake.as_ref());
    let form = forms.post(html! {
        p { "Send a signed message with an example of the type to this endpoint alone, and watch its answer arrive." }
        @if let Some(version) = endpoint.version.as_ref().filter(|own| visit.admin.config().claimer.versions.contains(own)) {
            p {
                "Its body is in this endpoint’s payload version, as in "
                a href=(link(&visit.path("/event-types"), &[("version", version)])) { "the examples of " (version) } "."
            }
        }
        @if endpoint.filter.is_some() { p { "A test is sent whether or not it matches the filter." } }
        (inputs.other_mistake(&["eventType"]))
        (event_types::select(&inputs, &catalogue, &subscribed))
        (submit("Send test", false, &visit.endpoint_path(&endpoint.id, "")))
    });
    Ok(tab(visit, endpoint, "Test", form).refusing(mistake.is_some()))
}

pub(in crate::portal) async fn send_test(
    visit: &Visit<'_>,
    endpoint: &EndpointSummary,
) -> Result<Outcome, Error> {
    let Some(event_type) = visit.fields.exact("eventType") else {
        let mistake =
            Mistake::new("eventType", "no type matched the search: choose one from the list");
        return Ok(test_form(visit, endpoint, Some(mistake)).await?.into());
    };
    match visit.admin.send_test(&endpoint.id, event_type, None).await {
        Ok(id) => Ok(Outcome::Done {
            go_to: visit.message_path(&id),
            receipt: "The test is queued.".into(),
        }),
        Err(error) => {
            Ok(test_form(visit, endpoint, Some(Error::from(error).into_mistake()?)).await?.into())
        }
    }
}

pub(in crate::portal) async fn resend(
    visit: &Visit<'_>,
    endpoint: &EndpointSummary,
) -> Result<Outcome, Error> {
    let message = visit.admin.message(visit.fields.get("message").unwrap_or_default()).await?;
    let url = short_url(&endpoint.url);
    let receipt = if !visit.admin.resend(&endpoint.id, &message.id).await? {
        format!("It is on its way to {url} already.")
    } else {
        format!("Queued for {url}.{}", while_paused(endpoint))
    };
    Ok(Outcome::Done { go_to: visit.message_path(&message.id), receipt })
}

pub(in crate::portal) async fn recovery_form(
    visit: &Visit<'_>,
    endpoint: &EndpointSummary,
    refusal: Option<Mistake>,
) -> Result<Page, Error> {
    let forms = visit.forms()?;
    if !endpoint.enabled {
        return Ok(tab(visit, endpoint, "Recover", trouble(visit, endpoint, None))
            .refusing(refusal.is_some()));
    }
    let cancel = visit.endpoint_path(&endpoint.id, "");
    let (form, has_mistake) =
        recovery::form(visit.admin, &endpoint.id, forms, &visit.fields, refusal, &cancel).await?;
    Ok(tab(visit, endpoint, "Recover", form).refusing(has_mistake))
}

pub(in crate::portal) async fn recover(
    visit: &Visit<'_>,
    endpoint: &EndpointSummary,
) -> Result<Outcome, Error> {
    let Some(confirmed) = recovery::confirmed(&visit.fields) else {
        return Ok(recovery_form(visit, endpoint, None).await?.into());
    };
    match visit.admin.recover(&endpoint.id, confirmed).await {
        Ok(done) => Ok(Outcome::Done {
            go_to: visit.endpoint_path(&endpoint.id, ""),
            receipt: recovery::receipt(&done, &visit.fields) + while_paused(endpoint),
        }),
        Err(error) => Ok(recovery_form(visit, endpoint, Some(Error::from(error).into_mistake()?))
            .await?
            .into()),
    }
}

fn while_paused(endpoint: &EndpointSummary) -> &'static str {
    if matches!(endpoint.state(), EndpointState::Paused { .. }) {
        " The endpoint is paused, so nothing is sent yet."
    } else {
        ""
    }
}
