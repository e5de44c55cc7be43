//! Messages that a shard has taken, and that the home cannot store.

use super::*;

#[test]
fn a_message_that_the_home_cannot_store_dies_alone_and_can_be_seen_and_discarded() {
    let mut all = Sharded::new(Receiver::ok());
    all.home = World::on(server(), "ENCODING LATIN1 LOCALE 'C'", Receiver::ok());
    all.home.sql("DROP TABLE t");
    let home = all.configure(&SENDING.replace("KEYS", "")).once();
    home.endpoint("acme", "/");
    all.eu.sql(
        "SELECT ge.send('acme', 'e', to_jsonb(v)) FROM unnest('{a,b,€,c}'::text[]) v;
        INSERT INTO t (v) VALUES ('€'); SELECT ge.send('€', 'e', '1'); SELECT ge.send('acme', 'e', '\"d\"')",
    );
    assert_eq!(arrived(home.once(), "/data"), ["a", "b", "c", "d"]);

    let dead = home.json("list --status dead");
    assert_eq!(dead.as_array().unwrap().len(), 3);
    let event = dead[2]["id"].as_str().unwrap();
    let shown = home.run(&format!("show {event}")).ok();
    assert_has(&shown, &["acme", "the home cannot store", "LATIN1", "€"]);
    home.run(&format!("discard {event}")).ok();
    assert_eq!(all.eu.sql("SELECT count(*) FROM ge.event"), "2");

    home.run("tenant erase acme").ok();
    home.once();
    assert_eq!(all.eu.sql("SELECT tenant_id FROM ge.message"), "€");
}

#[test]
fn a_message_that_is_nested_too_deeply_for_the_home_can_be_replayed_once_it_is_not() {
    let all = Sharded::new(Receiver::ok());
    let home = all.configure(&SENDING.replace("KEYS", "")).once();
    home.endpoint("acme", "/");
    home.sql(&format!("ALTER DATABASE {} SET max_stack_depth = '200kB'", home.name));
    all.eu.sql(
        "SELECT ge.send('acme', 'deep', (repeat('[', 5000) || repeat(']', 5000))::jsonb, 'key', '{eu}');
        SELECT ge.send('acme', 'e', '\"after\"')",
    );
    assert_eq!(arrived(home.once(), "/data"), ["after"]);
    assert_has(&home.run("list --status dead").ok(), &["deep", "stack depth"]);

    home.sql(&format!("ALTER DATABASE {} RESET max_stack_depth", home.name));
    home.run("replay --status dead").ok();
    assert_has(home.once().receiver.take()[0].body(), &[r#""type":"deep""#, &"[".repeat(5000)]);
    assert_eq!(home.sql("SELECT channels FROM ge.message_options"), "{eu}");
    assert_eq!(all.eu.sql("SELECT count(*) FROM ge.message"), "0");
}
