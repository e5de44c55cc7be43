//! A coordinator and two workers of Citus. `make test-citus` runs these.

use std::collections::BTreeSet;

use super::*;

const SETTINGS: &str = "shared_preload_libraries = 'citus'\nwal_level = logical\nmax_prepared_transactions = 50\ncitus.shard_count = 6
citus.node_conninfo = 'sslmode=disable'\ncitus.local_hostname = '127.0.0.1'\ncitus.defer_shard_delete_interval = 500";
const FILE: &str = "shards: citus, webhooks: { allow_networks: [127.0.0.1], listen: '127.0.0.1:0' },
    triggers: { t: { table: t, TO }, reference: { table: reference, TO }, local: { table: local, TO } }";

struct Worker {
    db: Db,
    port: u16,
    _server: Postgres,
}

/// `t` is distributed, and there are a reference table and a local one.
struct Cluster {
    home: World,
    workers: Vec<Worker>,
    _server: Postgres,
}

fn server_with_citus() -> Postgres {
    let offered = Db::connect(&server().url("postgres"))
        .sql("SELECT count(*) FROM pg_available_extensions WHERE name = 'citus'");
    assert!(
        offered == "1",
        "the PostgreSQL first on the PATH has no Citus: put the directory of one that has it first"
    );
    own_server(SETTINGS)
}

impl Cluster {
    fn new() -> Self {
        let server = server_with_citus();
        let home = World::on(&server, "", Receiver::ok());
        home.sql("CREATE EXTENSION citus");
        home.sql(&format!("SELECT citus_set_coordinator_host('127.0.0.1', {})", server.port()));
        let mut cluster = Self { home, workers: Vec::new(), _server: server };
        cluster.add_worker();
        cluster.add_worker();
        cluster.home.sql("CREATE TABLE reference (LIKE t INCLUDING INDEXES); CREATE TABLE local (LIKE t INCLUDING INDEXES)");
        cluster.home.sql("SELECT create_distributed_table('t', 'id')");
        cluster.home.sql("SELECT create_reference_table('reference')");
        cluster
    }

    fn add_worker(&mut self) {
        let server = server_with_citus();
        Db::connect(&server.url("postgres")).sql(&format!("CREATE DATABASE {}", self.home.name));
        let (db, port) = (Db::connect(&server.url(&self.home.name)), server.port());
        db.sql("CREATE EXTENSION citus");
        self.home.sql(&format!("SELECT citus_add_node('127.0.0.1', {port})"));
        self.workers.push(Worker { db, port, _server: server });
    }

    fn start(&self, file: &str) -> Engine {
        let engine = self.home.configure(file).start();
        until_up(&engine, self.workers.len());
        engine
    }

    /// Once nothing is pending anywhere, the values at a JSON pointer in what has arrived.
    fn arrived(&self, pointer: &str) -> Vec<String> {
        for worker in &self.workers {
            worker.db.until("SELECT count(*) FROM ge.outbound", "0");
            worker.db.settle();
        }
        self.home.settle();
        arrived(&self.home, pointer)
    }

    /// Inserts rows one by one and in pairs while `change` runs. Then each must have arrived once.
    fn under_load(&self, change: impl FnOnce()) {
        let (done, writer) = (Gate::default(), self.home.session());
        let before = self.home.sql("SELECT coalesce(max(id), 0) FROM t");
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !done.is_open() {
                    writer.sql("INSERT INTO t (v) VALUES (gen_random_uuid())");
                    writer.sql("INSERT INTO t (v) VALUES (gen_random_uuid()), (gen_random_uuid()); SELECT pg_sleep(0.01)");
                }
            });
            let _stop_writer = done.open_on_drop();
            self.home.receiver.wait(20);
            change();
            self.home.receiver.wait(self.home.receiver.count() + 100);
        });
        let rows = self.home.sql(&format!("SELECT v FROM t WHERE id > {before}"));
        assert_eq!(self.arrived("/new/v"), Vec::from_iter(BTreeSet::from_iter(rows.lines())));
    }
}

