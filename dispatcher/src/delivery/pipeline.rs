//! The pipeline takes one event, or one batch, through the stages of a delivery:
//!
//! ```text
//! ClaimedEvent ─shape─▶ Body ─sign─▶ SignedRequest ─send─▶ Reply ─judge─▶ Outcome
//! ```
//!
//! When a stage fails, its error goes straight to the judge. Only a shortage of our own does not,
//! since it costs no attempt.

use std::sync::Arc;
use std::time::{Duration, Instant};

use graphpg_events_outbox::{ClaimedEvent, Destination, Outcome};
use tracing::Instrument;

use super::error::DeliveryError;
use super::judge::Judge;
use super::send::Sender;
use super::shape::{Body, Shaper};
use super::sign::{batch_subject, sign, subject};
use crate::exchange::Reply;
use crate::oauth::{Token, Tokens};
use crate::route::{Route, RouteError, Subject};

const PAUSE_AFTER_SHORTAGE: Duration = Duration::from_millis(500);

/// The stages of one destination's deliveries.
pub(crate) struct Pipeline {
    pub destination: Destination,
    pub shaper: Shaper,
    /// Where its requests get their OAuth2 token, if they need one.
    pub tokens: Option<Arc<Tokens>>,
    pub sender: Sender,
    pub judge: Judge,
}

impl Pipeline {
    pub(crate) async fn deliver(
        &self,
        mut event: ClaimedEvent,
        route: Result<Arc<Route>, RouteError>,
    ) -> Outcome {
        // The span has the debug level, so that it costs nothing at the default one.
        let span = tracing::debug_span!(
            "delivery",
            destination = self.destination.key(),
            event = %event.receipt.id
        );
        let stages = async move {
            let started = Instant::now();
            let route = match self.shaper.content_type(&event) {
                Some(own) => route.map(|route| Arc::new(route.with_content_type(own))),
                None => route,
            };
            let reply = match self.shaper.shape(&mut event) {
                Ok(body) => self.request(subject(&event), body, route).await,
                Err(error) => Err(error),
            };
            if waited_out_shortage(&reply).await {
                return Outcome::handed_back(event.receipt);
            }
            let outcome = self.judge.judge(event, started, &reply);
            tracing::debug!(error = outcome.error_text(), "the attempt has ended");
            outcome
        };
        stages.instrument(span).await
    }

    pub(crate) async fn deliver_batch(
        &self,
        mut members: Vec<ClaimedEvent>,
        route: Result<Arc<Route>, RouteError>,
    ) -> Vec<Outcome> {
        let started = Instant::now();
        let body = Body::array(&mut members);
        let reply = self.request(batch_subject(&members), body, route).await;
        if waited_out_shortage(&reply).await {
            return members
                .into_iter()
                .map(|member| Outcome::handed_back(member.receipt))
                .collect();
        }
        let outcomes = self.judge.judge_batch(members, started, &reply);
        tracing::debug!(
            destination = self.destination.key(),
            events = outcomes.len(),
            error = outcomes.first().and_then(|outcome| outcome.error_text()),
            "the attempt at a batch has ended"
        );
        outcomes
    }

    async fn request(
        &self,
        subject: Subject<'_>,
        body: Body,
        route: Result<Arc<Route>, RouteError>,
    ) -> Result<Reply, DeliveryError> {
        let route = route?;
        if let Some(tokens) = &self.tokens {
            // The box keeps the requests of other destinations small.
            return Box::pin(self.request_with_token(tokens, &subject, &body, route)).await;
        }
        let request = sign(&subject, &body, route, None);
        drop((subject, body));
        Ok(self.sender.send(&request).await?)
    }

    /// A token can be revoked before it expires, so a refusal gets one more try with a new one. RFC 6750
    /// has a receiver answer 401 then, but some answer 403.
    async fn request_with_token(
        &self,
        tokens: &Tokens,
        subject: &Subject<'_>,
        body: &Body,
        route: Arc<Route>,
    ) -> Result<Reply, DeliveryError> {
        let Sender { connector, timeout, .. } = &self.sender;
        let send = async |token: &Arc<Token>| {
            let request = sign(subject, body, route.clone(), Some(token.clone()));
            self.sender.send(&request).await
        };
        let token = tokens.current(connector, *timeout).await?;
        let reply = send(&token).await?;
        if !token.is_refused_by(reply.status) {
            return Ok(reply);
        }
        let Some(token) = tokens.replace(&token, connector, *timeout).await? else {
            return Ok(reply);
        };
        let reply = send(&token).await?;
        token.note_second_try(reply.status);
        Ok(reply)
    }
}

/// After a shortage, keeps the slot for a while, or the event would be claimed and tried again at once.
async fn waited_out_shortage(reply: &Result<Reply, DeliveryError>) -> bool {
    let Some(shortage) = reply.as_ref().err().and_then(DeliveryError::shortage) else {
        return false;
    };
    shortage.report();
    Box::pin(actix_rt::time::sleep(PAUSE_AFTER_SHORTAGE)).await;
    true
}
