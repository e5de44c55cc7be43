//! This page shows one message: what became of it at each endpoint, and its body.

use graphpg_events_admin::{EventDetail, NO_DELIVERIES, Recipient, Subject, TenantMessage, Wait};
use graphpg_events_outbox::Status;
use maud::{Markup, html};

use super::messages::outcome;
use crate::parts::badge::{self, Tone, badge};
use crate::parts::endpoint::short_url;
use crate::parts::event::{attempts, body};
use crate::parts::frame::{Page, live};
use crate::parts::text::{sentence, time};
use crate::portal::layout::MESSAGES;
use crate::portal::visit::Visit;
use crate::public::Error;

pub(in crate::portal) async fn show(visit: &Visit<'_>, id: &str) -> Result<Page, Error> {
    let message = visit.admin.message(id).await?;
    let detail = visit.admin.message_detail(&message).await?;
    let Subject::Message { events, recipients, message: summary } = &detail.subject else {
        return Err(Error::NotFound);
    };
    let is_changing = events.iter().any(|detail| detail.event.status == Status::Pending);
    let content = html! {
        dl.card {
            dt { "Id" } dd { code { (message.id) } }
            @if let Some(key) = &message.idempotency_key { dt { "Idempotency key" } dd { code { (key) } } }
            @if let Some(channels) = &message.channels { dt { "Channels" } dd { (channels.join(", ")) } }
            dt { "Created" } dd { (time(message.created_at)) }
        }
        (live(is_changing, html! {
            @if recipients.is_empty() { p.card.empty { (NO_DELIVERIES) } }
            @for recipient in recipients {
                @let event = events.iter().find(|detail| detail.event.endpoint_id.as_ref() == Some(&recipient.id));
                (delivery(visit, &message, recipient, event))
            }
        }))
        (body(&detail.body))
    };
    Ok(Page::new(MESSAGES, &message.event_type, content).with_actions(badge::test(summary.is_test)))
}

/// There is no event for an endpoint that missed the message.
fn delivery(
    visit: &Visit<'_>,
    message: &TenantMessage,
    recipient: &Recipient,
    event: Option<&EventDetail>,
) -> Markup {
    html! {
        section.card.stack {
            div.heading {
                div.line {
                    @if let Some(EventDetail { event, .. }) = event { (outcome(event.status)) } @else { (badge(Tone::Warning, "missed")) }
                    h2 {
                        @if let Some(url) = &recipient.url {
                            a href=(visit.endpoint_path(&recipient.id, "")) { (short_url(url)) }
                        } @else { "A deleted endpoint" }
                    }
                }
                @if let Some(forms) = visit.forms.as_ref().filter(|_| recipient.is_enabled) {
                    (forms.button(&visit.endpoint_path(&recipient.id, "/resend"), "Resend", &[("message", message.id.as_str())]))
                }
            }
            @if let Some(reason) = explanation(recipient, event) { p.muted { (reason) } }
            @if let Some(detail) = event { (attempts(&detail.history)) }
        }
    }
}

/// What the attempts do not say.
fn explanation(recipient: &Recipient, detail: Option<&EventDetail>) -> Option<Markup> {
    let Some(EventDetail { event, waits, history }) = detail else {
        return Some(html! { (recipient.why_missed()) });
    };
    let Some(wait) = waits else {
        let last_attempt_error = history.last().and_then(|attempt| attempt.error.as_ref());
        let error = event.last_error.as_ref().filter(|error| Some(*error) != last_attempt_error)?;
        return Some(html! { (sentence(error)) });
    };
    Some(html! {
        @match wait {
            Wait::InFlight => "It is being sent.",
            Wait::Paused { .. } | Wait::EndpointCopied | Wait::MissingSetting(_) => "We have paused sending. It goes out when we resume.",
            Wait::BehindItsKey { .. } => "It waits for an earlier message, so that the two arrive in order.",
            Wait::DueLater { until } | Wait::BackingOff { until } => { "The next attempt is due at " (time(*until)) "." },
            Wait::RateLimited { .. } => "It waits for its turn under the endpoint’s rate limit.",
            Wait::KnownToNoInstance | Wait::Queued => "It waits for its turn.",
        }
    })
}
