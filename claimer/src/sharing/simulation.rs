//! These tests run [`Slots`] in simulated time, with thousands of destinations. Each request holds
//! its slot for the reply time of its destination, which a seeded generator varies by a fifth.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Range;
use std::time::{Duration, Instant};

use graphpg_events_outbox::{Attempt, Destination, Ending};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::slots::Slots;

const QUICK: Duration = Duration::from_millis(5);
const SLOW: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(15);
const MINUTE: Duration = Duration::from_secs(60);
const ENDLESS: usize = usize::MAX / 2;

struct Receiver {
    destination: Destination,
    reply_time: Duration,
    /// Events that have waited since the start.
    backlog: usize,
    /// When each of the other waiting events was raised.
    raised: VecDeque<Instant>,
    in_flight: usize,
    longest_wait: Duration,
    requests: usize,
    slot_time: Duration,
}

/// A request in flight. The one that ends first sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Request {
    ends: Instant,
    started: Instant,
    receiver: usize,
}

struct Simulation {
    slots: Slots,
    total: usize,
    receivers: Vec<Receiver>,
    in_flight: BinaryHeap<Reverse<Request>>,
    now: Instant,
    random: StdRng,
}

impl Simulation {
    fn new(total: usize, population: Option<usize>) -> Self {
        Self {
            slots: Slots::new(total, population),
            total,
            receivers: Vec::new(),
            in_flight: BinaryHeap::new(),
            now: Instant::now(),
            random: StdRng::seed_from_u64(1),
        }
    }

    fn add(&mut self, tenant: &str, reply_time: Duration, backlog: usize) -> usize {
        let number = self.receivers.len();
        let destination = Destination::Configured(number.to_string().into());
        self.slots.join(&destination, tenant.into());
        self.receivers.push(Receiver {
            destination,
            reply_time,
            backlog,
            raised: VecDeque::new(),
            in_flight: 0,
            longest_wait: Duration::ZERO,
            requests: 0,
            slot_time: Duration::ZERO,
        });
        self.report(number);
        number
    }

    /// Adds destinations with endless backlogs. They are all one tenant's, or each has its own.
    fn add_many(&mut self, count: usize, tenant: Option<&str>, reply: Duration) -> Range<usize> {
        let first = self.receivers.len();
        for number in first..first + count {
            self.add(tenant.unwrap_or(&number.to_string()), reply, ENDLESS);
        }
        first..first + count
    }

    fn report(&mut self, number: usize) {
        let Receiver { destination, backlog, raised, in_flight, .. } = &self.receivers[number];
        self.slots.set(destination, *in_flight, in_flight + backlog + raised.len(), self.now);
    }

    fn run(&mut self, time: Duration) {
        let end = self.now + time;
        loop {
            while let Some(destination) = self.slots.grant(self.now) {
                self.start_request(destination.key().parse().unwrap());
            }
            assert!(self.in_flight.len() <= self.total);
            assert!(!self.in_flight.is_empty() || !self.slots.has_waiting(), "all slots are idle");
            if self.in_flight.peek().is_none_or(|first| first.0.ends > end) {
                self.now = end;
                return;
            }
            self.end_request();
        }
    }

    fn start_request(&mut self, number: usize) {
        let receiver = &mut self.receivers[number];
        match receiver.raised.pop_front() {
            Some(at) => receiver.longest_wait = receiver.longest_wait.max(self.now - at),
            None => receiver.backlog -= 1,
        }
        receiver.in_flight += 1;
        let ends = self.now + receiver.reply_time.mul_f64(self.random.random_range(0.8..1.0));
        self.in_flight.push(Reverse(Request { ends, started: self.now, receiver: number }));
    }

