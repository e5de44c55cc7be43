//! Sealed secrets and the audit trail, over a home and its shards.

use super::{SENDING, Sharded};
use crate::security::KEY;
use crate::support::*;

#[test]
fn no_database_has_a_secret_and_the_trail_covers_them_all() {
    let echo =
        |request: &Request| Reply::with(500, "", format!("{:?}", request.headers).as_bytes());
    let sharded = Sharded::new(Receiver::new(echo));
    let once = "retry: { max_attempts: 1 }";
    let keys = SENDING
        .replace("listen:", &format!("encryption_keys: ['{KEY}'], {once}, listen:"))
        .replace("KEYS }", &format!("}}, t: {{ table: t, TO, {once} }}"));
    let home = sharded.configure(&keys);
    let engine = home.start();
    let url = home.receiver.url.replace("//", "//shop:hunter2@");
    home.sql(&format!(r#"SELECT ge.create_endpoint('acme', '{url}', NULL, '{SECRET}', headers => '{{"x-key": "hunter2"}}')"#));
    home.until_sealed();
    sharded.insert(1);
    for (world, dead) in [(home, "2"), (&sharded.eu, "1"), (&sharded.us, "1")] {
        world.until("SELECT count(*) FROM ge.event WHERE status = 'dead'", dead);
        let dump = world.dump(&["--data-only"]);
        assert!(!dump.contains("hunter2") && !dump.contains(&SECRET[6..]));
    }

    home.run("pause t").ok();
    home.run("discard --trigger t --status dead").ok();
    let rows = home.json("audit --via command");
    let mut rows = Vec::from_iter(
        rows.as_array().unwrap().iter().map(|row| format!("{} {}", row["action"], row["shard"])),
    );
    rows.sort();
    assert_eq!(
        rows.join(", ").replace('"', ""),
        "destination.pause null, event.discard eu, event.discard us"
    );
    eventually("the shards' rows to be logged", || {
        engine.process.log().matches("event.discard").count() == 2
    });
}
