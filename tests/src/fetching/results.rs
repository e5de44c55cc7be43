//! What a result does, and what the lack of one does.

use super::*;

const ATTEMPTS: &str = "SELECT status_code, error FROM ge.attempt ORDER BY attempted_at";

#[test]
fn a_failure_is_retried_and_kept_without_its_secrets() {
    let (world, engine, fetcher) = start("retry: { max_attempts: 2, backoff: 1ms }");
    send(&world, 1, "");
    let first = fetcher.next(1);
    let result =
        json!({"receipt": first[0]["receipt"], "status": 500, "response": format!("not {SECRET}")});
    fetcher.poll(json!({"limit": 0, "results": [result]}));
    assert_eq!(
        world.sql("SELECT status, attempts, response FROM ge.event"),
        "pending|1|not whsec_********"
    );
    let second = fetcher.next(1);
    assert_eq!(first[0]["headers"]["webhook-id"], second[0]["headers"]["webhook-id"]);
    fetcher.report(&second, 404);
    assert_eq!(
        world.sql(ATTEMPTS),
        "500|the receiver reported HTTP 500\n404|the receiver reported HTTP 404"
    );
    world.until("SELECT status, failing_since IS NOT NULL FROM ge.event, ge.endpoint", "dead|t");
    eventually("the metrics", || engine.metric("deliveries_total", "\"dead\"") == 1.0);

    world.sql(&format!(
        "SELECT ge.recover_endpoint('acme', '{}', now() - interval '1 hour')",
        fetcher.id
    ));
    fetcher.report(&fetcher.next(1), 204);
    world.until("SELECT status, failing_since IS NULL FROM ge.event, ge.endpoint", "delivered|t");
    eventually("the metrics", || engine.metric("deliveries_total", "\"delivered\"") == 1.0);
    assert_eq!(engine.metric("delivery_lag_seconds_count", ""), 0.0);
}

#[test]
fn a_429_holds_the_endpoint_back_and_a_410_disables_it() {
    let (world, _engine, fetcher) = start("retry: { backoff: 1h }");
    (1..=4).for_each(|number| send(&world, number, ""));
    let fetched = fetcher.poll(json!({"limit": 3}));
    fetcher.report(&fetched[..1], 429);
    world.sql("UPDATE ge.throttle SET until = until + interval '1 hour'");
    assert_eq!(data(&fetcher.now()), "");
    fetcher.report(&fetched[1..2], 410);
    world.until("SELECT disabled_reason FROM ge.endpoint", "it answered 410 Gone");
    assert_eq!(data(&fetcher.poll(json!({"results": results(&fetched[2..], 200)}))), "");
    assert_has(&fetcher.api.expect(409, &fetcher.route(), "").to_string(), &["disabled"]);
    world.until(
        "SELECT string_agg(status, ' ' ORDER BY id) FROM ge.event",
        "dead dead delivered dead",
    );
}

#[test]
fn no_result_in_time_is_a_failed_attempt_and_a_late_one_changes_nothing() {
    let (world, _engine, fetcher) = start("fetch_timeout: 1s, retry: { backoff: 1ms }");
    send(&world, 1, ", ordering_key => 'k'");
    send(&world, 2, ", ordering_key => 'k'");
    let first = fetcher.next(1);
    world.until("SELECT sum(attempts) FROM ge.event", "1");
    fetcher.report(&first, 200);
    assert_eq!(
        world.sql(ATTEMPTS),
        "|timeout: it was fetched, and no result was reported within 1s"
    );
    assert_eq!(data(&fetcher.next(1)), "1");
    fetcher.report(&first, 200);
    assert_eq!(data(&fetcher.next(1)), "1");
}

#[test]
fn any_instance_takes_a_result_or_times_it_out_after_a_crash() {
    let (world, first, fetcher) = start("fetch_timeout: 1h, retry: { backoff: 1h }");
    (1..=3).for_each(|number| send(&world, number, ""));
    let fetched = fetcher.next(3);
    drop(first);
    let (second, _) = world.start_with_api_token();
    let fetcher = fetcher.at(&second);
    assert_eq!(data(&fetcher.now()), "");
    assert_eq!(world.sql("SELECT bool_or(ge.cancel_message('acme', id)) FROM ge.message"), "f");
    fetcher.report(&fetched[..1], 200);
    fetcher.report(&fetched[..1], 500);
    world.sql("DELETE FROM ge.event WHERE id = (SELECT id FROM ge.event ORDER BY id DESC LIMIT 1)");
    drop(second);

    world.sql("UPDATE ge.lease SET fetched_at = fetched_at - interval '1 hour'");
    let _third = world.start_with_api_token();
    world.until(LEASED, "0");
    assert_eq!(
        world.sql("SELECT status, attempts, error_code FROM ge.event ORDER BY id"),
        "delivered|1|\npending|1|timeout"
    );
    assert_eq!(world.sql("SELECT count(*) FROM ge.attempt"), "2");
}

