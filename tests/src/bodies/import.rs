//! `import hasura`, on the metadata in `tests/fixtures/hasura`.

use crate::support::*;

fn import(world: &World, path: impl AsRef<std::ffi::OsStr>) -> Finished {
    Finished::run(world.command("import hasura").arg(path))
}

#[test]
fn a_metadata_folder_imports_passes_check_and_delivers_hasuras_bodies() {
    let world = World::new();
    world.sql(
        r#"CREATE TABLE "Orders" (id bigint PRIMARY KEY, total numeric, status text, note text)"#,
    );
    let imported = import(&world, project_path("tests/fixtures/hasura/v3"));
    assert_has(
        &imported.stderr,
        &[
            "event trigger by_hand: it is written as a comment",
            "the header content-length belongs to the sender",
            "cron trigger nightly report: it is named nightly_report here",
            "`tolerance_seconds` is not carried over",
        ],
    );
    let yaml = imported.ok();
    assert_has(
        &yaml,
        &["${BASE_URL}/orders", "${HOOK_KEY}", "timeout: 90s", "max_attempts: 3, backoff: 20s"],
    );
    world.write("graphpg.yaml", yaml);
    world.write(".env", format!("BASE_URL={}\nHOOK_KEY=key\nHOME=expanded", world.receiver.url));
    world.run("check").ok();

    world.once().sql(r#"INSERT INTO "Orders" VALUES (1, 2.50, 'new', 'n'); UPDATE "Orders" SET total = 3; UPDATE "Orders" SET status = 'paid';
        DELETE FROM "Orders"; INSERT INTO t VALUES (1, 'a'); SELECT ge.schedule('nightly_report', now())"#);
    let mut requests = world.once().receiver.take();
    requests.sort_by_key(|request| request.id().to_owned());
    let changes = requests[..3].iter().map(Request::json).map(|body| {
        format!(
            "{} {}",
            body["trigger"]["name"],
            json!([body["event"]["data"]["old"], body["event"]["data"]["new"]])
        )
    });
    assert_eq!(
        Vec::from_iter(changes),
        [
            r#""OrderChanged" [null,{"id":1,"total":2.50}]"#,
            r#""OrderChanged" [{"id":1},{"id":1}]"#,
            r#""t_changed" [null,{"id":1,"v":"a"}]"#
        ]
    );
    assert_eq!(
        requests[0].json()["delivery_info"],
        json!({ "max_retries": 4, "current_retry": 0 })
    );
    assert_eq!(
        (&*requests[0].path, requests[0].header("x-key"), requests[0].header("x-text")),
        ("/orders", "key", r#"a: ${HOME} # "b""#)
    );
    assert_has(
        requests[3].body(),
        &[
            r#""payload":{"big":12345678901234567890123,"text":"007","reference":"${HOME}","list":[true,null]}"#,
        ],
    );
}

#[test]
fn version_2_and_an_export_import_too_and_their_values_stay_text() {
    let world = World::new();
    world.write("graphpg.yaml", import(&world, project_path("tests/fixtures/hasura/v2")).ok());
    world.run("check").ok();

    let text = "x\n  enabled: false\u{1b}[2J\u{85}\u{7f} $${A} 😀 \\";
    let trigger = |name| json!({ "name": name, "definition": { "insert": { "columns": "*" } }, "webhook": world.receiver.url });
    let source = |name, kind| json!({ "name": name, "kind": kind, "tables": [{ "table": { "name": "t" }, "event_triggers": [trigger(name)] }] });
    let cron = |name, schedule| json!({ "name": name, "webhook": world.receiver.url, "schedule": schedule, "payload": { text: text } });
    let export = json!({ "resource_version": 7, "metadata": {
        "version": 3,
        "sources": [source("main", "postgres"), source("second", "postgres"), source("windows", "mssql")],
        "cron_triggers": [cron("main", "0 0 1 1 *"), cron("bad\u{1b}", "never")],
    } });
    let saved = serde_json::to_string_pretty(&export)
        .unwrap()
        .replace("\n  ", "\r\n\t")
        .replace('😀', r"\ud83d\ude00")
        .replace('\u{7f}', r"\u007f");
    world.write("export.json", format!("\u{feff}{saved}"));
    let imported = import(&world, "export.json");
    assert_has(
        &imported.stderr,
        &[
            "on the database `second`",
            "`windows` is not PostgreSQL",
            "it is named main_3",
            "bad\\u001b: it is written as a comment, because cron:",
        ],
    );
    world.write("graphpg.yaml", imported.ok());
    world.once().sql("SELECT ge.schedule('main_3', now())");
    assert_eq!(world.once().bodies()[0]["payload"], json!({ text: text }));
}

#[test]
fn metadata_that_cannot_be_read_is_named_by_its_file() {
    let world = World::new();
    import(&world, ".").fails(2, &["it is not Hasura's metadata"]);
    for (tables, cause) in [
        ("- table: [", "tables.yaml:"),
        ("- '!include gone.yaml'", "gone.yaml: it does not exist"),
        ("- '!include tables.yaml'", "tables.yaml:1: the key `table` is missing"),
        (
            "- table: t\n  event_triggers:\n    - name: a",
            "tables.yaml:3: the key `definition` is missing",
        ),
    ] {
        world.write("tables.yaml", tables);
        import(&world, ".").fails(2, &[cause]);
    }
}

/// Imports an export with these event triggers on `t` and these cron triggers. It returns the notes.
fn import_export(world: &World, triggers: &[Value], crons: &[Value]) -> String {
    let with = |defaults: Value, entries: &[Value]| {
        Vec::from_iter(entries.iter().map(|entry| {
            let mut whole = defaults.clone();
            whole["webhook"] = json!(world.receiver.url);
            whole.as_object_mut().unwrap().extend(entry.as_object().unwrap().clone());
            whole
        }))
    };
    let triggers = with(json!({ "definition": { "insert": { "columns": "*" } } }), triggers);
    let export = json!({
        "tables": [{ "table": "t", "event_triggers": triggers }],
        "cron_triggers": with(json!({ "schedule": "0 0 1 1 *" }), crons),
    });
    world.write("export.json", export.to_string());
    let imported = import(world, "export.json");
    let notes = imported.stderr.clone();
    world.write("graphpg.yaml", imported.ok());
    notes
}

#[test]
fn a_renamed_trigger_keeps_hasuras_name_in_its_bodies() {
    let (world, long) = (World::new(), "n".repeat(45));
    import_export(&world, &[json!({ "name": long })], &[json!({ "name": "new year ${X}" })]);
    world.once().insert(1);
    world.sql("UPDATE ge.schedule_state SET last_slot = now() - interval '2 years'");
    let requests = world.once().receiver.take();
    let (changes, crons): (Vec<_>, Vec<_>) =
        requests.iter().partition(|request| request.json()["event"].is_object());
    assert_eq!(changes[0].json()["trigger"]["name"], long);
    assert_eq!(crons[0].json()["name"], "new year ${X}");
    world.assert_fits_openapi(&long[..40], changes[0]);
    world.assert_fits_openapi("new_year___X_", crons[0]);
}

/// Imports one trigger with these keys, and returns its request for a row with this `v`.
fn imported_request(keys: Value, v: &str) -> Request {
    let world = World::new();
    let mut trigger = keys;
    trigger["name"] = json!("t");
    if let Some(url) = trigger["request_transform"]["url"].as_str() {
        trigger["request_transform"]["url"] = json!(url.replace("RECEIVER", &world.receiver.url));
    }
    let notes = import_export(&world, &[trigger], &[]);
    assert!(!notes.contains("comment"), "{notes}");
    world.once().sql(&format!(
        r#"SET "hasura.user" = '{{"x-hasura-user-id": "u7"}}'; INSERT INTO t (v) VALUES ($v${v}$v$)"#
    ));
    world
        .once()
        .receiver
        .take()
        .pop()
        .unwrap_or_else(|| panic!("{}", world.sql("SELECT last_error FROM ge.event")))
}

#[test]
fn a_request_transform_is_translated() {
    let template = r#"{ # a comment
        "id": {{$body.event.data.new.id}}, "row": {{ $body.event.data['new'] }}, "old": {{$body.event.data?.old.id ?? "none"}},
        "text": "It's \"{{$body.event.data.new.v}}\" in {{$body.table.name}}: {{$body.event.data.old}}\n${HOME} \u00e9\\ a@b",
        "fixed": [1.50, -2, true, null, {}, {"a": []}], "user": {{getSessionVariable("X-Hasura-User-Id")}}}"#;
    let keys = json!({
        "headers": [{ "name": "x-gone", "value": "1" }, { "name": "x-kept", "value": "2" }, { "name": "X-Fixed", "value": "old" }],
        "request_transform": {
            "version": 2, "template_engine": "Kriti", "method": "PUT",
            "url": "{{$base_url}}/v1/{{$body.table.name}}/a%20b/no-{{escapeUri($body.event.data.new.v)}}",
            "query_params": { "op": "{{$body.event.op}}", "none": "{{$body.event.data.old}}", "fixed": "a b" },
            "request_headers": {
                "add_headers": { "x-user": "{{$session_variables['x-hasura-user-id']}}", "x-fixed": "new" },
                "remove_headers": ["X-Gone"],
            },
            "body": { "action": "transform", "template": template },
        },
    });
    let request = imported_request(keys, "a/'b");
    assert_eq!(
        [&request.method, &request.path],
        ["PUT", "/v1/t/a%20b/no-a%2F%27b?op=INSERT&fixed=a%20b"]
    );
    assert_eq!(
        ["x-user", "x-fixed", "x-kept", "x-gone"].map(|name| request.header(name)),
        ["u7", "new", "2", ""]
    );
    let expected = r#"{"id": 1, "row": {"id": 1, "v": "a/'b"}, "old": "none", "user": "u7",
        "text": "It's \"a/'b\" in t: null\n${HOME} é\\ a@b", "fixed": [1.50, -2, true, null, {}, {"a": []}]}"#;
    assert_eq!(request.json(), serde_json::from_str::<Value>(expected).unwrap());
}

