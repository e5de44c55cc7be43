//! A model of keys, types, debouncing and filters. The test here runs it under failures and kills, and so does the soak.
//!
//! Its receiver acts on every request, whatever it then answers, and discards a repeated id.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use nix::sys::signal::Signal;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::support::*;

const KEYS: i64 = 6;
const PATHS: [&str; 2] = ["/model/all", "/model/kept"];

/// The trigger whose receiver keeps a copy of the table `mirrored`.
pub(crate) fn trigger(world: &World, policy: &str) -> String {
    format!(
        "mirrored: {{ table: mirrored, ordered_by: [id], debounce: 150ms, url: '{}/model/rows', secret: {SECRET}, {policy} }}",
        world.receiver.url
    )
}

pub(crate) fn create_tables(world: &World) {
    world.sql(&format!(
        "CREATE TABLE mirrored (id int PRIMARY KEY, n int); CREATE TABLE keyed AS SELECT generate_series(1, {KEYS}) AS key, 0 AS n;
        CREATE TABLE keyed_message (key int, n int, type text, is_debounced boolean, is_kept boolean)"
    ));
}

pub(crate) fn create_endpoints(world: &World) {
    let [_, kept] = PATHS.map(|path| world.endpoint("model", path));
    world.sql(&format!(
        r#"SELECT ge.update_endpoint('model', '{kept}', '{{"filter": {{"is_kept": true}}}}')"#
    ));
}

/// Statements for one transaction. The lock on a row of `keyed` gives each key's writes an order.
pub(crate) fn write(random: &mut StdRng) -> String {
    let key = random.random_range(1..=KEYS);
    let count = format!("UPDATE keyed SET n = n + 1 WHERE key = {key} RETURNING n");
    match random.random_range(0..10) {
        0 => format!("{count}; DELETE FROM mirrored WHERE id = {key}"),
        1..4 => format!("WITH c AS ({count}) INSERT INTO mirrored SELECT {key}, n FROM c ON CONFLICT (id) DO UPDATE SET n = excluded.n"),
        _ => format!(
            "WITH c AS ({count}), m AS (INSERT INTO keyed_message SELECT {key}, n, '{}', {}, {} FROM c RETURNING *)
            SELECT ge.send('model', type, to_jsonb(m), ordering_key => key::text,
                debounce => CASE WHEN is_debounced THEN {} * interval '1 ms' END) FROM m",
            if random.random_bool(0.8) { "a" } else { "b" },
            random.random_bool(0.85),
            random.random_bool(0.6),
            random.random_range(0..300),
        ),
    }
}

/// What the receiver has made of its requests.
#[derive(Default)]
pub(crate) struct Model {
    bodies: HashMap<(String, String), Value>,
    /// The numbers of the messages that have arrived, by path and key.
    messages: HashMap<(String, i64), Vec<i64>>,
    rows: BTreeMap<i64, Value>,
    faults: Vec<String>,
}

impl Model {
    pub(crate) fn note(&mut self, request: &Request) {
        let body = request.json();
        if let Some(earlier) =
            self.bodies.insert((request.path.clone(), request.id().into()), body.clone())
        {
            if earlier != body {
                self.faults.push(format!("one id had two bodies: {earlier} and {body}"));
            }
        } else if let (Some(key), Some(n)) =
            (body["data"]["key"].as_i64(), body["data"]["n"].as_i64())
        {
            self.messages.entry((request.path.clone(), key)).or_default().push(n);
        } else {
            let id = body["new"]["id"].as_i64().or(body["old"]["id"].as_i64()).unwrap();
            let was = self.rows.insert(id, body["new"].clone()).unwrap_or_default();
            if was != body["old"] {
                self.faults.push(format!("{body} does not follow {was}"));
            }
        }
    }

    /// Call this once nothing is pending. Returns how many messages were merged.
    pub(crate) fn verify(&self, world: &World) -> usize {
        assert_eq!(self.faults, [""; 0]);
        let rows = self
            .rows
            .values()
            .filter(|row| !row.is_null())
            .map(|row| format!("{}|{}", row["id"], row["n"]));
        assert_eq!(Vec::from_iter(rows).join("\n"), world.sql("TABLE mirrored ORDER BY id"));

        let mut merged = 0;
        for (path, key) in PATHS.into_iter().flat_map(|path| (1..=KEYS).map(move |key| (path, key)))
        {
            let arrived = self.messages.get(&(path.into(), key)).cloned().unwrap_or_default();
            // A message may be left out only for the next one that its endpoint wants, if both are debounced and of one type.
            let sent = world.sql(&format!(
                "SELECT n, is_debounced AND lead(is_debounced) OVER w AND type = lead(type) OVER w FROM keyed_message
                WHERE key = {key} AND (is_kept OR '{path}' = '{}') WINDOW w AS (ORDER BY n) ORDER BY n",
                PATHS[0]
            ));
            let mut left = arrived.iter().peekable();
            for (n, may_be_merged) in sent.lines().map(|line| line.split_once('|').unwrap()) {
                if left.next_if_eq(&&n.parse::<i64>().unwrap()).is_none() {
                    assert_eq!(
                        may_be_merged, "t",
                        "{path} lacks message {n} of key {key}, or had it out of order: {arrived:?}"
                    );
                    merged += 1;
                }
            }
            assert_eq!(left.next(), None, "{path} got this for key {key} out of order, or unasked");
        }
        merged
    }
}

#[test]
fn each_key_arrives_in_order_and_so_does_its_last_state() {
    let (seed, model) = (setting("CHAOS_SEED", 1), Arc::<Mutex<Model>>::default());
    let (seen, replies) = (model.clone(), Mutex::new(StdRng::seed_from_u64(seed)));
    let world = World::with(Receiver::new(move |request| {
        seen.lock().unwrap().note(request);
        let roll = replies.lock().unwrap().random_range(0..20);
        match roll {
            0..2 => Reply::Status(500),
            2 => Reply::Reset,
            3 => Reply::after(200, 200),
            _ => Reply::Status(200),
        }
    }));
    let policy = "timeout: 1h, retry: { max_attempts: 9999, backoff: 10ms, max_backoff: 50ms }";
    create_tables(&world);
    world.configure(&format!(
        "triggers: {{ {} }}, webhooks: {{ allow_networks: [127.0.0.1], {policy} }}, delivery: {{ lease: 1s }}",
        trigger(&world, policy)
    ));
    let mut engines = [(); 2].map(|()| world.start());
    create_endpoints(&world);

    let mut random = StdRng::seed_from_u64(seed);
    for round in 0..6 {
        for _ in 0..150 {
            let end = if random.random_bool(0.9) { "COMMIT" } else { "ROLLBACK" };
            world.sql(&format!("BEGIN; {}; SELECT pg_sleep(0.004); {end}", write(&mut random)));
        }
        engines[round % 2].process.signal(Signal::SIGKILL);
        engines[round % 2] = world.start();
    }
    world.settle();
    assert!(model.lock().unwrap().verify(&world) > 0, "nothing was merged");
}
