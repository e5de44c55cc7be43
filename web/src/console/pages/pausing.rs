//! These actions pause and resume. Each receipt names what it was about.

use graphpg_events_admin::EndpointSearch;
use graphpg_events_outbox::EVERYTHING;

use crate::console::error::Error;
use crate::console::visit::Visit;
use crate::parts::endpoint::short_url;
use crate::parts::frame::Outcome;

pub(in crate::console) async fn pause(visit: &Visit<'_>) -> Result<Outcome, Error> {
    let name = visit.required("name")?;
    visit.admin.pause(name).await?;
    Ok(visit.done(format!("Paused {}.", in_words(visit, name).await?)))
}

pub(in crate::console) async fn resume(visit: &Visit<'_>) -> Result<Outcome, Error> {
    let name = visit.required("name")?;
    visit.admin.resume(name).await?;
    let config = visit.admin.config();
    let is_for_tenants = name.starts_with("ep_")
        || config.trigger(name).is_some_and(|trigger| trigger.send.is_some());
    let note = match visit.admin.wider_pause(is_for_tenants).await?.as_deref() {
        Some(EVERYTHING) => " Everything is still paused.",
        Some(_) => " All endpoints are still paused.",
        None => "",
    };
    Ok(visit.done(format!("Resumed {}.{note}", in_words(visit, name).await?)))
}

async fn in_words(visit: &Visit<'_>, name: &str) -> Result<String, Error> {
    let search = EndpointSearch { id: Some(name.into()), ..EndpointSearch::default() };
    Ok(match visit.admin.endpoints(&search).await?.pop() {
        Some(endpoint) => short_url(&endpoint.url),
        None if name == EVERYTHING => "everything".into(),
        None => name.into(),
    })
}
