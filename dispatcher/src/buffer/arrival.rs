//! This file takes a claim's events from their arrival until they wait for a slot.
//!
//! Most events are only prepared, and are shaped once they have a slot. But a batch must know the size
//! of its members, and a transform must not keep a slot from others. So those bodies are made ahead.
//! A debounced event first has its group fixed.

use std::collections::HashSet;
use std::rc::Rc;

use graphpg_events_outbox::{ClaimedEvent, Merged, Outcome, Parts, Receipt};

use super::runs::RunId;
use super::state::Buffer;
use crate::delivery::{Made, Unsent};

const PREPARE_TASK: &str = "read a table's columns";
const TRANSFORM_TASK: &str = "run a transform";
const MERGE_TASK: &str = "merge debounced events";
/// Shaping adds less than this to an event's content.
const UNCOUNTED_GROWTH: usize = 1024;

impl Buffer {
    pub(crate) fn add(self: &Rc<Self>, mut events: Vec<ClaimedEvent>) {
        self.preparing.update(|count| count + events.len());
        // A debounced event is in no run, so it can go apart from the others.
        let debounced = Vec::from_iter(events.extract_if(.., |event| event.is_debounced));
        if !debounced.is_empty() {
            actix_rt::spawn(self.clone().merge(debounced, self.recalls.get()));
        }
        if !events.is_empty() {
            actix_rt::spawn(self.clone().prepare(events, self.recalls.get()));
        }
    }

    async fn merge(self: Rc<Self>, events: Vec<ClaimedEvent>, recalls_before: u64) {
        // The Claimer would claim these again at once, so after a failure they are held for a while.
        let merged = match self.pipeline.shaper.merge(&events).await {
            Ok(merged) => {
                self.merge_outage.borrow_mut().ended(MERGE_TASK);
                merged
            }
            Err(error) => {
                let backoff = self.merge_outage.borrow_mut().failed(MERGE_TASK, &error);
                actix_rt::time::sleep(backoff).await;
                Merged::default()
            }
        };
        let (unchanged, outcomes) = self.pipeline.after_merge(events, merged).await;
        self.preparing.update(|count| count - outcomes.len());
        outcomes.into_iter().for_each(|outcome| self.reporter.add_outcome(outcome));
        self.reporter.flush();
        self.prepare(unchanged, recalls_before).await;
    }

    async fn prepare(self: Rc<Self>, events: Vec<ClaimedEvent>, recalls_before: u64) {
        let mut outage = self.prepare_outage.lock().await;
        let prepared = self.pipeline.shaper.prepare(&events).await;
        if let Err(error) = &prepared {
            // The Claimer would claim these again at once, so they are held for the backoff.
            actix_rt::time::sleep(outage.failed(PREPARE_TASK, error)).await;
        }
        let count = events.len();
        self.preparing.update(|preparing| preparing - count);
        if prepared.is_ok() && self.recalls.get() == recalls_before {
            outage.ended(PREPARE_TASK);
            self.admit(events);
            self.request_slot();
        } else {
            self.hand_back(events);
        }
    }

    /// The events of a queue all have the same transform, or none.
    fn admit(self: &Rc<Self>, mut events: Vec<ClaimedEvent>) {
        let shaper = &self.pipeline.shaper;
        if self.pipeline.is_queue {
            events.iter_mut().for_each(|event| event.key = shaper.key(event));
        }
        if events.first().is_some_and(|first| shaper.is_transformed(first)) {
            self.transforming.update(|count| count + events.len());
            actix_rt::spawn(self.clone().transform(events, self.recalls.get()));
        } else if self.waiting.borrow().is_batched() {
            let bodies =
                events.iter().map(|event| Ok((shaper.shape_ahead(event)?, None))).collect();
            self.admit_with_bodies(events, bodies);
        } else {
            self.waiting.borrow_mut().add(events);
        }
    }

    async fn transform(self: Rc<Self>, events: Vec<ClaimedEvent>, recalls_before: u64) {
        let results = self.transform_unless_recalled(&events, recalls_before).await;
        self.transforming.update(|count| count - events.len());
        let Some(results) = results else {
            self.hand_back(events);
            return;
        };
        self.admit_with_bodies(events, results);
        self.request_slot();
        self.reporter.flush();
    }

    /// Returns nothing if the events are to be handed back.
    async fn transform_unless_recalled(
        &self,
        events: &[ClaimedEvent],
        recalls_before: u64,
    ) -> Option<Vec<Result<Made, Unsent>>> {
        if self.recalls.get() != recalls_before {
            return None;
        }
        let results = tokio::select! {
            biased;
            () = self.recalled.notified() => return None,
            results = self.pipeline.shaper.transform(events) => results,
        };
        match results {
            Ok(results) => {
                self.transform_outage.borrow_mut().ended(TRANSFORM_TASK);
                Some(results)
            }
            Err(error) => {
                let backoff = self.transform_outage.borrow_mut().failed(TRANSFORM_TASK, &error);
                actix_rt::time::sleep(backoff).await;
                None
            }
        }
    }

    /// Lets the events that have a body wait for a slot, and ends the others. Unless such an event was
    /// merely skipped, the later events of its run must not go out before it, and are handed back.
    fn admit_with_bodies(&self, events: Vec<ClaimedEvent>, bodies: Vec<Result<Made, Unsent>>) {
        let mut admitted = Vec::with_capacity(events.len());
        let mut ended_runs = HashSet::new();
        for (mut event, body) in events.into_iter().zip(bodies) {
            let run = RunId::of(&event.receipt);
            if run.is_some_and(|run| ended_runs.contains(&run)) {
                self.reporter.add_outcome(Outcome::handed_back(event.receipt));
                continue;
            }
            match body.and_then(|made| self.within_limits(made, &mut event.receipt)) {
                Ok((body, parts)) => {
                    (event.content, event.body, event.parts) = (None, Some(body), parts);
                    admitted.push(event);
                }
                Err(reason) => {
                    let outcome = self.pipeline.end_unsent(event, reason);
                    if outcome.skip_reason().is_none() {
                        ended_runs.extend(run);
                    }
                    self.reporter.add_outcome(outcome);
                }
            }
        }
        self.waiting.borrow_mut().add(admitted);
    }

    /// A transform can make a body far larger than the event that the claim made room for.
    fn within_limits(&self, (body, parts): Made, receipt: &mut Receipt) -> Result<Made, Unsent> {
        let body = self.pipeline.shaper.within_limit(body)?;
        let size = body.len() + parts.as_deref().map_or(0, Parts::size);
        if size > receipt.size + UNCOUNTED_GROWTH {
            if !self.share.reserve(size - receipt.size) {
                return Err(Unsent::Postponed);
            }
            receipt.size = size;
        }
        Ok((body, parts))
    }
}
