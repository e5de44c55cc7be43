//! These tests check what a Dispatcher sends and reports for each thing that it can be asked.

use std::time::{Duration, Instant};

use graphpg_events_outbox::Verdict::{Dead, Delivered, HandedBack, RetryAt};
use graphpg_events_outbox::messages::{Deliver, Recall};
use graphpg_events_outbox::{ClaimedEvent, Ending, Endpoint, ErrorCode};

use super::fixture::*;
use crate::actor::GetState;
use crate::buffer::DispatcherState;

fn batch_for(url: &str, events: impl Into<Vec<ClaimedEvent>>) -> Deliver {
    let mut endpoint = Endpoint { url: url.into(), ..Endpoint::default() };
    endpoint.credentials.secret = Some("a secret".into());
    Deliver { events: events.into(), endpoint: Some(endpoint) }
}

#[actix_rt::test]
async fn events_go_out_in_order_even_if_an_earlier_batch_is_slow_to_prepare() {
    let mut fixture = Fixture::start().await;
    let dispatcher = fixture.trigger();
    dispatcher.do_send(batch([event(1, SLOW_TO_PREPARE), event(2, "b")]));
    dispatcher.do_send(batch([event(3, "c")]));
    let state = dispatcher.send(GetState).await.unwrap();
    assert_eq!(state, DispatcherState { preparing: 3, ..Default::default() });

    fixture.prepared.notify_one();
    for body in [SLOW_TO_PREPARE, "b", "c"] {
        assert_eq!(fixture.accept().await, body);
    }
    fixture.expect(&[1, 2, 3], Delivered).await;
    assert_eq!(dispatcher.send(GetState).await.unwrap(), DispatcherState::default());
}

#[actix_rt::test]
async fn a_recall_hands_back_the_latest_events_and_counts_those_in_flight() {
    let mut fixture = Fixture::start().await;
    let dispatcher = fixture.trigger();
    dispatcher.do_send(batch([event(1, "a"), event(2, "b"), event(3, "c"), event(4, "d")]));
    let first = fixture.request().await;

    dispatcher.do_send(Recall { keep: 2 });
    fixture.expect(&[3, 4], HandedBack).await;
    let state = dispatcher.send(GetState).await.unwrap();
    assert_eq!(state, DispatcherState { waiting: 1, in_flight: 1, ..Default::default() });

    first.answer(200);
    assert_eq!(fixture.accept().await, "b");
    fixture.expect(&[1, 2], Delivered).await;
}

#[actix_rt::test]
async fn a_recall_also_hands_back_a_batch_that_is_being_prepared() {
    let mut fixture = Fixture::start().await;
    let dispatcher = fixture.trigger();
    dispatcher.do_send(batch([event(1, SLOW_TO_PREPARE)]));
    dispatcher.send(Recall { keep: 0 }).await.unwrap();
    fixture.prepared.notify_one();
    fixture.expect(&[1], HandedBack).await;
}

#[actix_rt::test]
async fn an_event_whose_lease_has_lapsed_is_not_sent() {
    let mut fixture = Fixture::start().await;
    let dispatcher = fixture.trigger();
    let mut lapsed = event(1, "a");
    lapsed.receipt.lease = lease(2, Instant::now());
    dispatcher.do_send(batch([lapsed, event(2, "b")]));
    assert_eq!(fixture.accept().await, "b");
    fixture.expect(&[1], HandedBack).await;
    fixture.expect(&[2], Delivered).await;
}

#[actix_rt::test]
async fn a_batch_that_cannot_be_prepared_is_handed_back_whole() {
    let mut fixture = Fixture::start().await;
    let dispatcher = fixture.trigger();
    dispatcher.do_send(batch([event(1, "a"), event(2, FAILS_TO_PREPARE)]));
    dispatcher.do_send(batch([event(3, "c")]));
    fixture.expect(&[1, 2], HandedBack).await;
    assert_eq!(fixture.accept().await, "c");
    fixture.expect(&[3], Delivered).await;
}

#[actix_rt::test]
async fn a_body_that_is_too_large_is_dead_with_no_attempt() {
    let mut fixture = Fixture::start().await;
    let dispatcher = fixture.trigger();
    let largest = "x".repeat(MAX_BODY);
    let not_fetched = ClaimedEvent { content: None, ..event(2, "") };
    dispatcher.do_send(batch([event(1, &format!("{largest}x")), not_fetched, event(3, &largest)]));
    for cause in ["has 101 bytes, and delivery.max_body is 100", "stored content is too large"] {
        let outcome = fixture.outcome().await;
        assert_eq!(outcome.verdict, Dead);
        assert!(outcome.attempt.is_none());
        assert!(outcome.error_text().unwrap().contains(cause));
    }
    assert_eq!(fixture.accept().await, largest);
}

