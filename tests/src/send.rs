//! `send()`, in SQL and through the client crate.

use std::time::Duration;

use graphpg_events_client::{EndpointPatch, NewEndpoint, Outbox};

use crate::support::*;

#[test]
fn a_message_reaches_exactly_the_matching_endpoints() {
    let world = World::new();
    let _engine = world.webhooks("").start();
    let create = |tenant: &str, path: &str, types: &str| {
        world.sql(&format!("SELECT secret FROM ge.create_endpoint('{tenant}', '{}/{path}', {types}, headers => '{{\"x-own\": \"{path}\"}}')", world.receiver.url))
    };
    let secrets = [
        ("/all", create("acme", "all", "NULL")),
        ("/listed", create("acme", "listed", "'{other,invoice.paid}'")),
    ];
    create("acme", "wildcard", "'{invoice.*}'");
    create("rival", "rival", "NULL");
    world.sql("BEGIN; SELECT ge.send('acme', 'invoice.paid', '0'); ROLLBACK");
    assert_eq!(
        world.sql("SELECT delivery_count, payload FROM ge.send('nobody', 'e', 'null')"),
        "0|null"
    );
    let id = world.sql("SELECT message_id FROM ge.send('acme', 'invoice.paid', '{\"n\": 9007199254740993}') WHERE delivery_count = 2 AND NOT deduplicated");
    create("acme", "too-late", "NULL");

    world.settle();
    let (requests, at) = (world.receiver.requests(), world.sql(&format!("SELECT to_char(created_at AT TIME ZONE 'UTC', 'YYYY-MM-DD\"T\"HH24:MI:SS.MS') FROM ge.message WHERE id = '{id}'")));
    assert_eq!(requests.len(), 2);
    for request in requests {
        assert_eq!((request.id(), request.header("x-own")), (&*id, &request.path[1..]));
        assert_eq!(
            request.body(),
            format!(
                r#"{{"type":"invoice.paid","timestamp":"{at}Z","data":{{"n":9007199254740993}}}}"#
            )
        );
        assert!(
            secrets
                .iter()
                .all(|(path, secret)| request.verifies(secret) == (request.path == *path))
        );
    }
}

#[test]
fn of_transactions_racing_on_one_key_one_stores_the_message() {
    for (first_ends_with, stored_by_others) in [("COMMIT", 0), ("ROLLBACK", 1)] {
        let world = World::new();
        world.webhooks("").once().endpoint("acme", "/");
        let send =
            "SELECT message_id, delivery_count, deduplicated FROM ge.send('acme', 'e', '1', 'key')";
        let first = world.session();
        first.sql(&format!("BEGIN; {send}"));
        let results: Vec<_> = std::thread::scope(|scope| {
            let racers = [(); 31].map(|()| scope.spawn(|| world.session().sql(send)));
            world.until_blocked(31);
            first.sql(first_ends_with);
            racers.map(|racer| racer.join().unwrap()).into()
        });
        let id = world.sql("SELECT message_id FROM ge.event");
        let count = |outcome: &str| {
            results.iter().filter(|result| **result == format!("{id}|{outcome}")).count()
        };
        assert_eq!((count("1|f"), count("0|t")), (stored_by_others, 31 - stored_by_others));
        assert_eq!(
            world.sql(&send.replace("acme", "rival").replace("message_id, ", "")),
            "0|f",
            "keys are per tenant"
        );
    }
}

