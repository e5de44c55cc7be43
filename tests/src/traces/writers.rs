//! How a trace comes to be stored.

use super::{PARENT, TRACE, traced};
use crate::support::*;

/// A trigger for each way of capturing: by statement, by row, by row with a broken condition, and for tenants.
fn with_every_handler(keys: &str) -> World {
    let world = World::new();
    world.configure(&format!(
        "webhooks: {{}}, schedules: {{ s: {{ TO }} }}, triggers: {{
            statements: {{ table: t, TO, {keys} }}, rows: {{ table: t, TO, ordered_by: [id], {keys} }},
            careful: {{ table: t, TO, operations: insert, when: 1 / (new.id - new.id) = 1, {keys} }},
            tenants: {{ table: t, include: id, send: {{ tenant_column: v, event_type: e }}, {keys} }} }}"
    ));
    world.once().endpoint("acme", "");
    world
}

/// Runs a script, and returns the traces of its events, each with their number.
fn traces_of(world: &World, script: &str) -> String {
    world.sql("DELETE FROM ge.event");
    world.sql(script);
    world.sql("SELECT traceparent, count(*) FROM ge.event GROUP BY 1 ORDER BY 1")
}

#[test]
fn the_writers_setting_is_stored_with_every_event_of_its_transaction() {
    let world = with_every_handler("");
    let writes = "INSERT INTO t (v) VALUES ('acme'); UPDATE t SET id = -id; DELETE FROM t;
        SELECT ge.send('acme', 'e', '1'), ge.schedule('s', now())";
    assert_eq!(traces_of(&world, &traced(PARENT, writes)), format!("{PARENT}|12"));
    assert_eq!(traces_of(&world, writes), "|12");
    assert_eq!(
        traces_of(&world, &format!("INSERT INTO t DEFAULT VALUES /*traceparent='{PARENT}'*/")),
        "|3"
    );
}

#[test]
fn an_invalid_one_is_ignored_and_a_later_version_is_read() {
    let world = with_every_handler("");
    let insert = "INSERT INTO t (v) VALUES ('acme')";
    for invalid in [
        "nonsense".into(),
        PARENT.to_uppercase(),
        format!("{PARENT}-more"),
        format!("{PARENT}\n"),
        PARENT.replacen("00", "ff", 1),
        PARENT.replace(TRACE, &"0".repeat(32)),
        PARENT.replace("00f067aa0ba902b7", &"0".repeat(16)),
    ] {
        assert_eq!(traces_of(&world, &traced(&invalid, insert)), "|4", "{invalid}");
    }
    let later = format!("{}-more", PARENT.replacen("00", "cc", 1));
    assert_eq!(traces_of(&world, &traced(&later, insert)), format!("{PARENT}|4"));
}

#[test]
fn trace_from_sql_reads_the_statements_comment() {
    let world = with_every_handler("trace_from_sql: true");
    let insert = "INSERT INTO t (v) VALUES ('acme'), ('acme')";
    let comment = format!("/*action='a%20b',route='*',traceparent='{PARENT}',tracestate='c%3Dd'*/");
    assert_eq!(traces_of(&world, &format!("{insert} {comment};\n")), format!("{PARENT}|8"));
    assert_eq!(traces_of(&world, &format!("{comment} {insert}")), format!("{PARENT}|8"));
    let in_data = format!("INSERT INTO t (v) VALUES ($${comment}$$)");
    assert_eq!(traces_of(&world, &in_data), "|3");

    let set = PARENT.replace("00f0", "11f0");
    assert_eq!(
        traces_of(&world, &format!("{} {comment}", traced(&set, insert))),
        format!("{set}|8")
    );
    // A statement does not inherit the trace of the one before it.
    for statement in
        ["DELETE FROM ge.event", "BEGIN", &format!("{insert} {comment}"), insert, "COMMIT"]
    {
        world.sql(statement);
    }
    assert_eq!(world.sql("SELECT count(traceparent), count(*) FROM ge.event"), "8|16");
}

#[test]
fn the_api_and_the_command_pass_one_on_and_list_finds_it() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    let endpoint = world.endpoint("acme", "");
    for traceparent in [PARENT, "invalid"] {
        let request = api.request("POST /app/acme/msg").header("traceparent", traceparent);
        assert_eq!(
            request.body(r#"{"eventType": "e", "payload": {}}"#).send().unwrap().status(),
            202
        );
    }
    world.run(&format!("send acme e 1 --traceparent {PARENT}")).ok();
    // A message keeps its trace for an endpoint that gets it later.
    world.sql(&traced(PARENT, "SELECT ge.send('later', 'e', '1')"));
    let later = world.endpoint("later", "");
    world.sql(&format!(
        "SELECT ge.resend('later', '{later}', id) FROM ge.message WHERE tenant_id = 'later'"
    ));

    for given in [TRACE, PARENT, &TRACE.to_uppercase()] {
        let found = world.json(&format!("list --trace {given}"));
        let endpoints = Vec::from_iter(
            found.as_array().unwrap().iter().map(|it| it["endpoint_id"].as_str().unwrap()),
        );
        assert_eq!(endpoints, [&later, &endpoint, &endpoint]);
        assert_has(
            &world.run(&format!("show {}", found[0]["id"].as_str().unwrap())).ok(),
            &["Trace", TRACE],
        );
    }
    world.run("list --trace nonsense").fails(2, &["is not a trace"]);
}
