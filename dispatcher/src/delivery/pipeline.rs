//! The pipeline takes events through the stages of a delivery:
//!
//! ```text
//! ClaimedEvent ─shape─▶ body ─sign─▶ Message ─send─▶ Sent ─judge─▶ Outcome
//! ```
//!
//! When a stage fails, its error goes straight to the judge. Only a shortage of our own does not,
//! since it costs no attempt.

use std::sync::Arc;
use std::time::{Duration, Instant};

use graphpg_events_outbox::{BodyError, ClaimedEvent, Destination, Merged, Outcome};
use opentelemetry::trace::SpanKind;

use super::error::{DeliveryError, Unsent};
use super::judge::Judge;
use super::send::Sender;
use super::shape::Shaper;
use super::sign::sign;
use super::trace::AttemptSpan;
use crate::route::{Route, RouteError};
use crate::transport::Message;

const PAUSE_AFTER_SHORTAGE: Duration = Duration::from_millis(500);
const PAUSE_WHEN_STUCK: Duration = Duration::from_millis(500);

/// The stages of one destination's deliveries.
pub(crate) struct Pipeline {
    pub destination: Destination,
    pub is_queue: bool,
    pub shaper: Shaper,
    pub judge: Judge,
}

impl Pipeline {
    /// Makes one attempt at these events. They are one message if the destination takes batches, and otherwise each
    /// is its own.
    pub(crate) async fn deliver(
        &self,
        sender: &Sender,
        mut events: Vec<ClaimedEvent>,
        route: Result<Arc<Route>, RouteError>,
    ) -> Vec<Outcome> {
        let started = Instant::now();
        let members = if self.shaper.is_batched { events.len() } else { 1 };
        let spans = Vec::from_iter(events.iter().map(|event| self.span(event, started)));
        let messages = events.chunks_mut(members).zip(spans.chunks(members));
        let messages = messages.map(|(events, spans)| self.message(events, spans, &route));
        let results = sender.send(messages.collect()).await;

        // The slot is kept for a while, or the events would be claimed and tried again at once.
        let shortage_in = |result: &Result<_, DeliveryError>| result.as_ref().err()?.shortage();
        if let Some(shortage) = results.iter().find_map(shortage_in) {
            shortage.report();
            Box::pin(actix_rt::time::sleep(PAUSE_AFTER_SHORTAGE)).await;
        }
        let mut outcomes = Vec::with_capacity(events.len());
        for (events, result) in events.chunks(members).zip(&results) {
            if shortage_in(result).is_some() {
                outcomes
                    .extend(events.iter().map(|event| Outcome::handed_back(event.receipt.clone())));
            } else {
                outcomes.extend(self.judge.judge(events, started, result));
            }
        }
        for (outcome, span) in outcomes.iter().zip(spans) {
            self.note(outcome, span);
        }
        outcomes
    }

    /// Divides debounced events into those that go out as they were claimed, and the outcomes of the others.
    pub(crate) async fn after_merge(
        &self,
        events: Vec<ClaimedEvent>,
        mut merged: Merged,
    ) -> (Vec<ClaimedEvent>, Vec<Outcome>) {
        if merged.is_stuck {
            actix_rt::time::sleep(PAUSE_WHEN_STUCK).await;
        }
        let (unchanged, others): (Vec<_>, Vec<_>) =
            events.into_iter().partition(|event| merged.unchanged.contains(&event.receipt.id));
        let end = |event: ClaimedEvent| {
            let reason = match merged.unavailable.remove(&event.receipt.id) {
                Some(cause) => Unsent::Failed {
                    error: BodyError::Unavailable(cause).into(),
                    took: Duration::ZERO,
                },
                None => Unsent::Postponed,
            };
            self.end_unsent(event, reason)
        };
        (unchanged, others.into_iter().map(end).collect())
    }

    /// The outcome of an event that gets no request.
    pub(crate) fn end_unsent(&self, event: ClaimedEvent, reason: Unsent) -> Outcome {
        let has_failed = matches!(reason, Unsent::Failed { .. });
        let span = has_failed.then(|| self.span(&event, Instant::now())).flatten();
        let outcome = self.judge.judge_unsent(event, reason);
        self.note(&outcome, span);
        outcome
    }

    pub(super) fn message(
        &self,
        members: &mut [ClaimedEvent],
        spans: &[Option<AttemptSpan>],
        route: &Result<Arc<Route>, RouteError>,
    ) -> Result<Message, DeliveryError> {
        let (body, route) = self.shaper.shape(members, route.clone())?;
        // A tenant is not to learn of our traces.
        let span = spans.iter().flatten().next().filter(|_| !self.destination.is_endpoint());
        Ok(sign(members, body, route, span.map(AttemptSpan::traceparent), self.shaper.is_batched)?)
    }

    fn span(&self, event: &ClaimedEvent, started: Instant) -> Option<AttemptSpan> {
        let kind = if self.is_queue { SpanKind::Producer } else { SpanKind::Client };
        AttemptSpan::start(&event.receipt, event.traceparent, kind, started)
    }

    fn note(&self, outcome: &Outcome, span: Option<AttemptSpan>) {
        if let Some(span) = span {
            span.end(outcome);
        }
        tracing::debug!(
            destination = self.destination.key(),
            event = %outcome.receipt.id,
            error = outcome.error_text(),
            "the attempt has ended"
        );
    }
}
