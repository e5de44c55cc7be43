//! These tests run the recorder's writes on a fake store.

use std::time::{Duration, Instant};

use graphpg_events_outbox::{
    Ending, EndpointId, ErrorCode, EventError, Lease, Outcome, Queue, Verdict,
};
use graphpg_events_store::Activity;

use super::state::{GATHER, Recorder, Released, SPACING};
use crate::testing::{Behaviour, Call, FakeStore, claimed_event, event_id, outcome};

/// An outcome of an event for the endpoint of this name.
fn ended(endpoint: &str, number: usize, verdict: Verdict) -> Outcome {
    let lease = Lease::new(1.into(), Queue::parse(endpoint, true), Instant::now());
    outcome(claimed_event(number, &lease), verdict)
}

fn delivered(number: usize) -> Outcome {
    ended("ep", number, Verdict::Delivered)
}

fn holding(outcomes: impl IntoIterator<Item = Outcome>, now: Instant) -> Recorder {
    let mut recorder = Recorder::default();
    outcomes.into_iter().for_each(|outcome| recorder.add(vec![outcome], 10, now));
    recorder
}

/// Makes the next write at the time that it is due.
async fn write(recorder: &mut Recorder, store: &FakeStore) -> Vec<Released> {
    let now = recorder.due().unwrap();
    let mut write = recorder.start_write(false, now);
    write.run(store).await.ok();
    recorder.written(write, now)
}

#[actix::test]
async fn an_outcome_waits_for_others_and_they_go_in_one_statement() {
    let (store, now) = (FakeStore::new(), Instant::now());
    let mut recorder = holding([delivered(1), delivered(2)], now);
    assert_eq!(recorder.due(), Some(now + GATHER));
    assert!(write(&mut recorder, &store).await.is_empty() && recorder.is_idle());
    assert_eq!(store.data.borrow().recorded, [[event_id(1), event_id(2)]]);
}

#[actix::test]
async fn steady_deliveries_are_written_once_a_second_unless_a_failure_or_a_key_waits() {
    let mut ordered = delivered(3);
    ordered.receipt.order_key = Some(7);
    for awaited in [ordered, ended("ep", 3, Verdict::Dead)] {
        let mut recorder = holding([delivered(1)], Instant::now());
        let written_at = recorder.due().unwrap();
        write(&mut recorder, &FakeStore::new()).await;
        recorder.add(vec![delivered(2)], 10, written_at);
        assert_eq!(recorder.due(), Some(written_at + SPACING));
        recorder.add(vec![awaited], 10, written_at);
        assert_eq!(recorder.due(), Some(written_at + GATHER));
    }
}

#[test]
fn urgent_outcomes_and_a_429_do_not_wait() {
    let now = Instant::now();
    let mut recorder = holding([delivered(1)], now);
    recorder.hurry(now);
    let mut refused = ended("ep", 1, Verdict::Dead);
    refused.attempt.as_mut().unwrap().ending = Ending::TooManyRequests { backoff: GATHER };
    assert_eq!([recorder.due(), holding([refused], now).due()], [Some(now); 2]);
}

#[actix::test]
async fn many_outcomes_do_not_wait_and_are_split_into_batches() {
    let (store, now) = (FakeStore::new(), Instant::now());
    let mut recorder = holding((0..2001).map(delivered), now);
    for left in [1, 0] {
        assert_eq!(recorder.due(), Some(now));
        write(&mut recorder, &store).await;
        assert_eq!(recorder.backlog(), left);
    }
}

#[actix::test]
async fn it_reports_freed_keys_events_that_are_handed_back_and_retries() {
    let (store, now) = (FakeStore::new(), Instant::now());
    let mut ordered = delivered(1);
    ordered.receipt.order_key = Some(7);
    let others = [ended("ep", 2, Verdict::HandedBack), ended("ep", 3, Verdict::RetryAt(now))];
    let released = write(&mut holding([ordered].into_iter().chain(others), now), &store).await;
    let released =
        released.iter().map(|one| (one.order_key, one.still_due.is_some(), one.retry_at));
    assert_eq!(
        Vec::from_iter(released),
        [(Some(7), false, None), (None, true, None), (None, false, Some(now))]
    );
}

