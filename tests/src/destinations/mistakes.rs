//! What the file may say of a queue.

use crate::support::*;

#[test]
fn a_mistake_in_a_queues_keys_is_named_without_its_password() {
    let world = World::new();
    let nats = "nats: { url: 'nats://127.0.0.1', subject: s }";
    let sqs = "sqs: { queue_url: 'https://sqs.eu-west-1.amazonaws.com/1/q' }";
    let many = Vec::from_iter((0..7).map(|number| format!("h{number}: v"))).join(", ");
    for (keys, problem) in [
        (String::new(), "`url` is missing: add it, or one of sqs, sns, kafka, nats, amqp"),
        (format!("TO, {nats}"), "t.nats: this does not go with `url`"),
        (format!("{nats}, method: PUT"), "t.method: this applies only to `url`"),
        (format!("{nats}, reply_must_match: {{ ok: true }}"), "this applies only to `url`"),
        (format!("{nats}, client_cert: {{ cert_file: a, key_file: b }}"), "this needs TLS"),
        (format!("{nats}, include: id, send: {{ tenant_column: v, event_type: e }}"), "does not go with `send`"),
        ("nats: { url: 'http://u:hunter2@h', subject: s }".into(), "t.nats.url: expected a URL such as nats://"),
        ("nats: { url: 'nats://h', subject: 'orders.*' }".into(), "no wildcard"),
        ("amqp: { url: 'amqp://u:hunter2@h:port' }".into(), "t.amqp.url: expected a URL such as amqp://"),
        ("kafka: { brokers: 'PLAINTEXT://h:9092', topic: t }".into(), "host:port with no scheme"),
        ("kafka: { brokers: 'h:9092', topic: 'a b' }".into(), "t.kafka.topic"),
        ("kafka: { brokers: 'h:1', topic: t, sasl: { mechanism: gssapi, username: u, password: hunter2 } }".into(), "one of plain"),
        ("sns: { topic_arn: orders }".into(), "expected arn:aws:sns:"),
        ("sqs: { queue_url: 'http://127.0.0.1/1/q' }".into(), "t.sqs.region: this needs a region"),
        (format!("{sqs}, headers: {{ {many} }}"), "11 headers, and AWS takes ten"),
        (format!("{sqs}, headers: {{ AWS.x: v }}"), "nothing under `AWS.`"),
    ] {
        world.configure(&format!("triggers: {{ t: {{ table: t, {keys} }} }}"));
        let said = world.run("run --once").fails(2, &[problem]);
        assert!(!said.contains("hunter2"), "{said}");
    }
    let transform = r#"transform: "SELECT event AS body, 'PUT' AS method""#;
    world.configure(&format!("triggers: {{ t: {{ table: t, {nats}, {transform} }} }}"));
    world.run("check").fails(1, &["has the column `method`"]);
}

#[test]
fn only_delivering_needs_a_queues_variables() {
    let world = World::new();
    world.configure(
        r#"schedules: { sqs: { sqs: { queue_url: "${A}" } }, sns: { sns: { topic_arn: "${A}", region: "${A}" } },
            nats: { nats: { url: "${A}", subject: "${A}" } }, amqp: { amqp: { url: "${A}", exchange: "${A}" } },
            kafka: { kafka: { brokers: "${BROKERS}", topic: "${A}", sasl: { mechanism: "${A}", username: "${A}", password: "${A}" } } } }"#,
    );
    world.run("sql").ok();
    world.run("run --once").fails(2, &["is unset"]);
    world.configure(r#"schedules: { s: { kafka: { brokers: "${BROKERS}", topic: t } } }"#);
    world.write(".env", "BROKERS='127.0.0.1:1, [::1]:2'");
    world.once();
}