#[test]
#[ignore = "needs Citus: run `make test-citus`"]
fn each_kind_of_table_and_of_write_is_captured_once() {
    let cluster = Cluster::new();
    let home = &cluster.home;
    home.configure(TRIGGER).run("run --once").fails(1, &["public.t", "shards: citus"]);
    let engine = cluster.start(FILE);
    home.run("check").ok();

    home.sql("INSERT INTO t VALUES (1, 'single')");
    home.sql("BEGIN; INSERT INTO t SELECT g, 'undone' FROM generate_series(100, 120) g; ROLLBACK");
    home.sql("INSERT INTO reference VALUES (1, 'reference')");
    home.sql("INSERT INTO local VALUES (1, 'local')");
    cluster.workers[1].db.sql("INSERT INTO t VALUES (2, 'through a worker')");
    assert_eq!(cluster.arrived("/new/v"), ["local", "reference", "single", "through a worker"]);

    home.sql("INSERT INTO t SELECT g, 'many' FROM generate_series(3, 20) g");
    home.sql("UPDATE t SET v = 'changed'");
    home.sql("DELETE FROM t WHERE id > 10");
    assert_eq!(cluster.arrived("/table/name"), ["t"; 48]);
    for worker in &cluster.workers {
        assert_eq!(
            worker.db.sql("SELECT count(*) > 0 FROM ge.event WHERE trigger_name = 't'"),
            "t"
        );
    }
    assert_eq!(home.sql("SELECT count(*) FROM ge.event WHERE trigger_name = 't'"), "0");

    home.endpoint("acme", "/");
    for end in ["ROLLBACK", "COMMIT"] {
        home.sql(&format!(
            "BEGIN; UPDATE t SET v = '{end}'; SELECT ge.send('acme', 'e', '\"{end}\"'); {end}"
        ));
    }
    assert_eq!(cluster.arrived("/data"), [&["COMMIT"][..], &["none"; 10]].concat());

    home.sql("ALTER TABLE t ADD extra text DEFAULT 'added'");
    assert_eq!(home.run("backfill t").ok().trim(), "Queued 10 rows.");
    home.sql("UPDATE t SET v = 'again'");
    assert_eq!(cluster.arrived("/new/extra"), ["added"; 20]);
    assert_eq!(home.json("list --trigger t --limit 1000").as_array().unwrap().len(), 80);
    assert!(
        home.json("status")["destinations"]
            .as_array()
            .unwrap()
            .iter()
            .all(|one| one["trigger_problem"].is_null())
    );

    engine.stop();
    home.run("uninstall").ok();
    home.sql("UPDATE t SET v = 'after'; UPDATE reference SET v = 'after'");
    for worker in &cluster.workers {
        assert_eq!(worker.db.sql("SELECT to_regnamespace('graphpg_events')"), "");
    }
}

#[test]
#[ignore = "needs Citus: run `make test-citus`"]
fn rows_are_sent_to_tenants_transformed_on_the_coordinator_and_a_trigger_can_change() {
    let cluster = Cluster::new();
    let home = &cluster.home;
    let transform = "transform: \"SELECT jsonb_build_object('v', v) FROM local\"";
    let file = format!(
        "shards: citus, webhooks: {{ allow_networks: [127.0.0.1], listen: '127.0.0.1:0' }}, triggers: {{
            t: {{ table: t, TO, {transform} }},
            sent: {{ table: t, include: [id, v], ordered_by: [id], send: {{ tenant_column: v, event_type: row }} }} }}"
    );
    let engine = cluster.start(&file);
    home.endpoint("acme", "/");
    home.sql("INSERT INTO local VALUES (1, 'joined'); INSERT INTO t (v) SELECT 'acme' FROM generate_series(1, 6)");
    assert_eq!(cluster.arrived("/v"), [["joined"; 6], ["none"; 6]].concat());
    assert_eq!(home.sql("SELECT count(*) FROM ge.message WHERE tenant_id = 'acme'"), "6");
    engine.stop();

    let _engine = cluster.start("shards: citus, triggers: { t: { table: t, TO, operations: [update], when: 'NEW.id <= 2' } }");
    home.until("SELECT name FROM ge.capture", "t");
    home.sql("UPDATE t SET v = 'other'");
    assert_eq!(cluster.arrived("/new/v"), ["other"; 2]);
}

