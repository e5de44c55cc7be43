//! These tests check how a Dispatcher sends the events of one key.

use std::time::Instant;

use graphpg_events_outbox::ClaimedEvent;
use graphpg_events_outbox::Verdict::{Dead, Delivered, HandedBack, RetryAt};
use graphpg_events_outbox::messages::Recall;

use super::fixture::*;

fn keyed(number: u128, key: i64) -> ClaimedEvent {
    let mut event = event(number, &number.to_string());
    event.receipt.order_key = Some(key);
    event
}

#[actix_rt::test]
async fn a_follower_waits_for_the_event_before_it_while_another_key_goes_out() {
    let mut fixture = Fixture::start().await;
    let dispatcher = fixture.trigger();
    dispatcher.do_send(batch([keyed(1, 7), keyed(2, 7), keyed(3, 8)]));
    let first = fixture.request().await;
    fixture.share.slots.add_permits(2);
    assert_eq!(fixture.accept().await, "3");
    fixture.expect(&[3], Delivered).await;

    first.answer(200);
    assert_eq!(fixture.accept().await, "2");
    fixture.expect(&[1, 2], Delivered).await;
}

#[actix_rt::test]
async fn a_failure_or_a_dead_event_hands_back_the_rest_of_its_run() {
    let mut fixture = Fixture::start().await;
    let dispatcher = fixture.trigger();
    dispatcher.do_send(batch([keyed(1, 7), keyed(2, 7), keyed(3, 7)]));
    fixture.request().await.answer(500);
    assert!(matches!(fixture.outcome().await.verdict, RetryAt(_)));
    fixture.expect(&[2, 3], HandedBack).await;

    dispatcher.do_send(batch([ClaimedEvent { content: None, ..keyed(4, 8) }, keyed(5, 8)]));
    fixture.expect(&[4], Dead).await;
    fixture.expect(&[5], HandedBack).await;
}

#[actix_rt::test]
async fn a_run_stops_once_its_lease_has_lapsed() {
    let mut fixture = Fixture::start().await;
    let dispatcher = fixture.trigger();
    let mut lapsed = keyed(2, 7);
    lapsed.receipt.lease = lease(1, Instant::now());
    dispatcher.do_send(batch([keyed(1, 7), lapsed, keyed(3, 7)]));
    assert_eq!(fixture.accept().await, "1");
    fixture.expect(&[1], Delivered).await;
    fixture.expect(&[2, 3], HandedBack).await;
}

#[actix_rt::test]
async fn a_recall_hands_back_every_follower() {
    let mut fixture = Fixture::start().await;
    let dispatcher = fixture.trigger();
    dispatcher.do_send(batch([keyed(1, 7), keyed(2, 7), keyed(3, 7), keyed(4, 8)]));
    let first = fixture.request().await;
    dispatcher.do_send(Recall { keep: 10 });
    fixture.expect(&[2, 3], HandedBack).await;
    first.answer(200);
    assert_eq!(fixture.accept().await, "4");
}
