//! What an engine with nothing to deliver asks of the database.

use crate::support::*;

#[test]
fn a_round_of_the_watcher_that_finds_nothing_new_is_one_statement() {
    let server = own_server("log_statement = 'all'");
    let world = World::on(&server, "", Receiver::ok());
    let engine = world.trigger("", "").start();
    let next_round = || {
        let seen_at = world.sql("SELECT seen_at FROM ge.instance");
        world.until(&format!("SELECT seen_at > '{seen_at}' FROM ge.instance"), "t");
    };
    // Only a full round looks for row-level security in this way.
    let full_rounds = || {
        let log = std::fs::read_to_string(server.directory().join("log")).unwrap();
        log.matches("array_agg(relname::text ORDER BY relname)").count()
    };
    eventually("two rounds that only glance", || {
        let before = full_rounds();
        next_round();
        next_round();
        full_rounds() == before
    });

    world.sql("ALTER TABLE t DISABLE TRIGGER USER");
    engine.process.says("trigger t is disabled");
}
