//! These tests run a lane against endless backlogs, and play the database and the Dispatchers.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::time::{Duration, Instant};

use graphpg_events_outbox::messages::Settled;
use graphpg_events_outbox::{ClaimedEvent, Destination, Lease, Verdict};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::lane::{DispatcherChanges, Lane, Overfull};
use crate::settings::Limits;
use crate::sharing::Slots;
use crate::store::{BYTES_PER_CLAIM, ClaimReply, ClaimRequest, Progress, Since, Work};
use crate::testing::{claimed_event, outcome};

/// Answers requests as the database would, until the claim is full.
fn claim(requests: &[ClaimRequest], size: usize, now: Instant) -> Vec<ClaimReply> {
    let mut budget = BYTES_PER_CLAIM as usize;
    let mut replies = Vec::new();
    for request in requests {
        if budget == 0 {
            break;
        }
        let reply = endless(request, size, budget, now);
        budget = budget.saturating_sub(reply.events.len() * size);
        replies.push(reply);
    }
    replies
}

fn endless(request: &ClaimRequest, size: usize, budget: usize, now: Instant) -> ClaimReply {
    let lease = Lease::new(1.into(), now);
    let event = |number| {
        let mut event = claimed_event(number, &lease);
        event.receipt.size = size;
        event
    };
    let fitting = if request.is_strict {
        request.bytes / size
    } else {
        request.bytes.min(budget).div_ceil(size)
    };
    ClaimReply {
        events: (0..request.events.min(fitting)).map(event).collect(),
        progress: Progress { more: true, is_too_large: fitting == 0, ..Progress::default() },
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// The first destination never answers. Each of the others sends one event with each slot.
    #[test]
    fn every_answering_destination_is_served_within_the_limits(
        slots in 4..20usize, batch in 1..100usize, count in 1..60usize, size in 1..9_000_000usize,
        concurrency in proptest::option::of(1..5usize),
    ) {
        let mut now = Instant::now();
        let mut lane = Lane::new(Slots::new(slots, None), batch);
        for number in 0..=count {
            let name = number.to_string();
            let work = Work { destination: Destination::Endpoint(name.as_str().into()), tenant: name.as_str().into(), since: Since::Start, order_key: None };
            lane.announce(&work, Limits { concurrency, ..Limits::default() }, now);
        }
        let mut held: HashMap<Destination, VecDeque<ClaimedEvent>> = HashMap::new();
        let mut stuck_slots = 0;
        let mut served = BTreeSet::new();
        for step in 0..40 * count {
            now += Duration::from_millis(60);
            let mut changes = DispatcherChanges::default();
            if step % 4 == 0 {
                lane.round(now, &mut changes);
                changes.overfull.sort_by_key(|one| one.destination.clone());
            }
            for Overfull { destination, keep } in changes.overfull.into_iter().filter(|one| one.destination.key() != "0") {
                let recalled = held.get_mut(&destination).unwrap().drain(keep..);
                let outcomes: Vec<_> = recalled.map(|event| outcome(event, Verdict::HandedBack)).collect();
                lane.settled(&Settled { destination, outcomes, slots: 0, slotless: 0 }, now);
            }
            // A hash map's order would differ from run to run, in spite of the seed.
            let grants = BTreeMap::from_iter(lane.grant_slots(now));
            prop_assert!(stuck_slots + grants.values().sum::<usize>() <= slots);
            for (destination, granted) in grants {
                prop_assert!(granted <= concurrency.unwrap_or(slots));
                if destination.key() == "0" {
                    stuck_slots += granted;
                    continue;
                }
                let sent = held.get_mut(&destination).unwrap();
                let sent = sent.drain(..granted.min(sent.len()));
                let outcomes: Vec<_> = sent.map(|event| outcome(event, Verdict::Delivered)).collect();
                lane.settled(&Settled { destination: destination.clone(), outcomes, slots: granted, slotless: 0 }, now);
                served.insert(destination);
            }
            let requests = lane.plan(now);
            prop_assert!(requests.iter().map(|request| request.events).sum::<usize>() <= batch);
            let replies = claim(&requests, size, now);
            lane.claimed(&requests, &replies, Duration::ZERO, now);
            for (request, reply) in requests.into_iter().zip(replies) {
                held.entry(request.destination).or_default().extend(reply.events);
            }
            if served.len() == count {
                break;
            }
        }
        prop_assert_eq!(served.len(), count);
    }
}
