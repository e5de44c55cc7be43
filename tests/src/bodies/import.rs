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
            "event trigger t_changed: `request_transform` is not carried over",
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
            r#""OrderChanged" [null,{"id":1,"total":2.5}]"#,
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
