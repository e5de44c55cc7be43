//! One attempt at one event: shape it, sign it, send it and judge the result.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::Utc;
use graphpg_events_outbox::{
    Attempt, Bodies, BodyError, ClaimedEvent, Destination, EventKind, Outcome, Verdict, metric,
};
use metrics::{Gauge, Histogram};

use crate::connector::Connector;
use crate::exchange::{Failure, Reply, exchange};
use crate::{Policy, Route, RouteError};

pub(crate) struct Courier {
    pub destination: Destination,
    pub bodies: Box<dyn Bodies>,
    policy: Policy,
    max_body: usize,
    connector: Rc<Connector>,
    in_flight: Gauge,
    request_duration: Histogram,
    delivery_lag: Histogram,
    logged_at: Cell<Option<Instant>>,
}

/// Why an event was not delivered.
enum Setback {
    /// Trying again cannot help.
    TooLarge(String),
    /// No request was made.
    Unsendable(String),
    NoReply(Failure),
    Refused(Reply),
}

impl Courier {
    pub(crate) fn new(
        destination: Destination,
        bodies: Box<dyn Bodies>,
        policy: Policy,
        max_body: usize,
        connector: Rc<Connector>,
    ) -> Self {
        let label = [(metric::TRIGGER, destination.trigger_name().to_owned())];
        Self {
            in_flight: metrics::gauge!(metric::REQUESTS_IN_FLIGHT, &label),
            request_duration: metrics::histogram!(metric::REQUEST_DURATION, &label),
            delivery_lag: metrics::histogram!(metric::DELIVERY_LAG, &label),
            destination,
            bodies,
            policy,
            max_body,
            connector,
            logged_at: Cell::new(None),
        }
    }

    pub(crate) async fn attempt(
        &self,
        mut event: ClaimedEvent,
        route: Result<Arc<Route>, RouteError>,
    ) -> Outcome {
        let started = Instant::now();
        let result = self.send(&mut event, route).await;
        let mut attempt = Attempt {
            started,
            duration: started.elapsed(),
            status_code: None,
            timed_out: false,
            response: None,
        };
        let mut retry_after = None;
        let error = match result {
            Ok(status) => {
                attempt.status_code = Some(status);
                let first_due = match event.kind {
                    EventKind::Scheduled { scheduled_for } => scheduled_for.max(event.created_at),
                    _ => event.created_at,
                };
                let lag = Utc::now() - first_due;
                self.delivery_lag.record(lag.as_seconds_f64().max(0.0));
                return Outcome {
                    receipt: event.receipt,
                    verdict: Verdict::Delivered,
                    attempt: Some(attempt),
                    error: None,
                };
            }
            Err(Setback::TooLarge(error)) => {
                self.log(&event, &error, None);
                return Outcome {
                    receipt: event.receipt,
                    verdict: Verdict::Dead,
                    attempt: None,
                    error: Some(error),
                };
            }
            Err(Setback::Unsendable(error)) => error,
            Err(Setback::NoReply(failure)) => {
                attempt.timed_out = matches!(failure, Failure::Timeout(_));
                failure.to_string()
            }
            Err(Setback::Refused(reply)) => {
                (attempt.status_code, retry_after) =
                    (Some(reply.status.as_u16()), reply.retry_after);
                attempt.response = Some(storable(&reply.body));
                let advice = if reply.status.is_redirection() {
                    ", and redirects are not followed: use the final URL"
                } else {
                    ""
                };
                format!("the receiver answered HTTP {}{advice}", reply.status.as_u16())
            }
        };
        let failures = event.receipt.attempts.max(0).unsigned_abs() + 1;
        let wait = self.policy.retry.wait(failures, retry_after, rand::random_range(-1.0..=1.0));
        self.log(&event, &error, wait);
        let verdict = wait.map_or(Verdict::Dead, |wait| Verdict::RetryAt(Instant::now() + wait));
        Outcome {
            receipt: event.receipt,
            verdict,
            attempt: Some(attempt),
            error: Some(storable(error.as_bytes())),
        }
    }

    /// Returns the status of an acknowledgement.
    async fn send(
        &self,
        event: &mut ClaimedEvent,
        route: Result<Arc<Route>, RouteError>,
    ) -> Result<u16, Setback> {
        let body = self.bodies.render(event).map_err(|error| match error {
            BodyError::TooLarge => Setback::TooLarge(error.to_string()),
            BodyError::Unshapable(_) => Setback::Unsendable(error.to_string()),
        })?;
        event.content = None;
        if body.len() > self.max_body {
            let (size, limit) = (body.len(), self.max_body);
            return Err(Setback::TooLarge(format!(
                "the body has {size} bytes, and delivery.max_body is {limit}: raise it, then replay"
            )));
        }
        let route = route.map_err(|error| Setback::Unsendable(error.to_string()))?;
        let id = match event.kind.message_id() {
            Some(id) => id.to_string(),
            None => event.receipt.id.to_string(),
        };
        let request = route.request(&id, Utc::now().timestamp().unsigned_abs(), &body);
        drop(body);

        let started = Instant::now();
        self.in_flight.increment(1);
        let reply = exchange(&self.connector, &route, &request, self.policy.timeout).await;
        self.in_flight.decrement(1);
        self.request_duration.record(started.elapsed());
        let reply = reply.map_err(Setback::NoReply)?;
        if reply.status.is_success() {
            Ok(reply.status.as_u16())
        } else {
            Err(Setback::Refused(reply))
        }
    }

    /// One line a second at most: the database has every attempt.
    fn log(&self, event: &ClaimedEvent, error: &str, retry_in: Option<Duration>) {
        if self.logged_at.get().is_none_or(|at| at.elapsed() >= Duration::from_secs(1)) {
            self.logged_at.set(Some(Instant::now()));
            let (destination, event) = (self.destination.key(), event.receipt.id);
            match retry_in {
                Some(wait) => {
                    tracing::warn!(destination, %event, "delivery failed, next try in {wait:.1?}: {error}")
                }
                None => tracing::error!(destination, %event, "the event is dead: {error}"),
            }
        }
    }
}

/// At most 1 KiB of text that PostgreSQL will take.
fn storable(bytes: &[u8]) -> String {
    let mut text = String::from_utf8_lossy(bytes).replace('\0', "\u{fffd}");
    text.truncate(text.floor_char_boundary(1024));
    text
}