    fn end_request(&mut self) {
        let Reverse(Request { ends, started, receiver: number }) = self.in_flight.pop().unwrap();
        self.now = ends;
        let duration = ends - started;
        let receiver = &mut self.receivers[number];
        receiver.in_flight -= 1;
        receiver.requests += 1;
        receiver.slot_time += duration;
        let ending = if duration > TIMEOUT / 2 { Ending::TimedOut } else { Ending::Failed };
        let attempt = Attempt { started, duration, status_code: None, ending, response: None };
        self.slots.observe(&receiver.destination, [&attempt], self.now);
        self.report(number);
    }

    /// Raises an event every 100 ms for a while, and returns the longest that one waited for a slot.
    fn longest_wait(&mut self, number: usize, time: Duration) -> Duration {
        self.receivers[number].longest_wait = Duration::ZERO;
        for _ in 0..time.as_millis() / 100 {
            self.receivers[number].raised.push_back(self.now);
            self.report(number);
            self.run(Duration::from_millis(100));
        }
        let Receiver { raised, longest_wait, .. } = &self.receivers[number];
        raised.front().map_or(*longest_wait, |at| (self.now - *at).max(*longest_wait))
    }

    /// Returns how many slots these destinations held on average, if the simulation has run for `time`.
    fn slots_of(&self, numbers: Range<usize>, time: Duration) -> f64 {
        let held: Duration = self.receivers[numbers].iter().map(|one| one.slot_time).sum();
        held.div_duration_f64(time)
    }
}

#[test]
fn a_quick_tenant_never_waits_for_thousands_that_are_slow_or_silent() {
    for reply_time in [SLOW, TIMEOUT] {
        let mut simulation = Simulation::new(64, None);
        let healthy = simulation.add("healthy", QUICK, 1);
        simulation.run(QUICK);
        let crowd = simulation.add_many(2000, None, reply_time);
        assert_eq!(simulation.longest_wait(healthy, 25 * MINUTE), Duration::ZERO);
        assert!(simulation.receivers[crowd].iter().all(|one| one.requests > 0));
    }
}

#[test]
fn one_slow_reply_of_a_quick_tenant_changes_nothing_but_two_in_a_row_make_it_slow() {
    for (slow_replies, waits) in [(1, false), (2, true)] {
        let mut simulation = Simulation::new(64, None);
        let healthy = simulation.add("healthy", QUICK, 1);
        simulation.run(QUICK);
        simulation.add_many(2000, None, TIMEOUT / 3);
        simulation.run(10 * MINUTE);
        simulation.receivers[healthy].reply_time = SLOW;
        for _ in 0..slow_replies {
            simulation.longest_wait(healthy, Duration::from_millis(100));
            simulation.run(SLOW);
        }
        simulation.receivers[healthy].reply_time = QUICK;
        assert_eq!(simulation.longest_wait(healthy, MINUTE) > Duration::ZERO, waits);
    }
}

#[test]
fn a_new_tenant_waits_for_at_most_one_reply_of_a_crowd_that_is_new_too() {
    let mut simulation = Simulation::new(64, None);
    simulation.add_many(3000, None, SLOW);
    simulation.run(QUICK);
    let healthy = simulation.add("healthy", QUICK, 0);
    assert!(simulation.longest_wait(healthy, MINUTE) <= SLOW);
}

#[test]
fn one_tenants_endpoints_that_begin_to_hang_keep_no_other_tenant_waiting() {
    let mut simulation = Simulation::new(64, None);
    let crowd = simulation.add_many(1000, Some("large"), QUICK);
    simulation.run(Duration::from_secs(1));
    for receiver in &mut simulation.receivers[crowd] {
        receiver.reply_time = TIMEOUT;
    }
    simulation.run(Duration::from_secs(1));
    let healthy = simulation.add("healthy", QUICK, 0);
    assert_eq!(simulation.longest_wait(healthy, 10 * MINUTE), Duration::ZERO);
}