#[actix::test]
async fn an_outcome_whose_row_is_locked_is_kept_for_another_try() {
    let store = FakeStore::new();
    store.data.borrow_mut().locked = vec![event_id(1), event_id(3)];
    let mut recorder =
        holding([delivered(1), delivered(2), ended("ep", 3, Verdict::HandedBack)], Instant::now());
    write(&mut recorder, &store).await;
    assert_eq!((recorder.backlog(), recorder.is_idle()), (0, false));
    store.data.borrow_mut().locked.clear();
    write(&mut recorder, &store).await;
    assert_eq!(store.data.borrow().recorded.concat(), [event_id(2), event_id(1)]);
    assert_eq!(store.data.borrow().handed_back, [event_id(3)]);
}

#[actix::test]
async fn neither_a_rejected_outcome_nor_our_own_fault_counts_against_an_endpoint() {
    let store = FakeStore::new();
    store.data.borrow_mut().fenced = vec![event_id(2)];
    let mut our_fault = ended("ep", 3, Verdict::Dead);
    our_fault.attempt.as_mut().unwrap().ending = Ending::OurFault;
    let outcomes = [ended("ep", 1, Verdict::HandedBack), ended("ep", 2, Verdict::Dead), our_fault];
    let mut recorder = holding(outcomes, Instant::now());
    while recorder.due().is_some() {
        write(&mut recorder, &store).await;
    }
    assert!(store.data.borrow().health.is_empty());
    assert_eq!(store.data.borrow().activity, Activity { delivered: 0, failed: 1 });
}

#[actix::test]
async fn what_is_known_of_a_locked_endpoint_is_kept_for_another_try() {
    let (store, id) = (FakeStore::new(), EndpointId::from("ep"));
    store.data.borrow_mut().locked_endpoints = vec![id.clone()];
    let mut recorder = holding([ended("ep", 1, Verdict::Dead)], Instant::now());
    write(&mut recorder, &store).await;
    assert!(store.data.borrow().health.is_empty());
    store.data.borrow_mut().locked_endpoints.clear();
    write(&mut recorder, &store).await;
    assert!(store.data.borrow().health.contains_key(&id));
}

#[actix::test]
async fn a_failed_batch_is_tried_again_and_only_a_refusal_changes_its_text() {
    for (behaviour, expected) in [(Behaviour::Fail, "café"), (Behaviour::Refuse, "caf?")] {
        let store = FakeStore::new();
        store.set(Call::Record, behaviour);
        let failure = Outcome {
            error: Some(EventError { code: ErrorCode::HttpStatus, text: "café".into() }),
            ..ended("ep", 1, Verdict::Dead)
        };
        let mut recorder = holding([failure], Instant::now());
        assert!(write(&mut recorder, &store).await.is_empty());
        store.set(Call::Record, Behaviour::Answer);
        assert!(write(&mut recorder, &store).await[0].still_due.is_some());
        assert_eq!(store.data.borrow().errors, [expected]);
    }
}

#[actix::test]
async fn a_success_cancels_an_endpoints_failures_unless_it_is_gone() {
    let store = FakeStore::new();
    let mut gone = ended("gone", 3, Verdict::Dead);
    gone.attempt.as_mut().unwrap().status_code = Some(410);
    let outcomes =
        [ended("ep", 1, Verdict::Dead), delivered(2), gone, ended("gone", 4, Verdict::Delivered)];
    write(&mut holding(outcomes, Instant::now()), &store).await;
    let [mended, gone] = ["ep", "gone"].map(|id| store.data.borrow().health[&EndpointId::from(id)]);
    assert!(mended.answered && mended.failed_at.is_none());
    assert!(gone.reason_to_disable.is_some() && gone.failed_at.is_some());
}

#[actix::test]
async fn successes_wait_for_the_totals_and_the_last_write_has_both() {
    let (store, now) = (FakeStore::new(), Instant::now());
    let mut recorder = holding([delivered(1)], now);
    write(&mut recorder, &store).await;
    assert!(
        store.count(Call::RecordHealth) == 0 && recorder.due() > Some(now + Duration::from_secs(1))
    );
    recorder.start_write(true, now).run(&*store).await.unwrap();
    assert_eq!((store.count(Call::RecordHealth), store.data.borrow().activity.delivered), (1, 1));
}