#[test]
#[ignore = "needs Citus: run `make test-citus`"]
fn shards_move_and_workers_come_and_go_under_load() {
    let mut cluster = Cluster::new();
    let engine = cluster.start(FILE);
    let [first, second] = [0, 1].map(|index| cluster.workers[index].port);
    cluster.under_load(|| {
        for mode in ["force_logical", "block_writes"] {
            let shard = cluster.home.sql(&format!("SELECT min(shardid) FROM citus_shards WHERE table_name = 't'::regclass AND nodeport = {first}"));
            cluster.home.sql(&format!("SELECT citus_move_shard_placement({shard}, '127.0.0.1', {first}, '127.0.0.1', {second}, '{mode}')"));
        }
    });

    cluster.add_worker();
    let home = &cluster.home;
    home.sql("INSERT INTO reference VALUES (1, 'while joining')");
    // This is the manual's one step.
    home.once();
    until_up(&engine, 3);
    assert_eq!(cluster.arrived("/new/v"), ["while joining"]);
    cluster.under_load(|| {
        drop(home.sql("SELECT rebalance_table_shards(shard_transfer_mode => 'block_writes')"))
    });
    assert_eq!(cluster.workers[2].db.sql("SELECT count(*) > 0 FROM ge.event"), "t");

    let state = || {
        let status = home.json("status");
        status["shards"]
            .as_array()
            .unwrap()
            .iter()
            .find(|shard| shard["name"] == format!("127.0.0.1:{first}"))
            .unwrap()["state"]
            .clone()
    };
    home.sql(&format!(
        "SELECT citus_set_node_property('127.0.0.1', {first}, 'shouldhaveshards', false)"
    ));
    assert_eq!(state(), "draining");
    cluster.under_load(|| {
        drop(home.sql(&format!("SELECT citus_drain_node('127.0.0.1', {first}, 'block_writes')")))
    });
    assert_eq!(state(), "empty");
    home.sql(&format!("SELECT citus_remove_node('127.0.0.1', {first})"));
    engine.process.says("no longer a worker");
    home.sql("INSERT INTO reference VALUES (2, 'after leaving')");
    assert_eq!(cluster.arrived("/new/v"), ["after leaving"]);
    engine.stop();
}

#[test]
#[ignore = "needs Citus: run `make test-citus`"]
fn an_ordinary_role_captures_a_partitioned_table_with_the_writers_context() {
    let mut cluster = Cluster::new();
    let role = cluster.home.role("owner");
    for node in cluster.workers.iter().map(|worker| &worker.db).chain([&*cluster.home]) {
        node.sql(&format!("SET citus.enable_ddl_propagation = off; GRANT CREATE ON DATABASE {} TO {role}; RESET ALL", cluster.home.name));
    }
    cluster.home.sql(&format!("GRANT CREATE ON SCHEMA public TO {role}"));
    cluster.home.url = cluster.home.url_of(&role);
    let owner = cluster.home.session_of(&role);
    owner.sql("CREATE TABLE parted (id int, v text) PARTITION BY LIST (v); CREATE TABLE one PARTITION OF parted FOR VALUES IN ('one')");
    owner.sql("SELECT create_distributed_table('parted', 'id')");
    let _engine = cluster
        .start("shards: citus, triggers: { parted: { table: parted, TO, skippable: true } }");

    owner.sql("CREATE TABLE two PARTITION OF parted FOR VALUES IN ('two')");
    owner.sql("INSERT INTO parted SELECT g, v FROM generate_series(1, 3) g, unnest('{one,two}'::text[]) v");
    assert_eq!(cluster.arrived("/table/name"), ["parted"; 6]);
    for setting in [r#"context = '{"by": "import"}'"#, "skip = 'on'"] {
        // Citus passes on the whole text of a SET, so each statement goes by itself.
        for statement in [
            "SET citus.propagate_set_commands = local",
            "BEGIN",
            &format!("SET LOCAL graphpg_events.{setting}"),
            "INSERT INTO parted VALUES (4, 'one')",
            "COMMIT",
        ] {
            owner.sql(statement);
        }
    }
    assert_eq!(cluster.arrived("/context/by"), ["import"]);
}

#[test]
#[ignore = "needs Citus: run `make test-citus`"]
fn a_distributed_tables_changes_are_debounced() {
    let cluster = Cluster::new();
    let home = &cluster.home;
    let _engine = cluster.start(
        "shards: citus, webhooks: { allow_networks: [127.0.0.1], listen: '127.0.0.1:0' }, triggers: {
            t: { table: t, TO, ordered_by: [id], debounce: 1ms } }",
    );
    home.sql("BEGIN; INSERT INTO t (v) SELECT 'first' FROM generate_series(1, 6); UPDATE t SET v = 'last'; COMMIT");
    assert_eq!(cluster.arrived("/new/v"), ["last"; 6]);
}
