//! A real Django project, in `tests/django`, migrates and tests a captured table.

use std::process::Command;

use crate::support::*;

fn manage(world: &World, arguments: &str) -> Finished {
    let mut django = Command::new(python_tool("python"));
    django.args(["-B", "-m", "django"]).args(arguments.split(' '));
    django.current_dir(project_path("tests/django")).env("DJANGO_SETTINGS_MODULE", "settings");
    django.env("PGPORT", world.port.to_string()).env("PGDATABASE", &world.name);
    Finished::run(django.env("EVENTS_DDL", world.directory.path().join("events.sql")))
}

#[test]
fn django_migrates_and_flushes_a_captured_table_while_events_flow() {
    let world = World::new();
    world.configure("triggers: { order_changed: {
        table: shop_order, TO, include: [id, state, total, legacy], columns: [state, legacy], ordered_by: [id] } }");
    world.write("events.sql", world.run("sql").ok());
    manage(&world, "migrate shop 0002").ok();
    let engine = world.start();

    let done = Gate::default();
    let written = std::thread::scope(|scope| {
        let (session, done) = (world.session(), &done);
        let writer = scope.spawn(move || {
            let mut rounds = 0;
            let write = "INSERT INTO shop_order (state) VALUES ('new'); UPDATE shop_order SET state = 'paid' WHERE id = currval('shop_order_id_seq'); SELECT pg_sleep(0.01)";
            while !done.is_open() { session.sql(write); rounds += 1; } rounds
        });
        let stop = done.open_on_drop();
        for migration in ["0003", "0004", "0005"] {
            manage(&world, &format!("migrate shop {migration}")).ok();
            world.receiver.wait(world.receiver.count() + 10);
        }
        drop(stop);
        writer.join().unwrap()
    });
    assert_eq!(world.bodies().len(), 2 * written);
    engine.process.says("trigger order_changed is broken");

    manage(&world, "flush --no-input").ok();
    world.sql("INSERT INTO shop_order (state, total_amount) VALUES (repeat('x', 21), 5)");
    assert_eq!(
        world.bodies()[0]["new"],
        json!({ "id": "1", "state": "x".repeat(21), "totalAmount": 5 })
    );
    assert_has(&manage(&world, "test --no-input").stderr, &["Ran 3 tests", "OK"]);
}
