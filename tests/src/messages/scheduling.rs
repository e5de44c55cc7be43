//! Messages with `deliver_at`.

use super::*;

const SEND: &str = "SELECT message_id FROM ge.send('acme', 'e', '\"later\"', deliver_at => now() + interval '1 hour')";

#[test]
fn a_running_engine_sends_it_at_its_time_to_the_endpoints_of_the_call() {
    let (world, _) = with_endpoint(Receiver::ok(), "");
    let _engine = world.start();
    let due: f64 = world
        .sql("SELECT extract(epoch FROM at) FROM (SELECT now() + interval '1 s') t (at), ge.send('acme', 'e', '1', deliver_at => at)")
        .parse()
        .unwrap();
    world.endpoint("acme", "/too-late");
    world.settle();
    let [request] = &world.receiver.take()[..] else { panic!("one request") };
    assert!(request.at.duration_since(std::time::UNIX_EPOCH).unwrap().as_secs_f64() >= due);
}

#[test]
fn nothing_brings_it_forward_and_retention_spares_it() {
    let (world, kept) = with_endpoint(Receiver::ok(), "");
    let [missed, added] = ["/missed", "/added"].map(|path| world.endpoint("acme", path));
    patch(&world, &missed, r#"{"enabled": false}"#);
    patch(&world, &added, r#"{"event_types": ["other"]}"#);
    let message = world.sql(SEND);
    // An outage that is over by its time does not cost the endpoint the message.
    patch(&world, &kept, r#"{"enabled": false}"#);
    world.sql("UPDATE ge.message SET created_at = now() - interval '30 days'");
    world.once();
    for id in [&kept, &missed] {
        patch(&world, id, r#"{"enabled": true}"#);
        world.sql(&format!("SELECT ge.recover_endpoint('acme', '{id}', '-infinity')"));
    }
    world.sql(&format!("SELECT ge.resend('acme', '{added}', '{message}'), ge.replay(ARRAY(SELECT id FROM ge.event))"));
    world.sql(
        "UPDATE ge.event SET status = 'dead'; SELECT ge.replay(ARRAY(SELECT id FROM ge.event))",
    );
    assert_eq!(arrived(world.once()), "");
    world.sql("UPDATE ge.event SET status = 'dead'; UPDATE ge.event SET status = 'pending', deliver_at = now()");
    assert_eq!(arrived(world.once()), "");
    assert_eq!(world.sql("SELECT bool_or(ge.cancel(id)) FROM ge.event"), "f");
    an_hour_passes(&world);
    assert_eq!(arrived(world.once()), "later later later");
}

#[test]
fn one_that_only_a_disabled_endpoint_has_missed_outlives_retention() {
    let (world, id) = with_endpoint(Receiver::ok(), "");
    patch(&world, &id, r#"{"enabled": false}"#);
    world.sql(&format!("{SEND}; SELECT ge.send('acme', 'e', '0'); UPDATE ge.message SET created_at = now() - interval '30 days'"));
    assert_eq!(world.once().sql("SELECT payload FROM ge.message"), "\"later\"");
}

#[test]
fn it_dies_at_its_time_if_the_endpoint_is_still_disabled_and_a_recovery_goes_by_that_time() {
    let (world, id) = with_endpoint(Receiver::ok(), "");
    world.sql(&format!("{SEND}; UPDATE ge.event SET created_at = now() - interval '30 days'"));
    patch(&world, &id, r#"{"enabled": false}"#);
    assert_eq!(world.once().sql("SELECT status FROM ge.event"), "pending");
    an_hour_passes(&world);
    assert_eq!(world.once().sql("SELECT status FROM ge.event"), "dead");
    patch(&world, &id, r#"{"enabled": true}"#);
    assert_eq!(
        world.sql(&format!("SELECT ge.recover_endpoint('acme', '{id}', now() - interval '1 day')")),
        "1"
    );
    assert_eq!(arrived(world.once()), "later");
}
