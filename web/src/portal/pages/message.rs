//! This page shows one message: what became of it at each endpoint, and its body.

use graphpg_events_admin::{
    EventDetail, MissingSetting, NO_DELIVERIES, Recipient, Subject, TenantMessage, Wait,
};
use graphpg_events_outbox::{MessageId, SkipReason, Status};
use maud::{Markup, html};

use super::messages::outcome;
use crate::parts::badge::{self, Tone, badge};
use crate::parts::endpoint::short_url;
use crate::parts::event::{attempts, bodies};
use crate::parts::frame::{Page, live};
use crate::parts::message::tags;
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
    let options = &message.options;
    let content = html! {
        @if options.is_cancelled {
            p.notice.warning {
                "This message was cancelled, and cannot be resent. The deliveries below could no longer be withdrawn."
            }
        }
        dl.card {
            dt { "Id" } dd { code { (message.id) } }
            @if let Some(key) = &message.idempotency_key { dt { "Idempotency key" } dd { code { (key) } } }
            @if let Some(channels) = &message.channels { dt { "Channels" } dd { (channels.join(", ")) } }
            @if !options.tags.is_empty() { dt { "Tags" } dd { (tags(options, &visit.path("/messages"))) } }
            @if let Some(key) = &options.ordering_key { dt { "Ordering key" } dd { code { (key) } } }
            dt { "Created" } dd { (time(message.created_at)) }
            @if let Some(at) = options.deliver_at { dt { "Scheduled for" } dd { (time(at)) } }
        }
        (live(is_changing, html! {
            @if recipients.is_empty() { p.card.empty { (NO_DELIVERIES) } }
            @for recipient in recipients {
                @let event = events.iter().find(|detail| detail.event.endpoint_id.as_ref() == Some(&recipient.id));
                (delivery(visit, &message, recipient, event))
            }
        }))
        (bodies(&detail.body, recipients))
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
    let can_resend = recipient.is_enabled && !message.options.is_cancelled;
    let skip_reason = event.and_then(|detail| detail.event.skip_reason);
    let resend = match skip_reason {
        Some(SkipReason::Filtered | SkipReason::Merged) => "Send anyway",
        _ => "Resend",
    };
    html! {
        section.card.stack {
            div.heading {
                div.line {
                    @if let Some(EventDetail { event, .. }) = event { (outcome(event.status, skip_reason)) } @else { (badge(Tone::Warning, "missed")) }
                    h2 {
                        @if let Some(url) = &recipient.url {
                            a href=(visit.endpoint_path(&recipient.id, "")) { (short_url(url)) }
                        } @else { "A deleted endpoint" }
                    }
                }
                @if let Some(forms) = visit.forms.as_ref().filter(|_| can_resend) {
                    (forms.button(&visit.endpoint_path(&recipient.id, "/resend"), resend, &[("message", message.id.as_str())]))
                }
            }
            @if let Some(reason) = explanation(visit, message, recipient, event) { p.muted { (reason) } }
            @if let Some(detail) = event { (attempts(&detail.history)) }
        }
    }
}

/// What the attempts do not say.
fn explanation(
    visit: &Visit<'_>,
    message: &TenantMessage,
    recipient: &Recipient,
    detail: Option<&EventDetail>,
) -> Option<Markup> {
    let Some(EventDetail { event, waits, history }) = detail else {
        return Some(html! { (recipient.why_missed()) });
    };
    if let Some(reason) = event.skip_reason {
        return Some(why_skipped(visit, reason, event.merged_into_message.as_ref()));
    }
    let Some(wait) = waits else {
        let last_attempt_error = history.last().and_then(|attempt| attempt.error.as_ref());
        let error = event.last_error.as_ref().filter(|error| Some(*error) != last_attempt_error)?;
        return Some(html! { (sentence(error)) });
    };
    Some(html! {
        @match wait {
            Wait::InFlight => "It is being sent.",
            Wait::Fetched => "It has been fetched, and its result has not been reported yet.",
            Wait::Unfetched => "It waits to be fetched.",
            Wait::Paused { .. } | Wait::EndpointCopied | Wait::MissingSetting(MissingSetting::Key(_)) => "We have paused sending. It goes out when we resume.",
            Wait::MissingSetting(_) => "It waits, because we no longer offer the endpoint’s payload version or signature scheme. Choose another in its settings.",
            Wait::DueLater { until } if history.is_empty() && message.options.debounce_seconds.is_some() => {
                "It waits until " (time(*until)) ", in case a later message takes its place."
            },
            Wait::BehindItsKey { .. } => "It waits for an earlier message, so that the two arrive in order.",
            Wait::DueLater { until } | Wait::BackingOff { until } => { "The next attempt is due at " (time(*until)) "." },
            Wait::RateLimited { .. } => "It waits for its turn under the endpoint’s rate limit.",
            Wait::KnownToNoInstance | Wait::Queued => "It waits for its turn.",
        }
    })
}

fn why_skipped(visit: &Visit<'_>, reason: SkipReason, merged_into: Option<&MessageId>) -> Markup {
    html! {
        @match (reason, merged_into) {
            (SkipReason::Filtered, _) => "It was not sent, because it did not match the endpoint’s filter.",
            (SkipReason::Merged, Some(id)) => {
                "It was not sent, because " a href=(visit.message_path(id)) { "a later message" } " took its place."
            },
            (SkipReason::Merged, None) => "It was not sent, because a later change replaced it or undid it.",
            (SkipReason::Version, _) => "It was not sent, because the endpoint’s payload version has no such message.",
            (SkipReason::Transform, _) => "It was not sent, because there was nothing to send by then.",
        }
    }
}
