//! A destination's `method`, and the parts of a request that its transform decides.

use crate::support::*;

/// A world whose trigger goes to this path of the receiver, and has a transform in which `V` is the row's `v`.
fn transformed(receiver: Receiver, path: &str, keys: &str, query: &str) -> World {
    let (world, query) =
        (World::with(receiver), json!(query.replace("V", "(event #>> '{new,v}')")));
    let url = format!("{}{path}", world.receiver.url);
    world.configure(&format!(
        "triggers: {{ t: {{ table: t, url: '{url}', secret: {SECRET}, retry: {{ max_attempts: 1 }}, {keys} transform: {query} }} }}"
    ));
    world
}

/// Inserts these values, and returns the requests in the order of their events.
fn requests_for(world: &World, values: &str) -> Vec<Request> {
    world.once().sql(&format!("INSERT INTO t (v) SELECT unnest(ARRAY[{values}]::text[])"));
    let mut requests = world.once().receiver.take();
    requests.sort_by_key(|request| request.id().to_owned());
    requests
}

#[test]
fn openapi_says_that_a_transform_may_give_a_get_a_body_and_a_delete_none() {
    for (method, is_required) in [("get", false), ("delete", false), ("put", true)] {
        let keys = format!("method: {method},");
        let world = transformed(Receiver::ok(), "/", &keys, "SELECT V AS body");
        let document: Value = serde_json::from_str(&world.run("openapi").ok()).unwrap();
        assert_eq!(document["webhooks"]["t"][method]["requestBody"]["required"], is_required);
    }
}

#[test]
fn a_destination_has_its_method_and_only_a_get_has_no_body() {
    for method in ["PUT", "patch", "DELETE", "GET"] {
        let world = World::new();
        let request = &requests_for(world.trigger(&format!("method: {method}"), ""), "'a'")[0];
        assert_eq!(request.method, method.to_uppercase());
        assert!(request.verifies(SECRET));
        let has_body = method != "GET";
        assert_eq!(
            [!request.bytes.is_empty(), request.headers.contains_key("content-type")],
            [has_body; 2]
        );
        let document: Value = serde_json::from_str(&world.run("openapi").ok()).unwrap();
        let operation = &document["webhooks"]["t"][method.to_lowercase()];
        assert_eq!((operation.is_object(), operation["requestBody"].is_object()), (true, has_body));
    }
    let world = World::new();
    world.trigger("method: HEAD", "").run("check").fails(2, &["t.method", "none of POST, PUT"]);
    world.trigger("method: GET, batch_size: 5", "").run("check").fails(2, &["a GET has no body"]);
}

