//! For an endpoint that fetches, a delivery has the same stages in two halves. Its requests are shaped and signed when
//! it asks for them, and judged when it reports their results, which may be to another instance.

use std::time::{Duration, Instant};

use graphpg_events_http::Header;
use graphpg_events_outbox::{
    ClaimedEvent, Destination, Endpoint, ErrorCode, EventError, Outcome, Receipt, Traceparent,
};
use graphpg_events_pg::DatabaseError;
use opentelemetry::trace::SpanKind;

use super::error::Unsent;
use super::judge::Judge;
use super::pipeline::Pipeline;
use super::shape::Shaper;
use super::trace::AttemptSpan;
use crate::masking::masked;
use crate::settings::{MakeBodies, WebhookPolicy};
use crate::transport::{KEPT_BYTES, Refusal, SendError};

/// Hands out the requests of all endpoints that fetch.
pub struct Handout {
    pub policy: WebhookPolicy,
    pub max_body: usize,
    pub make_bodies: MakeBodies,
}

/// A request as it would have been sent. Its headers may hold secrets, so it has no `Debug`.
pub struct SignedRequest {
    pub receipt: Receipt,
    pub headers: Vec<Header>,
    pub body: String,
}

/// An event whose request has been fetched, and has no result yet.
pub struct FetchedEvent {
    pub receipt: Receipt,
    pub traceparent: Option<Traceparent>,
    pub fetched_at: Instant,
}

/// What a fetcher says in place of a receiver's reply.
#[derive(Clone)]
pub struct Report {
    pub status: u16,
    pub response: String,
}

impl Handout {
    /// Makes the requests for one claim's events, of which no two have the same key. The outcomes are for those that get none.
    pub async fn requests(
        &self,
        destination: &Destination,
        endpoint: &Endpoint,
        mut events: Vec<ClaimedEvent>,
    ) -> Result<(Vec<SignedRequest>, Vec<Outcome>), DatabaseError> {
        let pipeline = Pipeline {
            destination: destination.clone(),
            is_queue: false,
            shaper: Shaper::new((self.make_bodies)(destination), self.max_body, false),
            judge: Judge::new(self.policy.policy.retry),
        };
        let shaper = &pipeline.shaper;
        shaper.follow(endpoint);
        let debounced = Vec::from_iter(events.extract_if(.., |event| event.is_debounced));
        let merged = shaper.merge(&debounced).await?;
        let (unchanged, mut outcomes) = pipeline.after_merge(debounced, merged).await;
        events.extend(unchanged);
        shaper.prepare(&events).await?;
        let mut bodies = Vec::new().into_iter();
        if events.first().is_some_and(|first| shaper.is_transformed(first)) {
            bodies = shaper.transform(&events).await?.into_iter();
        }

        let route = self.policy.route(endpoint).map(Into::into);
        let mut requests = Vec::with_capacity(events.len());
        for mut event in events {
            let mut sign = || {
                if let Some(made) = bodies.next() {
                    event.body = Some(shaper.within_limit(made?.0)?);
                }
                let message = pipeline.message(std::slice::from_mut(&mut event), &[], &route);
                message.map_err(|error| Unsent::Failed { error, took: Duration::ZERO })
            };
            match sign() {
                Ok(message) => requests.push(SignedRequest {
                    receipt: event.receipt,
                    body: String::from_utf8_lossy(&message.payload()).into_owned(),
                    headers: message.headers,
                }),
                Err(reason) => outcomes.push(pipeline.end_unsent(event, reason)),
            }
        }
        Ok((requests, outcomes))
    }

    /// The outcomes of events for which an endpoint has reported these results.
    pub fn judge_reports<'a>(
        &self,
        endpoint: &Endpoint,
        reported: impl Iterator<Item = (FetchedEvent, &'a Report)>,
    ) -> Vec<Outcome> {
        let route = self.policy.route(endpoint).ok();
        let refusal = |&Report { status, ref response }: &Report| Refusal {
            error: EventError {
                code: ErrorCode::HttpStatus,
                text: format!("the receiver reported HTTP {status}"),
            },
            status,
            retry_after: None,
            // Without the credentials, it cannot be made safe to store.
            body: route.as_ref().map_or(Vec::new(), |route| {
                masked(response.as_bytes(), KEPT_BYTES, [&route.credentials])
            }),
        };
        let judge = |(event, report): (_, &Report)| match report.status {
            200..300 => self.judge(event, Ok(report.status)),
            _ => self.judge(event, Err(SendError::Refused(Box::new(refusal(report))))),
        };
        reported.map(judge).collect()
    }

    /// The outcome of an event for which no result has come in time.
    pub fn judge_silence(&self, event: FetchedEvent) -> Outcome {
        self.judge(event, Err(SendError::Unreported(self.policy.fetch_timeout)))
    }

    fn judge(&self, event: FetchedEvent, sent: Result<u16, SendError>) -> Outcome {
        let FetchedEvent { receipt, traceparent, fetched_at } = event;
        let span = AttemptSpan::start(&receipt, traceparent, SpanKind::Client, fetched_at);
        let result = sent.map(Some).map_err(Into::into);
        let outcome =
            Judge::new(self.policy.policy.retry).judge_alone(&receipt, fetched_at, &result);
        if let Some(span) = span {
            span.end(&outcome);
        }
        outcome
    }
}
