//! The formats of other products.

use cloudevents::{AttributesReader, Data, Event};

use crate::support::*;

const ORDERS: &str = "CREATE TYPE mood AS ENUM ('in-progress');
    CREATE TABLE orders (id bigint PRIMARY KEY, total_due numeric, the_mood mood, scan bytea, card_token text)";
const RULES: &str = "--- entities: { orders: { columns: { card_token: { omit: true }, total_due: { field_name: due } } } }";
const INSERT: &str =
    r"INSERT INTO orders VALUES (9007199254740993, 0.10, 'in-progress', '\x00', 'hidden')";
const ROW: &str =
    r#"{"id":9007199254740993,"total_due":0.10,"the_mood":"in-progress","scan":"\\x00"}"#;

fn orders(receiver: Receiver, keys: &str) -> World {
    let world = World::with(receiver);
    world.sql(ORDERS);
    world
        .configure(&format!(
            "triggers: {{ OrderChanged: {{ table: orders, TO, {keys} }} }} {RULES}"
        ))
        .once();
    world
}

#[test]
fn hasuras_body_has_the_row_as_the_database_writes_it_and_counts_retries() {
    let receiver = Receiver::new(|request| {
        Reply::Status(if request.json()["delivery_info"]["current_retry"] == 0 { 500 } else { 200 })
    });
    let world = orders(receiver, "format: hasura, retry: { max_attempts: 3, backoff: 1ms }");
    world.sql(INSERT);
    let _engine = world.start();
    world.settle();
    let request = &world.receiver.wait(2)[1];
    let (id, created_at) = (request.id(), &request.json()["created_at"]);
    assert_eq!(
        request.body(),
        format!(
            r#"{{"id":"{id}","created_at":{created_at},"trigger":{{"name":"OrderChanged"}},"table":{{"schema":"public","name":"orders"}},"event":{{"op":"INSERT","data":{{"old":null,"new":{ROW}}},"session_variables":null,"trace_context":null}},"delivery_info":{{"current_retry":1,"max_retries":2}}}}"#
        )
    );
    world.assert_fits_openapi("OrderChanged", request);
    assert_has(&world.run(&format!("show {id}")).ok(), &[request.body()]);
}

