//! This is the page of a trigger or a schedule, or of all endpoints together.

use graphpg_events_admin::{self as admin, DestinationStatus, Filter, Paging};
use maud::{Markup, html};

use super::events::{event_table, has_pending};
use crate::console::error::Error;
use crate::console::visit::Visit;
use crate::console::{addresses, layout};
use crate::fields::link;
use crate::parts::badge::{Tone, badge};
use crate::parts::chart::{LAST_HOUR, chart};
use crate::parts::frame::{Page, live};
use crate::parts::text::{sentence, time};

const LATEST_EVENTS: u32 = 10;

pub(in crate::console) async fn show(visit: &Visit<'_>) -> Result<Page, Error> {
    let name = visit.required("name")?;
    let all = visit.admin.destinations().await?;
    let Some(status) = all.iter().find(|status| status.name == name) else {
        let known = all.iter().map(|status| status.name.clone()).collect();
        return Err(admin::Error::UnknownName { name: name.into(), known }.into());
    };
    let filter = Filter { trigger: Some(name.into()), ..Filter::default() };
    let latest = visit.admin.event_page(&filter, &Paging::first(LATEST_EVENTS)).await?;
    let events = |status| [("trigger", name), ("status", status)];

    let wider_pause = visit.admin.wider_pause(!status.has_own_attempts).await?;

    let content = html! {
        @if let Some(name) = &wider_pause { (visit.wider_pause(name)) }
        @if let Some(problem) = &status.broken { p.notice.bad { (sentence(problem)) } }
        @for held in &status.held_endpoints { p.notice.warning { (sentence(&held.to_string())) } }
        dl.figures {
            div.card { dt { "Pending" } dd { a href=(link(addresses::EVENTS, &events("pending"))) { (status.pending) } } }
            div.card { dt { "Retrying" } dd { (status.retrying) } }
            div.card { dt { "Dead" } dd { a href=(link(addresses::EVENTS, &events("dead"))) { (status.dead) } } }
        }
        @if status.has_own_attempts { (chart(&LAST_HOUR, &visit.admin.activity(Some(name)).await?)) }
        (settings(visit, status).await?)
        div.heading { h2 { "Latest events" } a href=(link(addresses::EVENTS, &[("trigger", name)])) { "All its events" } }
        (event_table(visit, &latest.items, if latest.next.is_some() { "It has no recent events." } else { "It has no events." }).await?)
    };
    let actions = html! {
        @for note in status.notes() { (badge(Tone::Warning, note)) }
        @if status.retrying.count > 0 { (visit.asking("/console/replay", "Retry all that wait", &events("pending"))) }
        @if status.dead.count > 0 { (visit.asking("/console/replay", "Replay dead", &events("dead"))) }
        (visit.pause_button(name, status.paused))
    };
    let content = live(status.pending.count > 0 || has_pending(&latest.items), content);
    Ok(Page::new(layout::OVERVIEW, name, content).with_actions(actions))
}

/// What this instance's file says of it. Its URL can hold a secret, and so is left out.
async fn settings(visit: &Visit<'_>, status: &DestinationStatus) -> Result<Markup, Error> {
    let config = visit.admin.config();
    let schedule = config.scheduler.schedules.iter().find(|schedule| schedule.name == status.name);
    let facts = html! {
        @if let Some(trigger) = config.trigger(&status.name) {
            dt { "Table" } dd { code { (trigger.table) } }
            dt { "Operations" } dd { @for operation in trigger.operations.keys() { code.tag { (operation.as_str()) } " " } }
            @if !trigger.ordered_by.is_empty() { dt { "Ordered by" } dd { code { (trigger.ordered_by.join(", ")) } } }
            @if let Some(wait) = trigger.debounce { dt { "Debounce" } dd { (wait.as_secs_f64()) " s" } }
            @if let Some(send) = &trigger.send { dt { "Sends tenants" } dd { code { (send.event_type) } } }
        }
        @if let Some(destination) = config.dispatcher.destinations.get(&status.name) {
            @if let Some(queue) = &destination.queue { dt { "Goes to" } dd { (queue.kind()) } }
            @else if destination.route.method != "POST" { dt { "Method" } dd { code { (destination.route.method) } } }
        }
        @if let Some(schedule) = schedule {
            dt { "Cron" } dd { code { (schedule.cron.text) } " in " (schedule.cron.zone().name()) }
            dt { "Fires next" } dd { @for at in visit.admin.next_occurrences(&schedule.cron).await? { div { (time(at)) } } }
        }
        @if let Some(destination) = config.dispatcher.destinations.get(&status.name) {
            dt { "Timeout" } dd { (destination.policy.timeout.as_secs_f64()) " s" }
            dt { "Max attempts" } dd { (destination.policy.retry.max_attempts) }
        }
        @if let Some(error) = &status.last_error { dt { "Last error" } dd { (error) } }
    };
    Ok(html! { @if !facts.0.is_empty() { dl.card { (facts) } } })
}
