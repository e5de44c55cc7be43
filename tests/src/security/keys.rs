//! A key is added, rotated, mistyped and removed, and nothing is lost.

use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::Signal;

use super::{KEY, NEW_KEY, keys};
use crate::support::*;

/// Instances that choose a key at the same moment each store a row for it.
const KEY_IN_USE: &str = "SELECT DISTINCT id FROM ge.sealing_key";

fn create_endpoints(world: &World, count: usize) {
    world.sql(&format!(
        r#"SELECT ge.create_endpoint('t' || g, '{}', NULL, '{SECRET}', headers => '{{"x-key": "k"}}') FROM generate_series(1, {count}) g"#,
        world.receiver.url
    ));
}

fn reload(engine: &Engine) {
    let reloads = || engine.process.log().matches("reloaded").count();
    let before = reloads();
    engine.process.signal(Signal::SIGHUP);
    eventually("the reload", || reloads() > before);
}

#[test]
fn three_instances_take_a_key_and_rotate_it_under_load_with_no_failure() {
    let world = World::new();
    let file = |keys: &str| world.webhooks(&format!("listen: '127.0.0.1:0', {keys}"));
    let instances = [(); 3].map(|()| file("").start_with_api_token());
    create_endpoints(&world, 600);
    let is_over = AtomicBool::new(false);
    let sent = std::thread::scope(|scope| {
        let load = scope.spawn(|| {
            let (session, mut sent) = (world.session(), 0);
            while !is_over.load(Ordering::Relaxed) {
                let (_, api) = &instances[sent / 10 % 3];
                api.expect(204, &format!("PATCH /app/t1/endpoint/{}/headers", session.sql("SELECT id FROM ge.endpoint WHERE tenant_id = 't1'")), json!({"headers": {"x-key": "k"}}));
                session.sql("SELECT ge.send('t1', 'e', '{}'); SELECT ge.send('t' || 1 + (random() * 599)::int, 'e', '{}') FROM generate_series(1, 9)");
                sent += 10;
                world.receiver.wait(sent);
            }
            sent
        });
        let stop = StopOnDrop(&is_over);
        let mut former = String::new();
        for next in [&[KEY][..], &[NEW_KEY, KEY]] {
            file(&keys(next));
            assert_eq!(world.json("status")["sealing"]["instances_without_key"], 3);
            for (engine, _) in &instances[..2] {
                reload(engine);
            }
            // Each command is a chance for the key to be chosen too early.
            world.run(&format!("endpoint create other {}", world.receiver.url)).ok();
            let waiting = &world.json("status")["sealing"];
            assert_eq!(waiting["instances_without_key"], 1);
            assert!(waiting["endpoints_left"].as_u64().unwrap() > 600);
            assert_eq!(world.sql(KEY_IN_USE), former);

            reload(&instances[2].0);
            eventually("the endpoints to move", || {
                world.json("status")["sealing"]["endpoints_left"] == 0
            });
            former = world.sql(KEY_IN_USE);
            assert_eq!(waiting["key_id"], former);
        }
        file(&keys(&[NEW_KEY]));
        instances.iter().for_each(|(engine, _)| reload(engine));
        drop(stop);
        load.join().unwrap()
    });
    world.settle();
    assert_eq!(
        world.sql("SELECT status, attempts, count(*) FROM ge.event GROUP BY 1, 2"),
        format!("delivered|1|{sent}")
    );
    assert!(
        world
            .receiver
            .requests()
            .iter()
            .all(|request| request.verifies(SECRET) && request.header("x-key") == "k")
    );
    assert_has(&world.run("status").ok(), &["0 endpoints left to seal"]);
    assert_eq!(
        world.sql(
            "SELECT count(*) FROM ge.audit WHERE action <> 'endpoint.create' AND tenant_id <> 't1'"
        ),
        "0"
    );
}

struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn a_wrong_or_missing_key_holds_events_back_and_seals_nothing() {
    let world = World::new();
    world.webhooks(&keys(&[KEY])).once();
    create_endpoints(&world, 1);
    let key = world.once().sql(KEY_IN_USE);
    let message = world.sql("SELECT message_id FROM ge.send('t1', 'e', '{}')");
    let id = world.sql("SELECT id FROM ge.endpoint");
    let stored = world.sql("SELECT sealed FROM ge.endpoint");
    world.endpoint("other", "/other");
    for wrong in [keys(&[NEW_KEY]), String::new()] {
        let (engine, api) = world.start_api(&wrong);
        engine.process.says(&format!("endpoints with the encryption key {key} are due"));
        let advice = format!("the key {key} is not in webhooks.encryption_keys");
        assert_has(&world.run("status").ok(), &[&advice, "add it to the file", &id]);
        assert_has(&world.run("check").stderr, &[&advice]);
        assert_has(&world.run(&format!("show {message}")).ok(), &[&advice]);

        world.run(&format!("endpoint rotate t1 {id}")).fails(1, &[&key, "add it there"]);
        api.expect(503, "POST /app/t1/endpoint", json!({"url": world.receiver.url}));
        api.expect(503, &format!("GET /app/t1/endpoint/{id}/secret"), "");
        api.expect(
            200,
            &format!("PATCH /app/t1/endpoint/{id}"),
            json!({"description": "needs no key"}),
        );
        world.sql("SELECT ge.send('other', 'e', '{}')");
        world.until("SELECT count(*) FROM ge.event WHERE status = 'pending'", "1");
        engine.stop();
        assert_eq!(world.sql("SELECT sealed FROM ge.endpoint WHERE sealed <> '{}'"), stored);
    }
    assert_eq!(world.receiver.take().len(), 2);
    assert!(world.webhooks(&keys(&[KEY])).once().receiver.take()[0].verifies(SECRET));
    assert_eq!(world.sql("SELECT DISTINCT status, attempts FROM ge.event"), "delivered|1");
}

#[test]
fn after_a_key_is_lost_new_credentials_let_another_take_over() {
    let world = World::new();
    world.webhooks(&keys(&[KEY])).once();
    create_endpoints(&world, 2);
    let lost = world.once().sql(KEY_IN_USE);
    world.sql("SELECT ge.send('t1', 'e', '{}')");
    let _engine = world.webhooks(&keys(&[NEW_KEY])).start();
    let secret = world.sql(
        r#"SELECT (ge.rotate_endpoint_secret(tenant_id, id, '0')).secret FROM ge.endpoint ORDER BY tenant_id"#,
    );
    world.sql(r#"SELECT ge.update_endpoint(tenant_id, id, '{"headers": {}}') FROM ge.endpoint"#);
    assert!(world.receiver.wait(1)[0].verifies(secret.lines().next().unwrap()));
    world.until(&format!("SELECT id <> '{lost}' FROM ge.sealing_key"), "t");
    world.until_sealed();
}

#[test]
fn unseal_waits_for_the_instances_to_stop_and_gives_back_what_was_stored() {
    let world = World::new();
    world.webhooks("").once();
    create_endpoints(&world, 501);
    world.sql(r#"SELECT ge.update_endpoint(tenant_id, id, '{"url": "https://a:b@example.com/"}'), ge.rotate_endpoint_secret(tenant_id, id) FROM ge.endpoint"#);
    let stored = || world.sql("SELECT e::text FROM ge.endpoint e ORDER BY id");
    let before = stored();
    let engine = world.webhooks(&keys(&[KEY])).start();
    world.until_sealed();
    world.run("unseal").fails(1, &["1 running instance", "stop"]);
    engine.stop();
    world
        .webhooks(&keys(&[NEW_KEY]))
        .run("unseal")
        .fails(1, &["not in `webhooks.encryption_keys`"]);
    world.webhooks("encryption_keys: ['${UNSET}']").run("unseal").fails(1, &["is unset"]);
    world.run("endpoint create acme https://example.com/").fails(1, &["is unset"]);
    assert_eq!(world.json("status")["sealing"]["endpoints_left"], 0);

    assert_has(&world.webhooks(&keys(&[KEY])).run("unseal").ok(), &["501 endpoints"]);
    assert_eq!(stored(), before);
    assert!(world.webhooks("").json("status").get("sealing").is_none());
    world.run("endpoint create acme https://example.com/").ok();
    assert_eq!(world.json("audit --action database")[0]["action"], "database.unseal");
}

#[test]
fn a_copy_is_adopted_without_the_originals_key() {
    let world = World::new();
    world.webhooks(&keys(&[KEY])).once();
    world.run("endpoint create acme https://a:b@example.com/ --header x-key:k").ok();
    world.webhooks("").run("adopt --yes").ok();
    assert_eq!(
        world.sql("SELECT url, sealed, key_ids FROM ge.endpoint"),
        "https://example.com/|{}|{clear}"
    );
    world.run("endpoint create acme https://example.com/").ok();
}

#[test]
fn a_key_that_is_none_is_refused_without_being_shown() {
    let world = World::new();
    for (list, says) in
        [("[hunter2]", "graphpg-events secret"), ("['${NONE:-}']", "the list is empty")]
    {
        let error = world
            .webhooks(&format!("encryption_keys: {list}"))
            .run("check")
            .fails(2, &["encryption_keys", says]);
        assert!(!error.contains("hunter2"));
    }
}
