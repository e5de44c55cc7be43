//! The third stage of a delivery hands the messages to the destination's transport, in as few calls as that takes,
//! and measures how long each lasts.

use std::sync::Arc;
use std::time::{Duration, Instant};

use graphpg_events_outbox::{Destination, metric};
use metrics::{Gauge, Histogram};

use super::error::DeliveryError;
use crate::transport::{Message, SendError, Sent, Transport};

pub(crate) struct Sender {
    transport: Arc<dyn Transport>,
    timeout: Duration,
    in_flight: Gauge,
    request_duration: Histogram,
}

impl Sender {
    pub(crate) fn new(
        destination: &Destination,
        transport: Arc<dyn Transport>,
        timeout: Duration,
    ) -> Self {
        let label = [(metric::TRIGGER, destination.trigger_name().to_owned())];
        Self {
            transport,
            timeout,
            in_flight: metrics::gauge!(metric::REQUESTS_IN_FLIGHT, &label),
            request_duration: metrics::histogram!(metric::REQUEST_DURATION, &label),
        }
    }

    /// Returns a result for each message. One that could not be made keeps its error.
    pub(super) async fn send(
        &self,
        made: Vec<Result<Message, DeliveryError>>,
    ) -> Vec<Result<Option<u16>, DeliveryError>> {
        let (mut messages, mut results) = (Vec::new(), Vec::new());
        for message in made {
            results.push(message.map(|message| messages.push(message)).map(|()| None));
        }
        let mut unsent = &messages[..];
        let mut places = results.iter_mut().filter(|result| result.is_ok());
        let mut timed_out = None;
        while !unsent.is_empty() {
            let (call, later) = unsent.split_at(self.how_many_fit(unsent));
            let sent = self.call(call, &mut timed_out).await;
            for ((message, mut sent), place) in call.iter().zip(sent).zip(&mut places) {
                if call.len() > 1 && sent.as_ref().is_err_and(|error| error.may_be_anothers()) {
                    sent = self
                        .call(std::slice::from_ref(message), &mut timed_out)
                        .await
                        .swap_remove(0);
                }
                *place = sent.map_err(DeliveryError::from);
            }
            unsent = later;
        }
        results
    }

    fn how_many_fit(&self, messages: &[Message]) -> usize {
        let mut bytes = 0;
        let fitting = messages.iter().take_while(|message| {
            bytes += message.size();
            bytes <= self.transport.bytes_per_call()
        });
        fitting.count().max(1)
    }

    /// Once a call has timed out, the attempt's other calls fail with it. Each would keep the slot for as long again.
    async fn call(&self, messages: &[Message], timed_out: &mut Option<Sent>) -> Vec<Sent> {
        if let Some(timeout) = timed_out {
            return vec![timeout.clone(); messages.len()];
        }
        let started = Instant::now();
        self.in_flight.increment(1);
        let sent = self.transport.send(messages, self.timeout).await;
        self.in_flight.decrement(1);
        self.request_duration.record(started.elapsed());
        *timed_out =
            sent.iter().find(|sent| sent.as_ref().is_err_and(SendError::is_timeout)).cloned();
        sent
    }
}