#[test]
fn each_kind_of_body_and_of_url_is_translated() {
    let request =
        |transform: Value| imported_request(json!({ "request_transform": transform }), "a&é");
    let first_version = request(
        json!({ "body": "{{$body.event.data.old}}", "content_type": "application/x-own", "url": "RECEIVER/fixed/" }),
    );
    assert_eq!(
        [&first_version.path, first_version.body(), first_version.header("content-type")],
        ["/fixed/", "null", "application/x-own"]
    );

    let removed = request(
        json!({ "method": "DELETE", "body": { "action": "remove" }, "url": "RECEIVER/{{$body.event.data.new.id}}?v={{$body.event.data.new.v}}&a=b=c?d+%2B" }),
    );
    assert_eq!(
        [&removed.method, &removed.path, removed.body()],
        ["DELETE", "/1?a=b%3Dc%3Fd%20%2B&v=a%26%C3%A9", ""]
    );

    let fields =
        json!({ "the v": "{{$body.event.data.new.v}}", "none": "{{$body.event.data.old}}" });
    let form = request(
        json!({ "body": { "action": "x_www_form_urlencoded", "form_template": fields }, "query_params": "?op={{$body.event.op}}" }),
    );
    assert_eq!(
        [&form.path, form.body(), form.header("content-type")],
        ["/?op=INSERT", "the+v=%61%26%c3%a9", "application/x-www-form-urlencoded"]
    );

    let empty = json!({ "action": "x_www_form_urlencoded", "form_template": {} });
    assert_eq!(request(json!({ "body": empty })).body(), "");

    let only_query = request(json!({ "query_params": { "a": "b" } }));
    assert_eq!((&*only_query.path, &only_query.json()["event"]["op"]), ("/?a=b", &json!("INSERT")));

    let many =
        Value::from_iter((0..120).map(|number| (format!("k{number}"), json!(vec![1; number]))));
    assert_eq!(request(json!({ "body": many.to_string() })).json(), many);

    // The template sees only the columns that Hasura would have sent.
    let narrowed = json!({
        "definition": { "insert": { "columns": "*", "payload": ["id"] }, "update": { "columns": ["v"] } },
        "request_transform": { "body": "{{$body.event.data.new}}", "url": "{{$base_url}}/{{$body.event.op}}" },
    });
    let request = imported_request(narrowed, "hidden");
    assert_eq!([&request.path, request.body()], ["/INSERT", r#"{"id":1}"#]);
}

#[test]
fn a_request_transform_that_cannot_be_translated_leaves_its_trigger_a_comment() {
    let world = World::new();
    let transformed = |name, keys| json!({ "name": name, "request_transform": keys });
    let notes = import_export(
        &world,
        &[
            transformed(
                "loop",
                json!({ "body": "{{ range _, x := $body.list }} {{x}} {{ end }}" }),
            ),
            transformed(
                "if",
                json!({ "body": r#"{"a": {{ if $body.a }} 1 {{ else }} 2 {{ end }} }"# }),
            ),
            transformed("function", json!({ "body": "{{toLower($body.id)}}" })),
            transformed("comma", json!({ "body": "{\"a\": {\"b\": 1},\n}\n" })),
            transformed("extra", json!({ "body": "[1 }\n]" })),
            transformed("deep", json!({ "body": "[".repeat(100_000) })),
            transformed("same", json!({ "version": 2, "method": "POST", "query_params": {} })),
        ],
        &[transformed("host", json!({ "url": "https://{{$body.payload.host}}/x" }))],
    );
    world.once().insert(1);
    let names =
        Vec::from_iter(world.once().bodies().iter().map(|it| it["trigger"]["name"].clone()));
    assert_eq!(names, ["same"]);
    for (name, what) in [
        ("loop", "a loop"),
        ("if", "a condition"),
        ("function", "`toLower`"),
        ("comma", "a comma before `}`"),
        ("extra", "`}` where it was not expected"),
        ("deep", "too many levels"),
        ("host", "a field in its URL that could change the host"),
    ] {
        assert_has(
            &notes,
            &[&format!(
                "{name}: it is written as a comment, because its `request_transform` has {what}"
            )],
        );
    }
}

#[test]
fn what_a_project_loses_is_written_or_said_once() {
    let world = World::new();
    let trigger = |name| json!({ "name": name, "cleanup_config": { "paused": false }, "headers": [{ "name": "x key", "value": "1" }] });
    let notes = import_export(&world, &[trigger("a"), trigger("b"), trigger("c")], &[]);
    for note in ["a, b, c: `cleanup_config`", "the header \"x key\"", "include_in_metadata: false"]
    {
        assert_eq!(notes.matches(note).count(), 1, "{note}: {notes}");
    }
    let yaml = std::fs::read_to_string(world.directory.path().join("graphpg.yaml")).unwrap();
    assert_has(&yaml, &["concurrency: ${HASURA_GRAPHQL_EVENTS_HTTP_POOL_SIZE:-100}"]);
    world.run("check").ok();

    let cron = json!({ "name": "unexported", "webhook": world.receiver.url, "schedule": "0 0 1 1 *", "include_in_metadata": false });
    world.write("crons.json", json!({ "cron_triggers": [cron] }).to_string());
    let imported = import(&world, "crons.json");
    assert_eq!(imported.stderr, "");
    assert_has(&imported.ok(), &["\n    \"unexported\":"]);
}
