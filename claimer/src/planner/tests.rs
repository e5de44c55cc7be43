//! These tests run the planner and a backlog, and play the database and the Dispatchers.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use chrono::DateTime;
use graphpg_events_outbox::messages::Settled;
use graphpg_events_outbox::{ClaimedEvent, Lease, Queue, Verdict};
use graphpg_events_settings::{ClaimerSettings, WebhookLimits};
use graphpg_events_store::{Next, Position, QueueReply, Request, Work};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::backlog::Backlog;
use super::claims::Planner;
use crate::sharing::Budgets;
use crate::testing::{claimed_event, outcome, queue, reply, settings};

/// Answers a request as the database would, if the queue had no end and its events had this size.
fn endless(request: &Request, size: usize, now: Instant) -> QueueReply {
    let lease = Lease::new(1.into(), request.queue.clone(), now);
    let fitting =
        if request.is_strict { request.max_bytes / size } else { request.max_bytes.div_ceil(size) };
    let mut reply = reply(
        &request.queue,
        (0..request.max_heads.min(fitting)).map(|number| claimed_event(number, &lease)),
    );
    reply.events.iter_mut().for_each(|event| event.receipt.size = size);
    (reply.progress.next, reply.progress.is_too_large) = (Some(Next::default()), fitting == 0);
    reply
}

fn at(second: i64) -> Next {
    Next {
        position: Position { time: DateTime::from_timestamp(second, 0).unwrap(), id: None },
        due_in: 0.0,
    }
}

#[test]
fn a_new_event_does_not_wait_while_claims_step_over_followers() {
    let (now, mut starts) = (Instant::now(), Vec::new());
    let mut backlog = Backlog::new(true, now);
    backlog.surveyed(at(0), now);
    for claim in 1..=3 {
        let mut request = Request { max_heads: 8, ..Request::check(queue()) };
        backlog.start_claim(&mut request, now);
        starts.extend(request.from);
        let mut reply = reply(&queue(), []);
        (reply.progress.next, reply.progress.is_blocked) = (Some(at(claim)), true);
        backlog.claimed(Some(&request), &reply, Duration::ZERO, now);
        backlog.announce(at(1000), now);
    }
    assert!(starts.contains(&at(1000).position));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// The first endpoint never answers. Each of the others sends all that it holds in each step.
    #[test]
    fn every_answering_destination_is_served_within_the_limits(
        slots in 4..20usize, batch in 1..100usize, count in 1..120usize, size in 1..9_000_000usize,
        concurrency in proptest::option::of(1..5usize),
    ) {
        let mut now = Instant::now();
        let webhooks = Some(WebhookLimits { slots, concurrency, disable_after: None, send_triggers: Vec::new() });
        let settings = ClaimerSettings { batch, webhooks, ..settings() };
        let mut planner = Planner::new(Rc::new(settings.clone()), Budgets::new(&settings));
        for name in (0..=count).map(|number| number.to_string()) {
            planner.surveyed(&Work { queue: Queue::parse(&name, true), tenant: name.into(), first: at(0) }, now);
        }
        let mut held: BTreeMap<Queue, Vec<ClaimedEvent>> = BTreeMap::new();
        let mut served = BTreeSet::new();
        for _ in 0..40 * count {
            now += Duration::from_millis(60);
            planner.round(now);
            for (queue, events) in held.extract_if(.., |queue, _| queue.name() != "0") {
                let outcomes = events.into_iter().map(|event| outcome(event, Verdict::Delivered)).collect();
                served.insert(queue.clone());
                planner.settled(&Settled { queue, outcomes }, now);
            }
            let requests = planner.requests(now);
            prop_assert!(requests.iter().map(|request| request.max_events).sum::<usize>() <= batch);
            for request in requests {
                let reply = endless(&request, size, now);
                planner.claimed(Some(&request), &reply, Duration::ZERO, now);
                if !reply.events.is_empty() {
                    held.entry(request.queue).or_default().extend(reply.events);
                }
            }
            prop_assert!(held.len() <= (4 * slots).max(64));
            if served.len() == count {
                break;
            }
        }
        prop_assert_eq!(served.len(), count);
    }

    /// In each step an event commits, in any order of due times. Others hold it for a while, and some claims fail.
    #[test]
    fn a_backlog_forgets_no_event(steps in proptest::collection::vec((0..50i64, 0..30usize, 0..5u8), 1..60)) {
        let mut now = Instant::now();
        let mut backlog = Backlog::new(true, now);
        let mut held_until: BTreeMap<i64, usize> = BTreeMap::new();
        for step in 0..600 {
            now += Duration::from_millis(200);
            let &(second, held_for, luck) = steps.get(step).unwrap_or(&(-1, 0, 1));
            if second >= 0 {
                held_until.insert(second, step + held_for);
                backlog.announce(at(second), now);
            }
            if backlog.due_at().is_none_or(|due| due > now) {
                continue;
            }
            let mut request = Request::check(queue());
            backlog.start_claim(&mut request, now);
            if luck == 0 {
                backlog.put_back(&request, now);
                continue;
            }
            let read = Vec::from_iter(held_until.range(request.from.unwrap().time.timestamp()..).map(|(second, _)| *second));
            let mut reply = reply(&queue(), []);
            held_until.retain(|second, until| *until > step || !read.iter().take(2).any(|taken| taken == second));
            reply.progress.skipped = read.iter().take(2).find(|second| held_until.contains_key(second)).map(|&second| at(second).position.time);
            reply.progress.next = read.get(2).copied().map(at);
            backlog.claimed(Some(&request), &reply, Duration::ZERO, now);
        }
        prop_assert_eq!((held_until.len(), backlog.due_at()), (0, None));
    }
}