#[actix_rt::test]
async fn a_changed_endpoint_applies_to_the_events_that_wait() {
    let mut fixture = Fixture::start().await;
    let dispatcher = fixture.endpoint();
    let url = fixture.receiver.url.clone();
    dispatcher.do_send(batch_for(&format!("{url}/old"), [event(1, "a"), event(2, "b")]));
    let first = fixture.request().await;
    assert!(first.head.starts_with("POST /old "));

    dispatcher.send(batch_for(&format!("{url}/new"), [event(3, "c")])).await.unwrap();
    first.answer(200);
    for body in ["b", "c"] {
        let request = fixture.request().await;
        assert!(request.head.starts_with("POST /new "));
        assert_eq!(request.body, body);
        request.answer(200);
    }
}

#[actix_rt::test]
async fn an_endpoint_with_an_invalid_url_costs_an_attempt() {
    let mut fixture = Fixture::start().await;
    let dispatcher = fixture.endpoint();
    dispatcher.do_send(batch_for("no url", [event(1, "a")]));
    let outcome = fixture.outcome().await;
    assert!(matches!(outcome.verdict, RetryAt(_)));
    assert!(outcome.error_text().unwrap().starts_with("the URL is invalid"));
}

#[actix_rt::test]
async fn an_endpoint_is_guarded_even_where_a_trigger_has_left_a_connection() {
    let mut fixture = Fixture::with_allow_networks(&[]).await;
    let (trigger, endpoint) = (fixture.trigger(), fixture.endpoint());
    trigger.do_send(batch([event(1, "a")]));
    fixture.accept().await;
    fixture.expect(&[1], Delivered).await;

    endpoint.do_send(batch_for(&fixture.receiver.url, [event(2, "b")]));
    let error = fixture.outcome().await.error.unwrap();
    assert!(error.text.contains("the address is not public"));
    assert_eq!(error.code, ErrorCode::NoPublicAddress);
    assert!(fixture.receiver.requests.is_empty());
}

#[actix_rt::test]
async fn a_refused_event_is_retried_no_sooner_than_the_receiver_asks() {
    let mut fixture = Fixture::start().await;
    let dispatcher = fixture.trigger();
    let started = Instant::now();
    dispatcher.do_send(batch([event(1, "a")]));
    let retry_after = BACKOFF * 5;
    let header = format!("retry-after: {}\r\n", retry_after.as_secs());
    fixture.request().await.answer_with(503, &header, "busy");

    let outcome = fixture.outcome().await;
    assert!(matches!(outcome.verdict, RetryAt(time) if time >= started + retry_after));
    assert_eq!(outcome.error_text().unwrap(), "the receiver answered HTTP 503");
    let attempt = outcome.attempt.unwrap();
    assert_eq!(attempt.status_code, Some(503));
    assert_eq!(attempt.response.unwrap(), "busy");
}

#[actix_rt::test]
async fn an_event_is_dead_when_its_last_attempt_fails() {
    let mut fixture = Fixture::start().await;
    let dispatcher = fixture.trigger();
    let mut last_try = event(1, "a");
    last_try.receipt.attempts = MAX_ATTEMPTS - 1;
    dispatcher.do_send(batch([last_try]));
    fixture.request().await.answer(500);
    fixture.expect(&[1], Dead).await;
}

#[actix_rt::test]
async fn a_dropped_dispatcher_hands_back_what_waits() {
    let mut fixture = Fixture::start().await;
    let dispatcher = fixture.trigger();
    dispatcher.do_send(batch([event(1, "a"), event(2, "b")]));
    let in_flight = fixture.request().await;

    drop(dispatcher);
    fixture.expect(&[2], HandedBack).await;
    in_flight.answer(200);
    fixture.expect(&[1], Delivered).await;
}

#[actix_rt::test]
async fn a_429_hands_back_the_events_that_wait() {
    let mut fixture = Fixture::start().await;
    let dispatcher = fixture.trigger();
    dispatcher.do_send(batch([event(1, "a"), event(2, "b")]));
    fixture.request().await.answer_with(429, "retry-after: 7\r\n", "");
    let ending = fixture.outcome().await.attempt.unwrap().ending;
    assert_eq!(ending, Ending::TooManyRequests { backoff: Duration::from_secs(7) });
    fixture.expect(&[2], HandedBack).await;
}

#[actix_rt::test]
async fn events_that_would_wait_long_for_a_token_are_handed_back() {
    let mut fixture = Fixture::start().await;
    let dispatcher = fixture.endpoint();
    let mut limited = batch_for(&fixture.receiver.url, [event(1, "a"), event(2, "b")]);
    limited.endpoint.as_mut().unwrap().rate_limit = Some(0.01);
    dispatcher.do_send(limited);
    fixture.expect(&[1, 2], HandedBack).await;
    assert!(fixture.receiver.requests.is_empty());
}
