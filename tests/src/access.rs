//! Who may do what in the schema.

use crate::support::*;

#[test]
fn nothing_is_open_to_public_or_to_default_privileges() {
    let world = World::new();
    let role = world.role("anyone");
    for kind in ["TABLES", "FUNCTIONS", "SEQUENCES", "SCHEMAS"] {
        world.sql(&format!("ALTER DEFAULT PRIVILEGES GRANT ALL ON {kind} TO {role}, PUBLIC"));
    }
    world.trigger("", "").once();
    let open = format!(
        "SELECT proname FROM pg_proc WHERE pronamespace = 'graphpg_events'::regnamespace AND (has_function_privilege('{role}', oid, 'EXECUTE')
            OR (prosqlbody IS NULL AND 'search_path=graphpg_events, pg_temp' <> ALL (coalesce(proconfig, '{{}}'))
                AND 'search_path=\"graphpg_events\", pg_temp' <> ALL (coalesce(proconfig, '{{}}'))))
        UNION ALL SELECT relname FROM pg_class, aclexplode(relacl) WHERE relnamespace = 'graphpg_events'::regnamespace AND grantee <> relowner
        UNION ALL SELECT 'schema' WHERE has_schema_privilege('{role}', 'graphpg_events', 'USAGE, CREATE')"
    );
    assert_eq!(world.sql(&open), "");
}

#[test]
fn a_writer_with_only_insert_raises_events_and_can_neither_read_nor_forge_them() {
    let world = World::new();
    let role = world.role("writer");
    world.sql(&format!("GRANT INSERT ON t TO {role}; ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON t FOR INSERT WITH CHECK (true)"));
    let _engine = world.trigger("", "").start();
    let writer = world.session_of(&role);
    writer.sql("CREATE TEMP TABLE event (id int); CREATE TEMP TABLE pg_cast (n int); CREATE TEMP TABLE changed (n int); INSERT INTO t VALUES (1, 'a')");
    assert_eq!(world.changes(), ["insert null {id:1,v:a}"]);
    for forbidden in [
        "TABLE ge.event",
        "DELETE FROM ge.event",
        "CREATE TRIGGER x AFTER INSERT ON event EXECUTE FUNCTION ge.on_t()",
    ] {
        assert_has(&writer.refusal(forbidden), &["42501"]);
    }
}

#[test]
fn each_level_allows_its_own_and_no_more() {
    let world = World::new();
    let id = world.webhooks("").once().endpoint("acme", "/");
    let calls = [
        ("SELECT ge.send('a', 'e', '1'), ge.cancel(ge.schedule('s', now()))".to_owned(), "send"),
        (
            "SELECT ge.create_endpoint('a', 'http://example.com'), ge.delete_endpoint('a', 'x')"
                .into(),
            "endpoints",
        ),
        (
            format!(
                "SELECT ge.update_endpoint('acme', '{id}', '{{}}'), ge.rotate_endpoint_secret('acme', '{id}'), ge.recover_endpoint('acme', '{id}', now())"
            ),
            "endpoints",
        ),
        ("SELECT secret FROM ge.endpoint".into(), "endpoints"),
        ("SELECT headers FROM ge.endpoint".into(), "endpoints"),
        ("SELECT retired_secrets FROM ge.endpoint".into(), "endpoints"),
        ("SELECT id, url, enabled FROM ge.endpoint".into(), "endpoints read"),
        ("SELECT * FROM ge.event, ge.attempt, ge.message, ge.schedule_state".into(), "read"),
        ("UPDATE ge.event SET attempts = 0".into(), ""),
        ("UPDATE ge.endpoint SET description = ''".into(), ""),
        ("SELECT ge.pause('s'), ge.resume('s')".into(), ""),
        ("SELECT ge.grant_access('postgres', 'read')".into(), ""),
    ];
    for levels in ["send", "endpoints", "read", "manage", "send read"] {
        let role = world.role(&levels.replace(' ', "_"));
        world.sql(&format!(
            "SELECT ge.grant_access('{role}', level) FROM string_to_table('{levels}', ' ') level"
        ));
        let session = world.session_of(&role);
        for (call, allowed) in &calls {
            if levels.split(' ').any(|level| level == "manage" || allowed.contains(level)) {
                session.sql(call);
            } else {
                assert_has(&session.refusal(call), &["42501"]);
            }
        }
    }
    let message = world.sql("SELECT message_id FROM ge.send('acme', 'e', '1')");
    for command in [
        "status",
        "list --tenant acme",
        "list --status dead",
        "endpoint list",
        "discard --status pending --dry-run",
        &format!("show {message}"),
    ] {
        Finished::run(
            world
                .command(command)
                .env("DATABASE_URL", world.url_of(&format!("read_{}", world.name))),
        )
        .ok();
    }
    assert_has(&world.refusal("SELECT ge.grant_access('public', 'read')"), &["42704"]);
    assert_has(&world.refusal("SELECT ge.grant_access('postgres', 'all')"), &["22023 level"]);
}
