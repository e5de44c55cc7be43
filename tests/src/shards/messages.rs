//! A shard's messages become the home's, once each and in their order.

use super::*;

#[test]
fn changes_and_calls_on_a_shard_become_messages_at_the_home_in_their_order() {
    let all = Sharded::new(Receiver::ok());
    let home = all.configure(&SENDING.replace("KEYS", "ordered_by: [id]"));
    let _engine = start(home);
    home.endpoint("acme", "/");
    all.eu.sql("INSERT INTO t VALUES (1, '0'); DO $$ BEGIN FOR n IN 1..700 LOOP UPDATE t SET v = n; END LOOP; END $$");
    all.settle();
    let values = Vec::from_iter(
        home.receiver.take().iter().map(|request| request.json()["data"]["new"]["v"].clone()),
    );
    assert_eq!(values, Vec::from_iter((0..=700).map(|n| n.to_string())));
    assert_has(&home.sql("SELECT name FROM ge.event_type"), &["t.update"]);

    all.us.sql("BEGIN; SELECT ge.send('acme', 'e', '\"undone\"'); ROLLBACK");
    for shard in all.shards() {
        assert_eq!(
            shard.sql(
                "SELECT delivery_count, deduplicated FROM ge.send('acme', 'e', '\"once\"', 'key')"
            ),
            "0|f"
        );
    }
    let id = all.us.sql("SELECT message_id FROM ge.send('acme', 'e', 'null')");
    all.settle();
    assert_eq!(arrived(home, "/data"), ["none", "once"]);
    assert_eq!(home.json(&format!("show {id}"))["tenant_id"], "acme");
    home.until("SELECT count(*) FROM ge.accepted", "0");
}

#[test]
fn a_batch_whose_shard_fails_to_commit_is_not_stored_twice() {
    let all = Sharded::new(Receiver::ok());
    let home = all.configure(&SENDING.replace("KEYS", "")).once();
    home.endpoint("acme", "/");
    all.eu.sql(
        "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no commit'; END $$;
        CREATE CONSTRAINT TRIGGER fail AFTER DELETE ON ge.outbound INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION fail()",
    );
    all.eu.insert(3);
    home.run("run --once").fails(1, &["eu: ", "no commit"]);
    // Even once retention has deleted the messages, the home remembers them.
    home.sql("DELETE FROM ge.message");
    all.eu.sql("DROP FUNCTION fail CASCADE; INSERT INTO t (v) VALUES ('4')");
    home.once();
    assert_eq!(arrived(home, "/data/new/v"), ["1", "2", "3", "4"]);
}

#[test]
fn what_is_older_than_its_tenants_erasure_is_dropped() {
    let all = Sharded::new(Receiver::ok());
    let home = all.configure(&SENDING.replace("KEYS", "")).once();
    all.eu.sql("INSERT INTO t (v) VALUES ('before')");
    home.run("tenant erase acme").ok();
    home.endpoint("acme", "/");
    all.eu.sql("INSERT INTO t (v) VALUES ('after')");
    assert_eq!(arrived(home.once(), "/data/new/v"), ["after"]);
    assert_eq!(home.sql("SELECT count(*) FROM ge.message"), "1");
}

#[test]
fn a_forwarded_row_is_transformed_on_its_shard_and_keeps_an_omitted_column_back() {
    let all = Sharded::new(Receiver::ok());
    let transform = "transform: \"SELECT jsonb_build_object('v', max(v)) FROM t\"";
    let home = all.configure(&SENDING.replace("KEYS", transform)).once();
    home.endpoint("acme", "/");
    all.eu.sql("INSERT INTO t (v) VALUES ('eu')");
    all.us.sql("INSERT INTO t (v) VALUES ('us')");
    assert_eq!(arrived(home.once(), "/data/v"), ["eu", "us"]);
    let id = home.sql("SELECT max(id) FROM ge.message");
    assert_eq!(home.json(&format!("show {id}"))["body"]["data"]["v"], "us");

    all.configure(&format!(
        "{} --- entities: {{ public.t: {{ columns: {{ v: {{ omit: true }} }} }} }}",
        SENDING.replace("KEYS", "")
    ))
    .once();
    all.eu.sql("INSERT INTO t (v) VALUES ('secret')");
    assert_eq!(home.once().receiver.take()[0].json()["data"]["new"], json!({"id": 2}));
}

#[test]
fn messages_keep_their_shape_while_only_some_shards_are_migrated() {
    let all = Sharded::new(Receiver::ok());
    let home = all.configure(&SENDING.replace("KEYS", ""));
    let _engine = start(home);
    home.endpoint("acme", "/");
    home.run("pause _webhooks").ok();
    all.eu.sql("ALTER TABLE t RENAME v TO w; INSERT INTO t (w) VALUES ('ahead')");
    all.eu.until("SELECT count(*) FROM ge.outbound", "0");

    // A new instance copies each shard's layout again, and that of `us` last.
    all.us.sql("INSERT INTO t (v) VALUES ('behind')");
    home.once();
    home.run("resume _webhooks").ok();
    all.settle();
    assert_eq!(arrived(home, "/data/new/v"), ["ahead", "behind"]);
}