#[test]
fn session_variables_are_the_context_or_else_hasuras_setting_which_no_other_format_stores() {
    for keys in ["", "when: 'true'", "exclude: [scan]"] {
        let world = orders(Receiver::ok(), &format!("format: hasura, {keys}"));
        world.sql(&format!(r#"BEGIN; SET LOCAL "hasura.user" = '{{"x-hasura-role": "user"}}'; {INSERT}; UPDATE orders SET total_due = 1;
            SET LOCAL graphpg_events.context = '{{"own": 1}}'; DELETE FROM orders; COMMIT; {INSERT}"#));
        world.run("backfill OrderChanged").ok();
        let seen = world
            .once()
            .bodies()
            .iter()
            .map(|body| format!("{} {}", body["event"]["op"], body["event"]["session_variables"]))
            .collect::<Vec<_>>();
        assert_eq!(
            seen,
            [
                r#""INSERT" {"x-hasura-role":"user"}"#,
                r#""UPDATE" {"x-hasura-role":"user"}"#,
                r#""DELETE" {"own":1}"#,
                r#""INSERT" null"#,
                r#""MANUAL" null"#
            ]
        );
    }
    let world = orders(Receiver::ok(), "");
    world.sql(&format!(r#"SET "hasura.user" = 'somebody'; {INSERT}"#));
    assert!(!world.dump(&[]).contains("somebody"));
}

#[test]
fn supabases_body_has_five_fields_and_a_backfill_is_an_insert() {
    let world = orders(Receiver::ok(), "format: supabase, ordered_by: [id]");
    world.sql(INSERT);
    world.run("backfill OrderChanged").ok();
    world.sql("DELETE FROM orders");
    let requests = world.once().receiver.requests();
    let body = |op, old, new| {
        format!(
            r#"{{"type":"{op}","table":"orders","schema":"public","old_record":{old},"record":{new}}}"#
        )
    };
    assert_eq!(
        Vec::from_iter(requests.iter().map(Request::body)),
        [body("INSERT", "null", ROW), body("INSERT", "null", ROW), body("DELETE", ROW, "null")]
    );
    world.assert_fits_openapi("OrderChanged", &requests[2]);
}

#[test]
fn hasuras_scheduled_body_names_a_cron_trigger_and_dates_a_one_off_event() {
    let world = World::new();
    world
        .configure(
            "schedules: { Nightly: { TO, format: hasura, cron: '@daily', payload: { a: 1 } } }",
        )
        .once();
    world.sql("UPDATE ge.schedule_state SET last_slot = now() - interval '2 days'; SELECT ge.schedule('Nightly', '2020-01-01Z', '[2]')");
    let bodies = world.once().bodies();
    let fields = |body: &Value| Vec::from_iter(body.as_object().unwrap().keys().cloned()).join(" ");
    let (cron, one_off): (Vec<_>, Vec<_>) =
        bodies.iter().partition(|body| body["name"] == "Nightly");
    assert_eq!(
        (fields(cron[0]), &cron[0]["payload"]),
        ("id scheduled_time name payload".into(), &json!({ "a": 1 }))
    );
    assert_eq!(fields(one_off[0]), "id scheduled_time created_at payload");
    assert_eq!(
        (&one_off[0]["scheduled_time"], &one_off[0]["payload"]),
        (&json!("2020-01-01T00:00:00Z"), &json!([2]))
    );
}

#[test]
fn the_cloudevents_sdk_reads_rows_schedules_messages_and_batches() {
    let world = World::new();
    world.configure("triggers: { t: { table: t, TO, format: cloudevents } }, webhooks: { allow_networks: [127.0.0.1], format: cloudevents },
        schedules: { s: { TO, format: cloudevents }, many: { TO, format: cloudevents, batch_size: 2, batch_wait: 1m } }").once();
    world.endpoint("acme", "/");
    let cases = [
        (
            "t",
            "INSERT INTO t VALUES (1, 'a')",
            "t.insert",
            json!({ "old": null, "new": { "id": 1, "v": "a" } }),
        ),
        ("s", "SELECT ge.schedule('s', now(), '[1]')", "s", json!([1])),
        (
            "_webhooks",
            r#"SELECT ge.send('acme', 'a "b"', '{"c": 1}')"#,
            "a \"b\"",
            json!({ "c": 1 }),
        ),
    ];
    for (name, sql, r#type, data) in cases {
        world.sql(sql);
        let request = &world.once().receiver.take()[0];
        let event: Event = serde_json::from_str(request.body()).unwrap();
        assert_eq!(
            (event.id(), event.ty(), event.data()),
            (request.id(), r#type, Some(&Data::Json(data)))
        );
        assert!(event.time().is_some() && request.verifies(SECRET));
        assert_eq!(request.header("content-type"), "application/cloudevents+json");
        world.assert_fits_openapi(name, request);
    }
    world.sql("SELECT ge.schedule('many', now()) FROM generate_series(1, 2)");
    let request = &world.once().receiver.take()[0];
    assert_eq!(serde_json::from_str::<Vec<Event>>(request.body()).unwrap().len(), 2);
    assert_eq!(request.header("content-type"), "application/cloudevents-batch+json");
    world.assert_fits_openapi("many", request);
}

#[test]
fn a_tenant_can_get_the_bare_payload_with_the_headers_of_svix() {
    let world = World::new();
    world.webhooks("format: bare, svix_headers: true").once();
    let endpoint = world.endpoint("acme", "/");
    world.sql(&format!(r#"SELECT ge.update_endpoint('acme', '{endpoint}', '{{"headers": {{"Svix-Id": "forged"}}}}'), ge.send('acme', 'e', '{{"a": [1, 2]}}')"#));
    let request = &world.once().receiver.take()[0];
    assert_eq!((request.body(), request.verifies(SECRET)), (r#"{"a":[1,2]}"#, true));
    for part in ["id", "timestamp", "signature"] {
        let values = Vec::from_iter(request.headers.get_all(format!("svix-{part}")));
        assert_eq!(values, [request.header(&format!("webhook-{part}"))]);
    }
    assert_eq!(world.json(&format!("show {}", request.id()))["body"], request.json());
}

#[test]
fn a_placeholder_that_nothing_fills_in_is_refused() {
    let world = World::new();
    for event_type in ["order.{action}", "order.{{op}}", "{table}.{op}", "order.{op"] {
        world.configure(&format!(
            "webhooks: {{}}, triggers: {{ t: {{ table: t, include: [id], send: {{ tenant_column: v, event_type: '{event_type}' }} }} }}"
        ));
        world.run("check").fails(2, &["send.event_type: the only placeholder is {op}"]);
    }
    let check = |url: &str| world.configure(&format!("notices: {{ url: '{url}' }}")).run("check");
    check("http://127.0.0.1:1/orders/{id}").fails(2, &["notices.url: a URL has no placeholders"]);
    check("http://shop:p{w@127.0.0.1:1/orders?filter={}").ok();
}