#[test]
fn a_result_for_a_locked_event_is_asked_for_again() {
    let (world, _engine, fetcher) = start("");
    send(&world, 1, "");
    let (fetched, holder) = (fetcher.next(1), world.session());
    holder.sql("BEGIN; SELECT FROM ge.event FOR UPDATE");
    fetcher.api.expect(503, &fetcher.route(), json!({"results": results(&fetched, 200)}));
    holder.sql("COMMIT");
    fetcher.report(&fetched, 200);
    assert_eq!(world.sql(ATTEMPTS), "200|");
}

#[test]
fn a_reply_that_the_encoding_cannot_hold_is_still_recorded() {
    let world = World::on(server(), "ENCODING LATIN1 LOCALE 'C'", Receiver::ok());
    let (_engine, api) = world.start_api("");
    let fetcher = Fetcher::new(&world, &api, "acme");
    send(&world, 1, "");
    let result =
        json!({"receipt": fetcher.next(1)[0]["receipt"], "status": 500, "response": "no €"});
    fetcher.poll(json!({"limit": 0, "results": [result]}));
    assert_eq!(world.sql("SELECT response FROM ge.event"), "no ?");
}

#[test]
fn an_endpoint_is_disabled_only_if_nobody_fetches_while_its_events_wait() {
    let world = World::new();
    world.webhooks("listen: '127.0.0.1:0', disable_after: 1h").once();
    let tenants = "unnest('{left, fetched, idle, paused, later}'::text[]) tenant";
    world.sql(&format!(
        "SELECT ge.create_endpoint(tenant, 'poll:') FROM {tenants};
        SELECT ge.send(tenant, 'e', '1') FROM {tenants} WHERE tenant <> 'idle';
        SELECT ge.pause(id) FROM ge.endpoint WHERE tenant_id = 'paused';
        UPDATE ge.endpoint SET changed_at = now() - interval '2 hours';
        UPDATE ge.endpoint_options SET fetched_at = now() - interval '10 minutes' WHERE tenant_id = 'fetched';
        UPDATE ge.event SET deliver_at = now() - interval '2 hours' WHERE endpoint_id IN (SELECT id FROM ge.endpoint WHERE tenant_id <> 'later')"
    ));
    let overdue = "SELECT tenant_id FROM ge.fetch_deadlines('{}', 1, 3600) JOIN ge.endpoint ON id = endpoint_id WHERE due_in <= 0";
    assert_eq!(world.sql(overdue), "left");

    let _engine = world.start_api("disable_after: 1s");
    let left = "SELECT disabled_reason, status FROM ge.endpoint p JOIN ge.event ON endpoint_id = p.id WHERE tenant_id = 'left'";
    world.until(left, "nobody has fetched for longer than webhooks.disable_after|dead");
    world.until(
        "SELECT string_agg(tenant_id, ' ' ORDER BY tenant_id) FROM ge.endpoint WHERE enabled",
        "idle paused",
    );
}

#[test]
fn a_result_does_not_decide_for_an_event_that_was_changed_after_its_fetch() {
    let (world, _engine, fetcher) = start("");
    send(&world, 1, "");
    send(&world, 2, ", ordering_key => 'k'");
    let fetched = fetcher.next(2);
    world.sql("UPDATE ge.event SET attempts = 0");
    fetcher.report(&fetched, 200);
    assert_eq!(
        world.sql("SELECT count(*), (SELECT count(*) FROM ge.attempt) FROM ge.pending_event"),
        "2|2"
    );
    fetcher.report(&fetcher.next(2), 200);
    assert_eq!(world.sql("SELECT count(*) FROM ge.pending_event"), "0");
}

#[test]
fn a_transform_that_is_stuck_keeps_no_result_waiting() {
    let (world, _engine, fetcher) = start(
        r#"timeout: 1h, default_version: v, versions: { v: { transform: "SELECT event FROM pg_advisory_xact_lock_shared(7)" } }"#,
    );
    send(&world, 1, "");
    let (first, holder) = (fetcher.next(1), world.session());
    holder.sql("SELECT pg_advisory_lock(7)");
    send(&world, 2, "");
    let stuck = fetcher.clone();
    let stuck = std::thread::spawn(move || stuck.next(1));
    world.until_blocked(1);
    fetcher.report(&first, 200);
    drop(holder);
    assert_eq!(data(&stuck.join().unwrap()), "2");
}
