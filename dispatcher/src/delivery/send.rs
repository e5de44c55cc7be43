//! The third stage of a delivery sends the request, and measures how long the receiver takes. It
//! masks the request's credentials in a refusal, because that is stored.

use std::rc::Rc;
use std::time::{Duration, Instant};

use graphpg_events_outbox::{Destination, metric};
use metrics::{Gauge, Histogram};

use super::sign::SignedRequest;
use crate::connector::Connector;
use crate::exchange::{Reply, exchange};
use crate::failure::Failure;
use crate::masking::masked;
use crate::reply::{KEPT_BYTES, Keep};

pub(crate) struct Sender {
    pub(super) connector: Rc<Connector>,
    pub(super) timeout: Duration,
    in_flight: Gauge,
    request_duration: Histogram,
}

impl Sender {
    pub(crate) fn new(
        destination: &Destination,
        connector: Rc<Connector>,
        timeout: Duration,
    ) -> Self {
        let label = [(metric::TRIGGER, destination.trigger_name().to_owned())];
        Self {
            connector,
            timeout,
            in_flight: metrics::gauge!(metric::REQUESTS_IN_FLIGHT, &label),
            request_duration: metrics::histogram!(metric::REQUEST_DURATION, &label),
        }
    }

    pub(super) async fn send(&self, request: &SignedRequest) -> Result<Reply, Failure> {
        let started = Instant::now();
        self.in_flight.increment(1);
        let reply = exchange(
            &self.connector,
            &request.route,
            &request.bytes,
            self.timeout,
            Keep::StartOfFailure,
        )
        .await;
        self.in_flight.decrement(1);
        self.request_duration.record(started.elapsed());

        let mut reply = reply?;
        if !reply.status.is_success() {
            let credentials = [
                Some(&request.route.credentials),
                request.token.as_ref().map(|token| &token.credentials),
                self.connector.forwarder(&request.route).map(|proxy| &proxy.credentials),
            ];
            reply.body = masked(&reply.body, KEPT_BYTES, credentials.into_iter().flatten());
        }
        Ok(reply)
    }
}