#[test]
fn a_bad_call_names_its_argument_and_stores_nothing() {
    let world = World::new();
    let id = world.webhooks("").once().endpoint("acme", "/");
    let create =
        |arguments: &str| format!("create_endpoint('a', 'https://example.com', {arguments})");
    let update = |patch: &str| format!("update_endpoint('acme', '{id}', '{patch}')");
    for (call, expected) in [
        ("send('', 'e', '1')".into(), "22023 tenant_id"),
        ("send(NULL, 'e', '1')".into(), "22004 tenant_id"),
        ("send('a', '', '1')".into(), "22023 event_type"),
        ("send('a', 'e', NULL)".into(), "22004 payload"),
        ("send('a', 'e', '1', '')".into(), "22023 idempotency_key"),
        ("send(repeat('a', 513), 'e', '1')".into(), "54000 tenant_id"),
        ("send('a', repeat('e', 513), '1')".into(), "54000 event_type"),
        ("send('a', 'e', '1', repeat('k', 1025))".into(), "54000 idempotency_key"),
        ("send('a', 'e', to_jsonb(repeat('p', 9000000)))".into(), "54000 payload"),
        ("create_endpoint('a', 'ftp://example.com')".into(), "22023 url"),
        ("create_endpoint('a', 'http://')".into(), "22023 url"),
        ("create_endpoint('a', 'http://a b/')".into(), "22023 url"),
        ("create_endpoint('a', 'http://example.com:70000')".into(), "22023 url"),
        ("create_endpoint('a', 'http://x/' || repeat('u', 5000))".into(), "54000 url"),
        (create("'{}'"), "22023 event_types"),
        (create("'{\"\"}'"), "22023 an entry of event_types"),
        (create("secret => 'short'"), "22023 secret"),
        (create("secret => repeat('s', 76)"), "22023 secret"),
        (create("secret => 'whsec_' || repeat('!', 40)"), "22023 secret"),
        (create("secret => 'whsec_' || repeat('A', 28)"), "22023 secret"),
        (create("headers => '[]'"), "22023 headers"),
        (create("headers => '{\"Host\": \"x\"}'"), "22023 headers"),
        (create("headers => '{\"webhook-id\": \"x\"}'"), "22023 headers"),
        (create("headers => '{\"a\": \"x\\r\\ny\"}'"), "22023 headers"),
        (create("headers => '{\"a b\": \"x\"}'"), "22023 headers"),
        (create("headers => '{\"a\": 1}'"), "22023 headers"),
        (
            create("headers => (SELECT jsonb_object_agg(g, 'v') FROM generate_series(1, 65) g)"),
            "54000 headers",
        ),
        (update("{\"secret\": \"x\"}"), "22023 patch has the unknown key"),
        (update("{\"enabled\": \"yes\"}"), "22023 patch gives enabled"),
        (update("{\"event_types\": [1]}"), "22023 patch gives event_types"),
        (update("{\"rate_limit\": 0}"), "22023 rate_limit"),
        (format!("update_endpoint('rival', '{id}', '{{}}')"), "P0002 id"),
        (format!("rotate_endpoint_secret('rival', '{id}')"), "P0002 id"),
        (format!("rotate_endpoint_secret('acme', '{id}', '-1 hour')"), "22023 grace"),
        (format!("recover_endpoint('rival', '{id}', now())"), "P0002 id"),
    ] {
        let refusal = world.refusal(&format!("SELECT ge.{call}"));
        assert!(refusal.starts_with(expected), "{call}: {refusal}");
    }
    assert_eq!(world.sql(&format!("SELECT ge.delete_endpoint('rival', '{id}'), (SELECT count(*) FROM ge.endpoint), (SELECT count(*) FROM ge.message)")), "f|1|0");
}

#[test]
fn the_client_crate_does_it_all_in_the_callers_transaction() {
    let world = World::new();
    let _engine = world
        .configure("webhooks: { allow_networks: [127.0.0.1] }, schedules: { s: { TO } }")
        .start();
    let (outbox, mut session) = (Outbox::default(), world.session());
    block_on(async {
        let client = &mut session.0.client;
        let endpoint = NewEndpoint::new(&world.receiver.url)
            .event_types(["invoice.paid"])
            .secret(SECRET)
            .header("a", "b")
            .metadata(json!([1]));
        let endpoint = outbox.create_endpoint(client, "acme", &endpoint).await?;
        assert!(
            endpoint.id.starts_with("ep_")
                && endpoint.headers["a"] == "b"
                && !format!("{endpoint:?}").contains(SECRET)
        );

        let transaction = client.transaction().await?;
        let payload = json!({ "invoiceId": "in_9" });
        let sent =
            outbox.send(&transaction, "acme", "invoice.paid", &payload, Some("paid:in_9")).await?;
        let again =
            outbox.send(&transaction, "acme", "invoice.paid", "other", Some("paid:in_9")).await?;
        assert_eq!(
            (sent.delivery_count, again.deduplicated, again.payload::<Value>().unwrap()),
            (1, true, payload)
        );
        let later = outbox.schedule(&transaction, "s", chrono::Utc::now(), None).await?;
        assert!(outbox.cancel(&transaction, later).await?);
        transaction.commit().await?;
        assert!(world.receiver.wait(1)[0].verifies(SECRET));

        let patch =
            EndpointPatch::default().description(Some("d")).event_types(None).rate_limit(Some(2.5));
        let updated = outbox.update_endpoint(client, "acme", &endpoint.id, &patch).await?;
        assert_eq!(
            (updated.description.as_deref(), updated.event_types, updated.rate_limit),
            (Some("d"), None, Some(2.5))
        );
        assert_ne!(
            outbox
                .rotate_endpoint_secret(client, "acme", &endpoint.id, Duration::ZERO, None)
                .await?
                .secret,
            SECRET
        );
        assert_eq!(
            outbox.recover_endpoint(client, "acme", &endpoint.id, sent.created_at).await?,
            0
        );
        assert!(outbox.delete_endpoint(client, "acme", &endpoint.id).await?);
        Ok::<_, tokio_postgres::Error>(())
    })
    .unwrap();
}

mod the_client_crates_example {
    use crate::support::{World, block_on, json};

    include!("../../client/src/example.rs");

    #[test]
    fn runs() {
        let world = World::new();
        world.sql("CREATE TABLE invoices (id text, paid boolean)");
        world.webhooks("").once();
        block_on(subscribe_and_pay(&mut world.session().0.client, &world.receiver.url)).unwrap();
        assert_eq!(world.once().bodies()[0]["data"], json!({ "invoiceId": "in_9" }));
    }
}
