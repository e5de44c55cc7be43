//! Transforms that read tables under row-level security.

use crate::support::*;

/// A world whose engine is no superuser, with the guarded tables `names` and `teams`. It returns the role.
fn guarded() -> (World, String) {
    let mut world = World::new();
    let role = world.role("engine");
    world.sql(&format!(
        "CREATE TABLE names AS SELECT g AS id, 'n' || g AS name FROM generate_series(1, 2) g;
        CREATE TABLE teams AS SELECT 1 AS id; CREATE TABLE nothing (id integer);
        CREATE VIEW open_teams AS TABLE teams;
        CREATE FUNCTION name_of(integer) RETURNS text LANGUAGE plpgsql
            AS 'BEGIN RETURN (SELECT name FROM names WHERE id = $1); END';
        ALTER TABLE names ENABLE ROW LEVEL SECURITY; ALTER TABLE teams ENABLE ROW LEVEL SECURITY;
        ALTER TABLE nothing ENABLE ROW LEVEL SECURITY;
        GRANT CREATE ON DATABASE {} TO {role}; GRANT SELECT, TRIGGER ON ALL TABLES IN SCHEMA public TO {role}",
        world.name
    ));
    world.url = world.url_of(&role);
    (world, role)
}

fn configure<'a>(world: &'a World, query: &str) -> &'a World {
    let query = json!(query.replace("ID", "(event -> 'new' ->> 'id')::integer"));
    world.trigger(&format!("transform: {query}, retry: {{ max_attempts: 1 }}"), "")
}

#[test]
fn check_names_a_table_that_shows_the_engine_no_row() {
    let (world, role) = guarded();
    configure(&world, "SELECT to_jsonb(name) FROM names, teams WHERE names.id = ID");
    let fix = format!("ON public.names FOR SELECT TO {role} USING (true)");
    world.run("check").fails(1, &["events.triggers.t.transform: row-level security", &fix]);

    world.sql(&format!("CREATE POLICY graphpg_events {fix}"));
    world.run("check").fails(1, &["every row of public.teams"]);
    world.sql("CREATE POLICY own ON teams USING (id::text = current_setting('app.team', true))");
    world.run("check").fails(1, &["every row of public.teams"]);
    world.sql(&format!("ALTER ROLE {role} BYPASSRLS"));
    world.run("check").ok();
}

#[test]
fn an_event_waits_while_its_transform_sees_no_row() {
    for query in ["SELECT to_jsonb(name) FROM names WHERE id = ID", "SELECT to_jsonb(name_of(ID))"]
    {
        let (world, _) = guarded();
        world.sql("ALTER TABLE names DISABLE ROW LEVEL SECURITY");
        let _engine = configure(&world, query).start();
        world.sql("ALTER TABLE names ENABLE ROW LEVEL SECURITY");
        world.insert(1);
        world.until("SELECT status <> 'pending' OR last_error IS NOT NULL FROM ge.event", "t");
        assert_has(
            &world.sql("SELECT status, attempts, last_error FROM ge.event"),
            &["pending|0|", "row-level security hides every row of public.names"],
        );
        world.sql("CREATE POLICY everyone ON names USING (true)");
        assert_eq!(world.bodies(), ["n1"]);
    }
}

#[test]
fn policies_and_views_that_show_rows_decide_what_a_transform_sees() {
    let (world, role) = guarded();
    world.sql(&format!(
        "CREATE POLICY first ON names TO {role} USING (id = 1 OR id IN (TABLE teams));
        CREATE POLICY positive ON nothing USING (id > 0)"
    ));
    configure(
        &world,
        "SELECT to_jsonb(name) FROM names, open_teams WHERE names.id = ID AND NOT EXISTS (TABLE nothing)",
    );
    world.run("check").ok();
    world.once().insert(2);
    assert_eq!(world.once().bodies(), ["n1"]);
}

#[test]
fn a_function_that_catches_every_error_sees_the_rows_that_its_policy_shows() {
    let (world, _) = guarded();
    world.sql(
        "CREATE POLICY everyone ON names USING (true);
        CREATE FUNCTION name_or_none(integer) RETURNS text LANGUAGE plpgsql
            AS 'BEGIN RETURN name_of($1); EXCEPTION WHEN OTHERS THEN RETURN NULL; END'",
    );
    configure(&world, "SELECT to_jsonb(name_or_none(ID))").once().insert(1);
    assert_eq!(world.once().bodies(), ["n1"]);
}
