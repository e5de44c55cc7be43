//! More than one database: a home and two shards on three servers, and Citus.

mod auditing;
mod cancelling;
mod chaos;
mod citus;
mod commands;
mod dead_letters;
mod delivering;
mod message_options;
mod messages;

use std::sync::LazyLock;

use graphpg_events_pg::throwaway::Postgres;

use crate::support::*;

const TRIGGER: &str = "triggers: { t: { table: t, TO } }";
/// It sends each row of `t` to the tenant `acme`.
const SENDING: &str = "webhooks: { allow_networks: [127.0.0.1], listen: '127.0.0.1:0' },
    triggers: { sent: { table: t, include: [id, v], send: { tenant_column: tenant, event_type: 't.{op}' }, KEYS } }";

/// The home has the file and the receiver. Only the shards have the table `t (id, v, tenant)`.
struct Sharded {
    home: World,
    eu: World,
    us: World,
}

impl Sharded {
    fn new(receiver: Receiver) -> Self {
        static SERVERS: LazyLock<[Postgres; 2]> =
            LazyLock::new(|| [(); 2].map(|()| own_server("autovacuum = off")));
        Self::on([server(), &SERVERS[0], &SERVERS[1]], receiver)
    }

    fn on([home, eu, us]: [&Postgres; 3], receiver: Receiver) -> Self {
        let [eu, us] = [eu, us].map(|server| World::on(server, "", Receiver::ok()));
        for shard in [&eu, &us] {
            shard.sql("ALTER TABLE t ADD tenant text DEFAULT 'acme'");
        }
        let home = World::on(home, "", receiver);
        home.sql("DROP TABLE t");
        Self { home, eu, us }
    }

    /// Writes the file, with `shards` and these further keys of `events`.
    fn configure(&self, keys: &str) -> &World {
        self.home.configure(&format!(
            "shards: {{ eu: '{}', us: '{}' }}, {keys}",
            self.eu.url, self.us.url
        ))
    }

    fn shards(&self) -> [&World; 2] {
        [&self.eu, &self.us]
    }

    fn insert(&self, rows_each: usize) {
        self.eu.insert(rows_each);
        self.us.insert(rows_each);
    }

    /// Waits until every message has reached the home, and no database has a pending event.
    #[track_caller]
    fn settle(&self) {
        for shard in self.shards() {
            shard.until("SELECT count(*) FROM ge.outbound", "0");
            shard.settle();
        }
        self.home.settle();
    }
}

#[track_caller]
fn until_up(engine: &Engine, shards: usize) {
    eventually(&format!("{shards} shards to be up"), || {
        engine.metric("shard_up", "") == shards as f64
    });
}

/// Starts an engine, and waits until both shards have joined it.
#[track_caller]
fn start(home: &World) -> Engine {
    let engine = home.start();
    until_up(&engine, 2);
    engine
}

/// The value at a JSON pointer in each request that has arrived since the last call, sorted.
fn arrived(home: &World, pointer: &str) -> Vec<String> {
    let value = |request: &Request| {
        request.json().pointer(pointer).and_then(Value::as_str).unwrap_or("none").to_owned()
    };
    let mut values = Vec::from_iter(home.receiver.take().iter().map(value));
    values.sort();
    values
}
