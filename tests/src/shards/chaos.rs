//! Writers on both shards, while each of the three servers crashes in turn and instances are killed.
//! `CHAOS_SECONDS` and `CHAOS_SEED` make a soak of it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

const FILE: &str = "delivery: { lease: 1s, concurrency: 16, shutdown_grace: 1s },
    webhooks: { allow_networks: [127.0.0.1], listen: '127.0.0.1:0', POLICY },
    triggers: { t: { table: t, TO, POLICY },
        sent: { table: t, include: [id, v], ordered_by: [tenant], send: { tenant_column: tenant, event_type: row } } }";
const POLICY: &str = "retry: { max_attempts: 9999, backoff: 10ms, max_backoff: 200ms }";

/// One writer for each shard, so that the order of its ids is that of its commits.
fn write(url: &str, tenant: &str, done: &Gate) {
    let mut session = Db::connect(url);
    for round in (0..).take_while(|_| !done.is_open()) {
        let end = if round % 5 == 0 { "ROLLBACK" } else { "COMMIT" };
        let name = format!("{tenant} {round}");
        let transaction = format!(
            "BEGIN; INSERT INTO t (v, tenant) VALUES ('{name}', '{tenant}');
            SELECT ge.send('{tenant}', 'call', '\"{name}\"'), pg_sleep(0.02); {end}"
        );
        if let Err(error) = session.try_sql(&transaction) {
            assert!(
                error.code().is_none_or(|code| code.code().starts_with("57")),
                "a write failed: {error:?}"
            );
            session = Db::connect(url);
        }
    }
}

#[test]
fn nothing_is_lost_and_each_change_is_one_message_while_each_server_crashes_in_turn() {
    let length = Duration::from_secs(setting("CHAOS_SECONDS", 20));
    let mut random = StdRng::seed_from_u64(setting("CHAOS_SEED", 1));
    let servers = [(); 3].map(|()| own_server(""));
    let mut all = Sharded::on(servers.each_ref(), Receiver::ok());
    let home = all.configure(&FILE.replace("POLICY", POLICY));
    let mut engines = [start(home), start(home)];
    for tenant in ["eu", "us"] {
        home.endpoint(tenant, "/");
    }

    let (done, started) = (Gate::default(), Instant::now());
    std::thread::scope(|scope| {
        for (url, tenant) in [(&all.eu.url, "eu"), (&all.us.url, "us")] {
            let done = &done;
            scope.spawn(move || write(url, tenant, done));
        }
        let _stop_writers = done.open_on_drop();
        for fault in (0..).take_while(|&fault| fault < 4 || started.elapsed() < length) {
            std::thread::sleep(Duration::from_millis(random.random_range(500..2000)));
            match servers.get(fault % 4) {
                Some(server) => server.control(&["restart", "--mode=immediate"]).unwrap(),
                None => {
                    let victim = &mut engines[random.random_range(0..2)];
                    victim.process.signal(Signal::SIGKILL);
                    *victim = home.start();
                }
            }
        }
    });
    for database in [&mut all.home, &mut all.eu, &mut all.us] {
        database.reconnect();
    }
    all.settle();

    // For each kind of request and each name, the ids under which it arrived.
    let mut ids = HashMap::<(String, String), HashSet<String>>::new();
    let mut highest = HashMap::new();
    for request in all.home.receiver.take() {
        let body = request.json();
        let name = [&body["new"]["v"], &body["data"]["new"]["v"], &body["data"]]
            .into_iter()
            .find_map(Value::as_str)
            .unwrap();
        let (kind, (tenant, round)) =
            (body["type"].as_str().unwrap_or("direct"), name.split_once(' ').unwrap());
        let is_first = !ids.contains_key(&(kind.into(), name.into()));
        ids.entry((kind.into(), name.into())).or_default().insert(request.id().into());
        if kind == "row" && is_first {
            let round: u32 = round.parse().unwrap();
            assert!(
                highest.insert(tenant.to_owned(), round) < Some(round),
                "{name} is out of order"
            );
        }
    }
    let rows = all.shards().map(|shard| shard.sql("SELECT v FROM t")).join("\n");
    let promised =
        BTreeSet::from_iter(rows.lines().flat_map(|name| {
            ["direct", "row", "call"].map(|kind| (kind.to_owned(), name.to_owned()))
        }));
    println!("{} events on shards", promised.len());
    let seen = BTreeSet::from_iter(ids.keys().cloned());
    assert_eq!(
        Vec::from_iter(promised.symmetric_difference(&seen)),
        Vec::<&(String, String)>::new(),
        "lost or invented"
    );
    assert!(ids.values().all(|ids| ids.len() == 1));
    assert_eq!(
        all.home.sql("SELECT count(*) FROM ge.message"),
        (2 * rows.lines().count()).to_string()
    );
}
