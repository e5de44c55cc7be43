//! This page shows one event, or one message with all its events.

use graphpg_events_admin::{EventDetail, FactValue, NO_DELIVERIES, Subject};
use graphpg_events_outbox::Status;
use maud::{Markup, html};

use crate::console::addresses::{self, endpoint_link, fact_link};
use crate::console::error::Error;
use crate::console::layout;
use crate::console::visit::Visit;
use crate::parts::badge::{self, Tone, badge};
use crate::parts::event::{attempts, bodies, facts, one_body};
use crate::parts::frame::{Page, live};
use crate::parts::message::state;

pub(in crate::console) async fn show(visit: &Visit<'_>, id: &str) -> Result<Page, Error> {
    let detail = visit.admin.detail(&id.parse()?).await?;
    let is_pending = |detail: &EventDetail| detail.event.status == Status::Pending;
    match &detail.subject {
        Subject::Event(event) => {
            let body =
                one_body(&detail.body, event.event.endpoint_url.as_deref().as_slice(), false);
            let content = html! { (live(is_pending(event), event_section(visit, event))) (body) };
            let about = event.event.about();
            Ok(Page::new(
                layout::EVENTS,
                if about.is_empty() { event.event.trigger_name.clone() } else { about },
                content,
            ))
        }
        Subject::Message { message, events, recipients } => {
            let deliveries = html! {
                @if recipients.is_empty() && !message.options.is_cancelled { p.card.empty { (NO_DELIVERIES) } }
                @for recipient in recipients {
                    h2 { "To " (endpoint_link(&recipient.id, recipient.url.as_deref())) }
                    @if let Some(event) = events.iter().find(|detail| detail.event.endpoint_id.as_ref() == Some(&recipient.id)) {
                        (event_section(visit, event))
                    } @else {
                        p.card { (badge(Tone::Warning, "missed")) " " (recipient.why_missed()) }
                    }
                }
            };
            let content = html! {
                (facts(&message.facts(), fact_link))
                (live(events.iter().any(is_pending), deliveries))
                (bodies(&detail.body, recipients))
            };
            let delivered = events.iter().filter(|detail| detail.event.status == Status::Delivered);
            let can_cancel = !message.options.is_cancelled && delivered.count() < recipients.len();
            let actions = html! {
                (state(&message.options))
                @if can_cancel { (visit.link_button(&format!("{}/{}/cancel", addresses::MESSAGES, message.id), "Cancel message", &[])) }
            };
            Ok(Page::new(layout::MESSAGES, &message.event_type, content).with_actions(actions))
        }
    }
}

fn event_section(visit: &Visit<'_>, detail: &EventDetail) -> Markup {
    let (event, id) = (&detail.event, detail.event.id.to_string());
    let is_future =
        event.attempts == 0 && event.deliver_at.is_some_and(|due| due > chrono::Utc::now());
    // With the status, a button does nothing to an event that has gone on since the page was made.
    let shown = [("id", id.as_str()), ("status", event.status.as_str())];
    // The event's own page is gone once it is discarded.
    let discard = [shown[0], shown[1], ("back", addresses::EVENTS)];
    let own_markup = |value: &FactValue| match value {
        FactValue::Status(_) => event.skip_reason.map(badge::skipped),
        other => fact_link(other),
    };
    html! {
        (facts(&detail.facts(), own_markup))
        div.actions {
            @if !is_future { (visit.button("/console/replay", "Replay", &shown)) }
            (visit.link_button("/console/discard", if is_future { "Withdraw" } else { "Discard" }, &discard))
        }
        @if !detail.history.is_empty() { section.card.stack { h2 { "Attempts" } (attempts(&detail.history)) } }
    }
}
