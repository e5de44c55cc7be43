//! This ends a claim's hold on its events. Each is handed over to the fetcher, or has its outcome recorded, or is handed
//! back.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use graphpg_events_dispatcher::SignedRequest;
use graphpg_events_outbox::{ClaimedEvent, Endpoint, Lease, Outcome, Verdict};
use graphpg_events_pg::DatabaseError;
use graphpg_events_store::{Store, take_tokens};
use tokio::time::sleep;

use crate::error::FetchError;
use crate::fetcher::Fetcher;

#[derive(Default)]
pub(crate) struct HandedOver {
    pub requests: Vec<SignedRequest>,
    /// Whether any events were handed back, so that they are due again.
    pub has_left_some: bool,
    /// If the fetcher could not be given all requests, it can be given no more for this long.
    pub wait: Option<Duration>,
}

impl Fetcher<'_> {
    pub(crate) async fn hand_over(
        &self,
        endpoint: &Endpoint,
        events: Vec<ClaimedEvent>,
        is_gone: &dyn Fn() -> bool,
    ) -> Result<HandedOver, FetchError> {
        let receipts = Vec::from_iter(events.iter().map(|event| event.receipt.clone()));
        let Some(lease) = receipts.first().map(|first| first.lease.clone()) else {
            return Ok(HandedOver::default());
        };
        let made = tokio::select! {
            made = self.make_requests(&lease, endpoint, events, is_gone) => made,
            never = self.keep_renewing(&lease) => match never {},
        };
        let (handed, outcomes) = match made {
            Ok(made) => made,
            Err(error) => {
                self.record(receipts.into_iter().map(Outcome::handed_back).collect()).await?;
                return Err(error);
            }
        };
        self.record(outcomes).await?;
        if handed.requests.is_empty() {
            return Ok(handed);
        }
        let receipts =
            handed.requests.iter().map(|request| (request.receipt.id, request.receipt.version));
        let (ids, versions): (Vec<_>, Vec<_>) = receipts.unzip();
        let timeout = self.service.handout.policy.fetch_timeout.as_secs_f64();
        let sql = "SELECT WHERE @schema@.hand_over($1, $2, $3, $4, $5)";
        if self
            .service
            .database
            .query(sql, &[&lease.queue.name(), &lease.token, &ids, &versions, &timeout])
            .await?
            .is_empty()
        {
            return Err(FetchError::Unavailable);
        }
        self.service.board.note_new_deadline();
        Ok(handed)
    }

    /// The outcomes are for the events that get no request.
    async fn make_requests(
        &self,
        lease: &Lease,
        endpoint: &Endpoint,
        events: Vec<ClaimedEvent>,
        is_gone: &dyn Fn() -> bool,
    ) -> Result<(HandedOver, Vec<Outcome>), FetchError> {
        let (service, destination) = (self.service, &lease.queue.destination);
        // The secret may have been revoked while the fetch was waiting.
        service.check_secret(endpoint, self.secret)?;
        let (mut requests, mut outcomes) =
            service.handout.requests(destination, endpoint, events).await?;
        let (mut allowed, mut wait) = (requests.len(), Duration::ZERO);
        if is_gone() {
            allowed = 0;
        } else if let Some(rate) = endpoint.rate_limit.filter(|_| allowed > 0) {
            (allowed, wait) =
                take_tokens(service.database.clone(), destination.clone(), rate, allowed).await?;
        }
        let wait = (allowed < requests.len()).then_some(wait);
        outcomes
            .extend(requests.drain(allowed..).map(|request| Outcome::handed_back(request.receipt)));
        let has_left_some = outcomes.iter().any(|outcome| outcome.verdict == Verdict::HandedBack);
        Ok((HandedOver { requests, has_left_some, wait }, outcomes))
    }

    async fn record(&self, outcomes: Vec<Outcome>) -> Result<(), DatabaseError> {
        if !outcomes.is_empty() {
            let left = self.service.store.record(&outcomes, false).await?;
            self.service.after_recording(outcomes, &left, &self.line);
        }
        Ok(())
    }

    /// A transform can take longer than a lease lasts. If a renewal fails, the hand-over finds that the lease has ended.
    async fn keep_renewing(&self, lease: &Arc<Lease>) -> Infallible {
        loop {
            sleep(self.service.lease / 3).await;
            self.service
                .store
                .set_leases(std::slice::from_ref(lease), self.service.lease)
                .await
                .ok();
        }
    }
}
