//! A rolling upgrade under load, from the latest release.

use std::collections::{BTreeMap, BTreeSet};

use super::released;
use crate::support::*;

const KEYS: u64 = 8;
const FILE: &str = "
    triggers: {
        t: { table: t, TO },
        counted: { table: counter, operations: [update], ordered_by: [id], TO },
        to_tenant: { table: t, include: [v], operations: [insert], when: 'new.id > 0', send: { tenant_column: org, event_type: row } } },
    schedules: { s: { TO } }, webhooks: { allow_networks: [127.0.0.1] }, delivery: { concurrency: 16 }";

/// Writes until `done`, and returns the names of the requests that its writes must cause.
fn write(session: Db, writer: u64, done: &Gate) -> Vec<String> {
    let mut promised = Vec::new();
    for round in (0..).take_while(|_| !done.is_open()) {
        let name = format!("{writer}-{round}");
        match round % 5 {
            0 => {
                session.sql(&format!("INSERT INTO t (v) VALUES ('{name}'); UPDATE t SET v = v || '+' WHERE id = lastval()"));
                promised.extend([format!("row {name}"), format!("row {name}+"), format!("tenant {name}")]);
            }
            1 => promised.push(session.sql(&format!("SELECT 'message {name}' FROM ge.send('acme', 'e', '\"{name}\"', '{name}')"))),
            2 => promised.push(session.sql(&format!("SELECT 'scheduled {name}' FROM ge.schedule('s', now(), '\"{name}\"')"))),
            3 => _ = session.sql("SELECT ge.update_endpoint(tenant_id, id, '{}'), ge.delete_endpoint(tenant_id, id) FROM ge.create_endpoint('other', 'http://example.com')"),
            _ => promised.push(session.sql(&format!(
                "UPDATE counter SET n = n + 1 WHERE id = {} RETURNING concat_ws(' ', 'count', id, n)", (writer + round) % KEYS
            ))),
        }
        // The application's own work, which keeps a debug build's backlog short.
        session.sql("SELECT pg_sleep(0.01)");
    }
    promised
}

fn name_of(body: &Value) -> String {
    if let Some(count) = body["new"]["n"].as_u64() {
        return format!("count {} {count}", body["new"]["id"]);
    }
    let places = [
        ("row", &body["new"]["v"]),
        ("tenant", &body["data"]["new"]["v"]),
        ("message", &body["data"]),
        ("scheduled", &body["payload"]),
    ];
    places.iter().find_map(|(kind, name)| Some(format!("{kind} {}", name.as_str()?))).unwrap()
}

/// Waits until the instance of this release has delivered some more.
fn delivers(world: &World, release: &str) {
    let agent = format!("graphpg-events/{release}");
    let count = || {
        world
            .receiver
            .requests()
            .iter()
            .filter(|request| request.header("user-agent") == agent)
            .count()
    };
    let before = count();
    eventually(&format!("requests from {agent}"), || count() >= before + 100);
}

#[test]
#[ignore = "needs the released binary: run `make test-upgrade`"]
fn a_rolling_upgrade_fails_no_write_loses_nothing_and_keeps_order() {
    const TODAY: &str = env!("CARGO_PKG_VERSION");
    for install in ["auto", "manual"] {
        let world = World::new();
        world.sql(&format!("ALTER TABLE t ADD org text DEFAULT 'acme'; CREATE TABLE counter AS SELECT generate_series(0, {KEYS}) AS id, 0 AS n"));
        world.configure(&format!("install: {install}, {FILE}"));
        world.psql(&world.url, &Finished::run(&mut world.command_of(released(), "sql")).ok());
        world.endpoint("acme", "/");
        let fingerprints = "SELECT array_agg(fingerprint) FROM ge.capture";

        let (done, released_triggers) = (Gate::default(), world.sql(fingerprints));
        let (promised, _new) = std::thread::scope(|scope| {
            let writers = [0, 1, 2, 3].map(|writer| {
                let (session, done) = (world.session(), &done);
                scope.spawn(move || write(session, writer, done))
            });
            let stop_writers = done.open_on_drop();
            let old = Engine::spawn(&mut world.command_of(released(), "")).ready();
            delivers(&world, "0.2.0");

            if install == "manual" {
                world.psql(&world.url, &world.run("sql").ok());
            }
            let new = world.start();
            delivers(&world, TODAY);
            // The old instance finishes what it has claimed, and then claims nothing more.
            old.process.says(&format!("the schema needs release {TODAY} or later"));
            let claimed = old.metric("claim_size_sum", "");
            delivers(&world, TODAY);
            assert_eq!(old.metric("claim_size_sum", ""), claimed);
            old.stop();
            Finished::run(&mut world.command_of(released(), ""))
                .fails(1, &["upgrade graphpg-events"]);

            world.until(&format!("SELECT count(*) FROM ge.capture WHERE fingerprint = ANY ('{released_triggers}')"), "0");
            delivers(&world, TODAY);
            drop(stop_writers);
            (
                writers
                    .into_iter()
                    .flat_map(|writer| writer.join().unwrap())
                    .collect::<BTreeSet<_>>(),
                new,
            )
        });

        world.settle();
        let requests = world.receiver.requests();
        let mut counts = BTreeMap::new();
        for body in requests.iter().map(Request::json) {
            if let (Some(key), Some(count)) =
                (body["new"]["id"].as_u64(), body["new"]["n"].as_u64())
            {
                assert_eq!(
                    counts.insert(key, count).unwrap_or(0) + 1,
                    count,
                    "key {key} is out of order"
                );
            }
        }
        let mut senders: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for request in &requests {
            senders.entry(name_of(&request.json())).or_default().push(request.header("user-agent"));
        }
        let arrived: BTreeSet<_> = senders.keys().cloned().collect();
        assert_eq!(
            Vec::from_iter(promised.symmetric_difference(&arrived)),
            [""; 0],
            "lost or invented under {install}"
        );
        senders.retain(|_, agents| agents.len() > 1);
        assert!(senders.is_empty(), "these arrived twice under {install}: {senders:?}");
        assert!(requests.iter().all(|request| request.verifies(SECRET)));
    }
}
