//! Each limit is where the manual says, and a call past one fails with the SQLSTATE that it gives.

use crate::support::*;

/// The limit's row in the manual, a call with `N` for the size, and the last size that passes.
const LIMITS: &[(&str, &str, i64)] = &[
    ("A tenant's id | 512 bytes", "send(repeat('x', N), 'e', '1')", 512),
    ("An event type | 512 bytes", "send('t', repeat('x', N), '1')", 512),
    ("An idempotency key | 1,024 bytes", "send('t', 'e', '1', repeat('x', N))", 1024),
    ("An ordering key | 1,024 bytes", "send('t', 'e', '1', ordering_key => repeat('x', N))", 1024),
    ("tags | 5", "send('t', 'e', '1', tags => array_fill('t'::text, ARRAY[N]))", 5),
    ("A tag | 128 bytes", "send('t', 'e', '1', tags => ARRAY[repeat('x', N)])", 128),
    (
        "filter | 4 KiB",
        "create_endpoint(NEW, filter => jsonb_build_object('a', repeat('x', N - 8)))",
        4096,
    ),
    (
        "From 0 to 1 hour",
        "send('t', 'e', '1', ordering_key => 'k', debounce => make_interval(secs => N))",
        3600,
    ),
    ("or `schedule()` | 8 MiB", "send('t', 'e', to_jsonb(repeat('x', N - 2)))", 8 << 20),
    ("or `schedule()` | 8 MiB", "schedule('s', now(), to_jsonb(repeat('x', N - 2)))", 8 << 20),
    ("URL | 4,096 bytes", "create_endpoint('t', rpad('http://x/', N, 'x'))", 4096),
    ("description | 4,096 bytes", "create_endpoint(NEW, description => repeat('x', N))", 4096),
    (
        "headers | 64",
        "create_endpoint(NEW, headers => (SELECT jsonb_object_agg('h' || n, 'v') FROM generate_series(1, N) n))",
        64,
    ),
    (
        "headers together | 16 KiB",
        "create_endpoint(NEW, headers => jsonb_build_object('h', repeat('x', N - 9)))",
        16 << 10,
    ),
    ("event types | 1,000", "create_endpoint(NEW, array_fill('e'::text, ARRAY[N]))", 1000),
    (
        "metadata | 64 KiB",
        "create_endpoint(NEW, metadata => to_jsonb(repeat('x', N - 2)))",
        64 << 10,
    ),
    (
        "event patterns | 100",
        "create_endpoint(NEW, event_patterns => array_fill('e'::text, ARRAY[N]))",
        100,
    ),
    (
        "or a channel | 512 bytes",
        "create_endpoint(NEW, event_patterns => ARRAY[repeat('*', N)])",
        512,
    ),
    ("or a message | 100", "send('t', 'e', '1', channels => array_fill('c'::text, ARRAY[N]))", 100),
    ("catalogue | 16 KiB", "define_event_type('e', repeat('x', N))", 16 << 10),
    (
        "example | 128 KiB",
        "define_event_type('e', '', example => to_jsonb(repeat('x', N - 2)))",
        128 << 10,
    ),
    ("Up to 30 days", "portal_token('t', make_interval(days => N))", 30),
    ("From 24 to 75 bytes", "create_endpoint(NEW, secret => repeat('x', N))", 75),
    ("From 24 to 75 bytes", "create_endpoint(NEW, secret => repeat('x', 24 - N))", 0),
    (
        "From 0.001 to 1,000,000",
        "update_endpoint(OLD, jsonb_build_object('rate_limit', N))",
        1_000_000,
    ),
    (
        "From 0.001 to 1,000,000",
        "update_endpoint(OLD, jsonb_build_object('rate_limit', 0.001 / N))",
        1,
    ),
    ("From 0 to 10 years", "rotate_endpoint_secret(OLD, make_interval(years => N))", 10),
    ("3,600 days", "rotate_endpoint_secret(OLD, make_interval(days => N))", 3600),
    ("From 0 to 10 years", "rotate_endpoint_secret(OLD, make_interval(secs => -N))", 0),
    ("years 1 to 9999", "schedule('s', make_timestamptz(N, 12, 31, 0, 0, 0, 'UTC'))", 9999),
    ("years 1 to 9999", "schedule('s', timestamptz '0001-01-01 00:00Z' - N * interval '1s')", 0),
];

#[test]
fn each_limit_on_a_call_is_as_the_manual_says() {
    let world = World::new();
    world.webhooks("").once();
    let endpoint = format!("'t', '{}'", world.endpoint("t", "/"));
    let page = std::fs::read_to_string(project_path("docs/limits.md")).unwrap();
    let section = page.split_once("## In SQL calls").unwrap().1;
    for &(row, call, last) in LIMITS {
        let before_row = section.split_once(row).unwrap_or_else(|| panic!("no row `{row}`")).0;
        let state = &before_row.rsplit_once("SQLSTATE `").unwrap().1[..5];
        let statement = |size: i64| {
            let call = call.replace("NEW", "'t', 'http://x'").replace("OLD", &endpoint);
            format!("SELECT FROM ge.{}", call.replace('N', &size.to_string()))
        };
        world.sql(&statement(last));
        assert_eq!(&world.refusal(&statement(last + 1))[..5], state, "{call}");
    }
}

#[test]
fn the_engine_runs_with_the_longest_durations() {
    let world = World::new();
    let longest =
        |keys: &[&str]| keys.iter().map(|key| format!("{key}: 100years, ")).collect::<String>();
    world.trigger(
        &format!("timeout: 100years, retry: {{ {} }}", longest(&["backoff", "max_backoff"])),
        &longest(&["poll", "lease", "retention", "dead_retention", "shutdown_grace"]),
    );
    world.once().insert(1);
    let engine = world.start();
    assert_eq!(world.bodies().len(), 1);
    let log = engine.stop();
    assert!(!log.contains("WARN"), "{log}");
}
