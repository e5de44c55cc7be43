//! Endpoints' filters. The crate `filter` has the tests of what matches.

use graphpg_events_filter::Filter;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;

#[test]
fn what_does_not_match_is_skipped_and_holds_up_no_key() {
    let (world, id) = with_endpoint(Receiver::ok(), "format: cloudevents");
    patch(&world, &id, r#"{"filter": {"total": {"$gte": 9007199254740993}}}"#);
    world.sql(
        "SELECT ge.send('acme', 'e', jsonb_build_object('total', (9007199254740990 + n % 4)::text), ordering_key => 'k')
        FROM generate_series(1, 8) n",
    );
    assert_eq!(arrived(world.once()), "{total:9007199254740993} {total:9007199254740993}");
    assert_eq!(
        world.sql("SELECT status, skip_reason, attempts, count(*) FROM ge.event GROUP BY 1, 2, 3 ORDER BY 2"),
        "delivered|filtered|0|6\ndelivered||1|2"
    );

    // What a tenant asks for by name goes out all the same.
    world.sql(&format!(
        "SELECT ge.resend('acme', '{id}', min(id)) FROM ge.message; SELECT ge.send_test('acme', '{id}', 'e', '1')"
    ));
    assert_eq!(world.once().receiver.take().len(), 2);
}

#[test]
fn a_running_engine_follows_a_changed_filter() {
    let (world, id) = with_endpoint(Receiver::ok(), "");
    let _engine = world.start();
    for (filter, expected) in [(r#"{"$gt": 1}"#, "2"), (r#"{"$lt": 2}"#, "1"), ("{}", "1 2")] {
        patch(&world, &id, &format!(r#"{{"filter": {filter}}}"#));
        world.sql("SELECT ge.send('acme', 'e', to_jsonb(n), ordering_key => 'k') FROM generate_series(1, 2) n");
        world.settle();
        assert_eq!(arrived(&world), expected);
    }
}

#[test]
fn a_filter_sees_only_what_the_tenant_is_sent() {
    let world = World::new();
    world.sql("ALTER TABLE t ADD tenant text DEFAULT 'acme', ADD card_token text DEFAULT 's', ADD margin int DEFAULT 1");
    world.configure(
        "webhooks: { allow_networks: [127.0.0.1] }, triggers: { t: { table: t, include: [v, card_token, margin],
            send: { tenant_column: tenant, event_type: e }, transform: \"SELECT (event -> 'new') - 'margin'\" } }
        --- entities: { t: { columns: { card_token: { omit: true } } } }",
    );
    world.once();
    for field in ["v", "margin", "cardToken", "card_token", "tenant", "new"] {
        patch(
            &world,
            &world.endpoint("acme", &format!("/{field}")),
            &format!(r#"{{"filter": {{"{field}": {{"$exist": true}}}}}}"#),
        );
    }
    world.insert(1);
    assert_eq!(
        Vec::from_iter(world.once().receiver.take().into_iter().map(|request| request.path)),
        ["/v"]
    );
}

#[test]
fn a_bad_filter_is_refused_with_its_cause() {
    let (world, id) = with_endpoint(Receiver::ok(), "");
    let sized = |size: usize| format!(r#"{{"a": "\" {}", "b": [1, 2]}}"#, "x".repeat(size - 21));
    patch(&world, &id, &format!(r#"{{"filter": {}}}"#, sized(4096)));
    for (filter, cause) in [
        (r#"{"a": {"$regex": "x"}}"#, "unknown operator '$regex'"),
        (r#"{"$or": [{"a": {"$in": 1}}]}"#, "gives $in a wrong operand: give it a list"),
        ("[1]", "not a JSON object"),
        (r#"{"a": 1e99999}"#, "more than 4 KiB"),
        (&sized(4097), "more than 4 KiB"),
        (&format!("{}1{}", r#"{"a":"#.repeat(9), "}".repeat(9)), "more than 8 levels"),
    ] {
        assert_has(
            &world.refusal(&format!(
                "SELECT ge.create_endpoint('acme', 'http://a', filter => '{filter}')"
            )),
            &[cause],
        );
    }
}

#[test]
fn the_database_and_the_engine_accept_the_same_filters() {
    fn value(random: &mut StdRng, levels: u32) -> String {
        const KEYS: [&str; 14] = [
            "a",
            "b",
            "c",
            "a",
            "$eq",
            "$neq",
            "$gt",
            "$in",
            "$startsWith",
            "$exist",
            "$and",
            "$or",
            "$not",
            "$x",
        ];
        match random.random_range(0..10) {
            0..7 if levels > 0 => {
                format!(r#"{{"{}": {}}}"#, KEYS.choose(random).unwrap(), value(random, levels - 1))
            }
            7 if levels > 0 => format!("[{}]", value(random, levels - 1)),
            _ => (*["1", "\"s\"", "true", "null", "[]", "{}"].choose(random).unwrap()).into(),
        }
    }
    let (world, _) = with_endpoint(Receiver::ok(), "");
    let (mut random, mut accepted) = (StdRng::seed_from_u64(1), 0);
    for _ in 0..600 {
        let depth = random.random_range(0..8);
        let filter =
            format!("{}{}{}", r#"{"a":"#.repeat(depth), value(&mut random, 4), "}".repeat(depth));
        let is_accepted = world.try_sql(&format!("SELECT ge.check_filter('{filter}')")).is_ok();
        assert_eq!(filter.parse::<Filter>().is_ok(), is_accepted, "{filter}");
        accepted += usize::from(is_accepted);
    }
    assert!((100..500).contains(&accepted), "{accepted}");
}

#[test]
fn a_filter_is_measured_as_the_engine_gets_it_in_any_encoding() {
    let world = World::on(server(), "ENCODING 'LATIN1' LOCALE 'C'", Receiver::ok());
    let id = world.webhooks("").once().endpoint("acme", "/");
    let filter = |letters: usize| format!(r#"{{"filter": {{"$neq": "{}"}}}}"#, "é".repeat(letters));
    assert_has(
        &world.refusal(&format!("SELECT ge.update_endpoint('acme', '{id}', '{}')", filter(3000))),
        &["4 KiB"],
    );
    patch(&world, &id, &filter(2000));
    world.sql(
        "SELECT ge.send('acme', 'e', to_jsonb(repeat('é', n))) FROM generate_series(1999, 2000) n",
    );
    assert_eq!(arrived(world.once()), "é".repeat(1999));
}