#[test]
fn columns_decide_the_method_the_path_the_query_and_the_headers() {
    let query = "SELECT 'put' AS method, ARRAY['by name', V] AS path, 'text/plain' AS content_type, V || ' ' AS body,
        json_build_object('q', V, 'n', 12345678901234567890.10, 'tag', ARRAY['a', 'b'], 'none', NULL) AS query,
        jsonb_build_object('X-Team', 'row', 'x-id', event #> '{new,id}', 'x-none', NULL) AS headers";
    let world = transformed(
        Receiver::ok(),
        "/api/?key=k",
        "headers: { x-team: file, x-own: kept },",
        query,
    );
    let request = &requests_for(&world, "'a/b?c#d&e=%2e é'")[0];
    let encoded = "a%2Fb%3Fc%23d%26e%3D%252e%20%C3%A9";
    assert_eq!(
        request.path,
        format!("/api/by%20name/{encoded}?key=k&q={encoded}&n=12345678901234567890.10&tag=a&tag=b")
    );
    assert_eq!([&request.method, request.body()], ["PUT", "a/b?c#d&e=%2e é "]);
    assert_eq!(
        ["content-type", "x-id", "x-own", "x-none"].map(|name| request.header(name)),
        ["text/plain", "1", "kept", ""]
    );
    assert_eq!(Vec::from_iter(request.headers.get_all("x-team")), ["row"]);
    assert!(request.verifies(SECRET));

    let shown = world.run(&format!("show {}", request.id())).ok();
    assert_has(&shown, &[r#"the method "put""#, r#"the query ["q", "n", "tag", "tag"]"#]);
}

#[test]
fn columns_with_a_null_body_skip_the_event_unless_it_is_a_delete_or_a_get() {
    let world = transformed(
        Receiver::ok(),
        "",
        "method: DELETE,",
        "SELECT NULL::jsonb AS body, V AS method WHERE V IS DISTINCT FROM 'none'",
    );
    let requests = requests_for(&world, "NULL, 'GET', 'PUT', 'none'");
    assert_eq!(
        Vec::from_iter(requests.iter().map(|it| (
            &*it.method,
            it.body(),
            it.header("content-type")
        ))),
        [("DELETE", "", ""), ("GET", "", "")]
    );
    assert_eq!(
        world.sql("SELECT string_agg(concat(skip_reason), ',' ORDER BY id) FROM ge.event"),
        ",,transform,transform"
    );

    // One column that is not called `body` means what it does for any method.
    let world = transformed(Receiver::ok(), "", "method: DELETE,", "SELECT to_jsonb(V) AS path");
    assert_eq!(
        Vec::from_iter(requests_for(&world, "NULL, 'a'").iter().map(Request::body)),
        [r#""a""#]
    );
}

#[test]
fn without_a_body_column_the_event_is_sent_as_it_is() {
    let world = transformed(
        Receiver::ok(),
        "/orders",
        "",
        "SELECT ARRAY[(event #>> '{new,id}')::integer] AS path",
    );
    let request = &requests_for(&world, "'a'")[0];
    assert_eq!(request.path, "/orders/1");
    assert!(
        request.body().starts_with(r#"{"id":"#)
            && request.body().ends_with(r#""new":{"id":1,"v":"a"}}"#)
    );
}

#[test]
fn a_single_json_column_is_the_body_unless_it_has_another_name_and_a_method() {
    for (keys, column, expected) in [
        ("", "query", ["/", r#"{"a":1}"#]),
        ("method: GET,", "other", ["/", r#"{"a":1}"#]),
        ("method: GET,", "query", ["/?a=1", ""]),
    ] {
        let query = format!("SELECT jsonb_build_object('a', 1) AS {column}");
        let request = &requests_for(&transformed(Receiver::ok(), "", keys, &query), "'a'")[0];
        assert_eq!([&request.path, request.body()], expected);
    }
}

#[test]
fn a_row_cannot_leave_the_path_or_set_the_senders_headers() {
    let world = transformed(
        Receiver::ok(),
        "/orders",
        "method: DELETE,",
        "SELECT NULL::text AS body, ARRAY[V] AS path",
    );
    let requests = requests_for(
        &world,
        r"'..', '.', '', NULL, '../users', 'a\..\b', '/', '//elsewhere', '@elsewhere'",
    );
    assert_eq!(
        Vec::from_iter(requests.iter().map(|it| &*it.path)),
        ["/orders/%2F%2Felsewhere", "/orders/%40elsewhere"]
    );
    assert_eq!(world.sql("SELECT count(*) FROM ge.event WHERE status = 'dead' AND last_error ~ 'an item of `path`'"), "7");

    let world = transformed(
        Receiver::ok(),
        "",
        "signature: github,",
        "SELECT event AS body, V::jsonb AS headers",
    );
    let headers = r#"'{"Host": "a"}', '{"webhook-id": "a"}', '{"x-hub-signature-256": "a"}', '{"a": "b\r\nc: d"}', '{"a b": 1}', '[1]'"#;
    assert_eq!(requests_for(&world, headers).len(), 0);
    let errors = world.sql("SELECT last_error FROM ge.event WHERE status = 'dead'");
    assert_has(
        &errors,
        &[
            "host belongs",
            "webhook-id belongs",
            "256 belongs",
            "line break",
            "not a header name",
            "JSON objects",
        ],
    );
}

#[test]
fn a_credential_that_a_transform_sets_is_masked_in_a_stored_reply() {
    let echo = Receiver::new(|request| {
        Reply::with(
            403,
            "",
            format!("{} {}", request.header("authorization"), request.path).as_bytes(),
        )
    });
    let query = "SELECT jsonb_build_object('authorization', 'Bearer ' || V) AS headers, jsonb_build_object('token', reverse(V)) AS query";
    let world = transformed(echo, "", "", query);
    requests_for(&world, "'from-a-table'");
    assert_eq!(world.sql("SELECT response FROM ge.attempt"), "Bearer ******** /?token=********");
}

#[test]
fn columns_that_do_not_fit_are_refused_by_check() {
    for (query, problem) in [
        (
            "SELECT event AS body, 1 AS url",
            "has the column `url`: name each with AS, and use each of body, method",
        ),
        ("SELECT event, 'PUT' AS method", "has the column `event`"),
        ("SELECT event AS body, event AS body", "at most once"),
        ("SELECT event AS body, 'k' AS key", "has the column `key`"),
        ("SELECT 1 AS body", "`body` is of type int4: make it json, jsonb or text"),
        ("SELECT 'a/b' AS path", "make it an array"),
        ("SELECT event AS body, 'a=b' AS query", "make it jsonb"),
    ] {
        transformed(Receiver::ok(), "", "", query).run("check").fails(1, &["t.transform", problem]);
    }
    let world = World::new();
    world.webhooks(r#"versions: { v1: { transform: "SELECT event AS body, 'PUT' AS method" } }"#);
    world.run("check").fails(1, &["what goes to tenants is only a body"]);
}

#[test]
fn text_bodies_of_a_batch_are_lines_and_only_the_body_varies_in_one() {
    let query = r"SELECT V || CASE V WHEN 'a2' THEN E'\n' ELSE '' END AS body, 'application/x-ndjson' AS content_type, ARRAY[left(V, 1)] AS path";
    let world = transformed(Receiver::ok(), "", "batch_size: 10, concurrency: 1,", query);
    world.once().sql("INSERT INTO t (v) SELECT unnest('{a1, a2, a3, b1, b2}'::text[])");
    let requests = world.once().receiver.take();
    assert_eq!(
        Vec::from_iter(requests.iter().map(|it| (&*it.path, it.body()))),
        [("/a", "a1\na2\na3\n"), ("/b", "b1\nb2\n")]
    );
    assert_eq!(requests[0].header("content-type"), "application/x-ndjson");
}

#[test]
fn a_reply_that_does_not_match_is_a_failure() {
    let world =
        World::with(Receiver::new(|request| match request.json()["new"]["v"].as_str().unwrap() {
            "long" => Reply::with(
                200,
                "",
                json!({ "items": "x".repeat(500_000), "errors": false }).to_string().as_bytes(),
            ),
            "closing" => Reply::Closing(b"HTTP/1.0 200 OK\r\n\r\n{\"errors\": false}".into()),
            "endless" => Reply::Endless("HTTP/1.1 200 OK\r\n\r\n"),
            body => Reply::with(200, "", body.as_bytes()),
        }));
    world.trigger(
        "reply_must_match: { errors: false }, timeout: 2m, retry: { max_attempts: 1 }",
        "",
    );
    requests_for(
        &world,
        r#"'{"errors": false}', 'long', 'closing', '{"errors": true}', '{}', 'OK', 'endless'"#,
    );
    let mismatch =
        "dead|200|the receiver answered HTTP 200, but its body does not match `reply_must_match`";
    let no_json = "dead|200|the receiver answered HTTP 200, but `reply_must_match` needs a body that is JSON, of up to 4 MiB";
    assert_eq!(
        world.sql(
            "SELECT status, status_code, last_error, left(response, 16) FROM ge.event ORDER BY id"
        ),
        format!(
            "{0}{0}{0}{mismatch}|{{\"errors\": true}}\n{mismatch}|{{}}\n{no_json}|OK\n{no_json}|xxxxxxxxxxxxxxxx",
            "delivered|200||\n"
        )
    );
    world
        .trigger("reply_must_match: { n: { $near: 1 } }", "")
        .run("check")
        .fails(2, &["t.reply_must_match", "$near"]);
}
