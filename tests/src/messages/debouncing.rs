//! Messages with `debounce`.

use super::*;

/// Sends a message for each word, with the key `k`. Its first letter is its type, and all but `x` are debounced.
fn send(world: &World, words: &str) {
    world.sql(&format!(
        "SELECT ge.send('acme', left(word, 1), to_jsonb(word), ordering_key => 'k',
            debounce => CASE WHEN left(word, 1) <> 'x' THEN interval '1 hour' END) FROM string_to_table('{words}', ' ') word"
    ));
}

const FATES: &str =
    "SELECT string_agg(concat(payload #>> '{}', ':' || skip_reason), ' ' ORDER BY e.order_seq)
    FROM ge.event e JOIN ge.message m ON m.id = message_id";

#[test]
fn a_message_waits_and_then_the_last_that_directly_follows_it_goes_out() {
    let (world, _) = with_endpoint(Receiver::ok(), "");
    send(&world, "a1 a2 b3 a4 x5 a6");
    assert_eq!(arrived(world.once()), "");
    an_hour_passes(&world);
    send(&world, "a7 b8");
    let engine = world.start();
    let requests = world.receiver.wait(5);
    world.until("SELECT count(*) FROM ge.event WHERE status = 'pending'", "1");
    assert_eq!(arrived(&world), "a2 b3 a4 x5 a7");
    assert_eq!(requests[0].id(), world.sql("SELECT id FROM ge.message WHERE payload = '\"a2\"'"));
    assert_eq!(world.sql(FATES), "a1:merged a2 b3 a4 x5 a6:merged a7 b8");
    eventually("the skips to be counted", || engine.metric("deliveries_total", "skipped") == 2.0);
}

#[test]
fn a_group_is_fixed_before_its_first_request() {
    let gate = Gate::default();
    let (world, _) = with_endpoint(failing_until(&gate), "retry: { backoff: 30m }");
    send(&world, "a1 a2");
    an_hour_passes(&world);
    assert_eq!(arrived(world.once()), "a2");
    gate.open();
    send(&world, "a3 a4");
    an_hour_passes(&world);
    assert_eq!(arrived(world.once()), "a2 a4");
}

#[test]
fn a_group_holds_only_what_passes_each_endpoints_filter() {
    let (world, id) = with_endpoint(Receiver::ok(), "");
    world.endpoint("acme", "/all");
    patch(&world, &id, r#"{"filter": {"$endsWith": "+"}}"#);
    send(&world, "a1 a2+ a3 a4+ a5 b6");
    an_hour_passes(&world);
    let requests = world.once().receiver.take();
    let at = |path: &str| data_of(requests.iter().filter(|request| request.path == path));
    assert_eq!((at("/"), at("/all")), ("a4+".into(), "a5 b6".into()));
    assert_eq!(
        world.sql(&format!("{FATES} WHERE endpoint_id = '{id}'")),
        "a1:filtered a2+:merged a3:filtered a4+ a5:filtered b6:filtered"
    );
}

#[test]
fn a_burst_of_many_pages_is_one_request() {
    for (filter, count, padding) in [("null", 5200, 0), (r#"{"n": {"$lt": 30}}"#, 31, 100_000)] {
        let (world, id) = with_endpoint(Receiver::ok(), "");
        patch(&world, &id, &format!(r#"{{"filter": {filter}}}"#));
        world.sql(&format!(
            "SELECT count(ge.send('acme', 'e', jsonb_build_object('n', n, 'padding', repeat('p', {padding})), ordering_key => 'k',
                debounce => '1 hour')) FROM generate_series(1, {count}) n;
            UPDATE ge.event SET deliver_at = clock_timestamp() WHERE order_seq = (SELECT min(order_seq) FROM ge.event)"
        ));
        let numbers =
            Vec::from_iter(world.once().bodies().into_iter().map(|body| body["data"]["n"].clone()));
        assert_eq!(numbers, [if padding == 0 { count } else { 29 }]);
    }
}

#[test]
fn no_writer_waits_for_another_and_a_locked_event_holds_up_only_what_follows_it() {
    let (world, _) = with_endpoint(Receiver::ok(), "");
    send(&world, "a1 a2");
    an_hour_passes(&world);
    let other = world.session();
    other.sql(
        "BEGIN; SELECT FROM ge.event ORDER BY order_seq DESC LIMIT 1 FOR UPDATE;
        SELECT ge.send('acme', 'a', '\"undone\"', ordering_key => 'k', debounce => '0')",
    );
    send(&world, "a3");
    world.sql("SELECT ge.send('acme', 'a', '\"apart\"', ordering_key => 'j', debounce => '0')");
    let _engine = world.start();
    world.receiver.wait(2);
    world.receiver.take();
    other.sql("ROLLBACK");
    world.settle();
    assert_eq!(arrived(&world), "a3");
}

#[test]
fn a_recovery_merges_what_was_missed_and_a_resend_does_not() {
    let (world, id) = with_endpoint(Receiver::ok(), "");
    send(&world, "a1");
    patch(&world, &id, r#"{"enabled": false}"#);
    send(&world, "a2 a3");
    patch(&world, &id, r#"{"enabled": true}"#);
    world.sql(&format!("SELECT ge.recover_endpoint('acme', '{id}', '-infinity')"));
    assert_eq!(arrived(world.once()), "a3");
    world.sql(&format!("SELECT ge.resend('acme', '{id}', id) FROM ge.message"));
    assert_eq!(arrived(world.once()), "a1 a2 a3");
    assert_eq!(world.sql(FATES), "a1 a2 a3");
}

#[test]
fn a_recovery_leaves_out_a_state_that_a_later_one_has_replaced() {
    let (world, id) = with_endpoint(Receiver::ok(), "");
    send(&world, "a1");
    patch(&world, &id, r#"{"enabled": false}"#);
    send(&world, "a2 b3");
    patch(&world, &id, r#"{"enabled": true}"#);
    send(&world, "a4");
    an_hour_passes(&world);
    world.once().sql(&format!("SELECT ge.recover_endpoint('acme', '{id}', '-infinity')"));
    assert_eq!(arrived(world.once()), "a4 b3");
}

#[test]
fn a_group_ends_with_what_was_there_when_its_merging_began() {
    let (world, id) = with_endpoint(Receiver::ok(), "");
    patch(&world, &id, r#"{"filter": {"n": {"$gt": 0}}}"#);
    // Each page has two messages, and those from the fourth on seem to come while the first pages are merged.
    world.sql(
        "SELECT count(ge.send('acme', 'e', jsonb_build_object('n', n, 'padding', repeat('p', 600000)), ordering_key => 'k', debounce => '0'))
        FROM generate_series(1, 5) n;
        UPDATE ge.event SET created_at = 'infinity' WHERE order_seq > 3",
    );
    assert_eq!(
        Vec::from_iter(world.once().bodies().into_iter().map(|body| body["data"]["n"].clone())),
        [4, 5]
    );
}

#[test]
fn a_filter_that_cannot_be_applied_for_now_splits_no_group() {
    let (world, id) = with_endpoint(Receiver::ok(), "");
    world.sql(r#"UPDATE ge.endpoint SET filter = '{"$x": 1}'"#);
    send(&world, "a1 a2 a3");
    an_hour_passes(&world);
    assert_has(
        &world.once().sql("SELECT attempts, last_error FROM ge.event"),
        &["0|its body cannot be made for now"],
    );
    patch(&world, &id, r#"{"filter": {"$startsWith": "a"}}"#);
    an_hour_passes(&world);
    assert_eq!(arrived(world.once()), "a3");
}
