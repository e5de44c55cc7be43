//! A message's options and its cancellation go from a shard to the home with it.

use super::*;
use crate::traces::{PARENT, traced};

#[test]
fn order_debouncing_times_and_tags_reach_the_home() {
    let all = Sharded::new(Receiver::ok());
    let keys = SENDING.replace(
        "KEYS",
        "ordered_by: [id], debounce: 1h, transform: \"SELECT event -> 'new' -> 'v'\"",
    );
    let home = all.configure(&keys).once();
    let id = home.endpoint("acme", "/");
    home.sql(&format!(
        r#"SELECT ge.update_endpoint('acme', '{id}', '{{"filter": {{"$neq": "unwanted"}}}}')"#
    ));
    all.eu.sql("INSERT INTO t VALUES (1, 'inserted'); UPDATE t SET v = 'updated'; UPDATE t SET v = 'unwanted'");
    all.us.sql(
        "SET IntervalStyle = 'sql_standard';
        SELECT ge.send('acme', 'e', to_jsonb('burst ' || n), ordering_key => 'k', debounce => '1h') FROM generate_series(1, 3) n;
        SELECT ge.send('acme', 'e', '\"later\"', deliver_at => now() + interval '1h', tags => '{a}')",
    );
    assert_eq!(arrived(home.once(), "/data"), [""; 0]);
    assert_eq!(home.sql("SELECT tags FROM ge.message_options WHERE deliver_at IS NOT NULL"), "{a}");
    home.sql("UPDATE ge.event SET deliver_at = deliver_at - interval '1h'");
    assert_eq!(arrived(home.once(), "/data"), ["burst 3", "later", "updated"]);
}

#[test]
fn a_trace_reaches_the_home() {
    let all = Sharded::new(Receiver::ok());
    let home = all.configure(&SENDING.replace("KEYS", "")).once();
    home.endpoint("acme", "/");
    all.eu.sql(&traced(PARENT, "INSERT INTO t VALUES (1, 'a'); SELECT ge.send('acme', 'e', '1')"));
    assert_eq!(home.once().sql("SELECT traceparent FROM ge.event"), [PARENT; 2].join("\n"));
}

#[test]
fn a_cancellation_follows_its_message_and_overtakes_a_backlog() {
    let all = Sharded::new(Receiver::ok());
    let home = all.configure(&SENDING.replace("KEYS", "")).once();
    home.endpoint("acme", "/");
    let forwarded = all.eu.sql(
        "SELECT message_id FROM ge.send('acme', 'e', '1', deliver_at => now() + interval '1h')",
    );
    home.once();
    let waiting = all.eu.sql("SELECT message_id FROM ge.send('acme', 'e', '2')");
    all.eu.sql("SELECT count(ge.send('nobody', 'e', '0')) FROM generate_series(1, 2500)");
    all.eu.sql(&format!(
        "SELECT ge.cancel_message('acme', '{forwarded}'), ge.cancel_message('acme', '{waiting}')"
    ));
    let _engine = start(home);
    all.settle();
    assert_eq!((home.receiver.count(), &*home.sql("SELECT count(*) FROM ge.event")), (0, "0"));
}