#[test]
fn a_trigger_waits_for_at_most_one_reply_of_ten_slow_ones_and_then_not_at_all() {
    let mut simulation = Simulation::new(4, Some(11));
    simulation.add_many(10, None, SLOW);
    simulation.run(QUICK);
    let healthy = simulation.add("healthy", QUICK, 0);
    assert!(simulation.longest_wait(healthy, 10 * SLOW) <= SLOW);
    assert_eq!(simulation.longest_wait(healthy, MINUTE), Duration::ZERO);
}

#[test]
fn tenants_share_equally_whatever_their_number_of_endpoints() {
    let mut simulation = Simulation::new(64, None);
    let tenants = [(2000, "large"), (20, "small"), (1, "single")]
        .map(|(count, name)| simulation.add_many(count, Some(name), SLOW));
    // Endpoints are of another pace until their first reply.
    simulation.run(10 * MINUTE);
    for receiver in &mut simulation.receivers {
        receiver.slot_time = Duration::ZERO;
    }
    simulation.run(10 * MINUTE);
    for endpoints in tenants {
        let slots = simulation.slots_of(endpoints.clone(), 10 * MINUTE);
        assert!((17.5..19.5).contains(&slots), "{slots}");
        assert!(simulation.receivers[endpoints].iter().all(|one| !one.slot_time.is_zero()));
    }
}

#[test]
fn tenants_of_one_pace_get_equal_time_and_not_equal_turns() {
    let mut simulation = Simulation::new(8, None);
    let brisk = simulation.add_many(100, None, Duration::from_millis(40));
    let tardy = simulation.add_many(100, None, Duration::from_millis(400));
    simulation.run(10 * MINUTE);
    let ratio = simulation.slots_of(tardy, MINUTE) / simulation.slots_of(brisk, MINUTE);
    assert!((0.9..1.1).contains(&ratio), "{ratio}");
}

#[test]
fn every_pace_goes_on_when_all_want_everything() {
    let mut simulation = Simulation::new(64, None);
    let paces = [Duration::from_millis(400), SLOW, TIMEOUT]
        .map(|reply_time| simulation.add_many(100, None, reply_time));
    simulation.run(10 * MINUTE);
    let [quick, slow, silent] = paces.map(|crowd| simulation.slots_of(crowd, 10 * MINUTE));
    assert!(quick > 32.0 && slow > 2.0 && silent > 2.0, "{quick} {slow} {silent}");
}

#[test]
fn no_pace_starves_among_very_few_slots() {
    for total in 1..=5 {
        let mut simulation = Simulation::new(total, None);
        for reply_time in [Duration::from_millis(400), SLOW, TIMEOUT] {
            simulation.add_many(6, None, reply_time);
        }
        simulation.run(30 * MINUTE);
        assert!(simulation.receivers.iter().all(|one| one.requests > 5), "{total}");
    }
}

#[test]
fn a_lone_destination_leaves_only_the_slots_that_another_might_need() {
    for (population, reply_time, expected) in [
        (Some(1), TIMEOUT, 64),
        (Some(2), SLOW, 63),
        (None, Duration::from_millis(400), 64),
        (None, SLOW, 56),
        (None, TIMEOUT, 32),
    ] {
        let mut simulation = Simulation::new(64, population);
        simulation.add("lone", reply_time, ENDLESS);
        simulation.run(MINUTE);
        assert_eq!(simulation.in_flight.len(), expected, "{population:?} {reply_time:?}");
    }
}

#[test]
fn any_mix_of_backlogs_is_worked_off() {
    for total in [1, 2, 3, 4, 7, 64] {
        let mut simulation = Simulation::new(total, None);
        for _ in 0..2000 {
            let random = &mut simulation.random;
            let tenant = random.random_range(0..300).to_string();
            let reply_time = [QUICK, SLOW, TIMEOUT][random.random_range(0..3)];
            let backlog = random.random_range(0..6);
            simulation.add(&tenant, reply_time, backlog);
        }
        simulation.run(3000 * MINUTE);
        assert!(simulation.receivers.iter().all(|one| one.backlog == 0 && one.in_flight == 0));
    }
}
