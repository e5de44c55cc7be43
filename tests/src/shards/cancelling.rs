//! The commands find a message that was sent on a shard, before and after it has been forwarded.

use super::*;

#[test]
fn a_message_is_cancelled_wherever_it_is() {
    let all = Sharded::new(Receiver::ok());
    let home = all.configure(&SENDING.replace("KEYS", "")).once();
    home.endpoint("acme", "/");
    let send = |options: &str| {
        all.eu.sql(&format!("SELECT message_id FROM ge.send('acme', 'e', '{{}}', {options})"))
    };
    let (now, later) =
        (send("tags => '{now}'"), send("tags => '{later}', deliver_at => now() + '1h'"));
    home.run(&format!("cancel-message other {now}")).fails(1, &["there is no message"]);
    assert_has(&home.run(&format!("cancel-message acme {now}")).ok(), &["still on a shard"]);
    home.once();
    assert_eq!(home.json(&format!("show {now}"))["is_cancelled"], true);
    assert_eq!(home.json("list --tag later")[0]["message_id"], later);
    assert_eq!(home.json(&format!("cancel-message acme {later}"))["withdrawn"], true);
    assert_eq!(home.sql("SELECT count(*) FROM ge.event"), "0");
}
