//! With a key, nothing that the database holds gives an endpoint's credentials away.

use std::process::Command;

use graphpg_events_client::{EndpointPatch, Outbox, SEALED};

use super::{KEY, keys};
use crate::support::*;

const BASIC: &str = "Basic c2hvcDpodW50ZXIyLXVybA==";

fn with_password(world: &World, path: &str) -> String {
    world.receiver.url.replace("//", "//shop:hunter2-url@") + path
}

/// Makes an endpoint in SQL that has one credential of each kind.
fn endpoint(world: &World) -> String {
    world.sql(&format!(
        r#"SELECT id FROM ge.create_endpoint('acme', '{}', NULL, '{SECRET}', headers => '{{"X-Key": "hunter2-header"}}')"#,
        with_password(world, "/")
    ))
}

fn next_request(world: &World) -> Request {
    world.sql("SELECT ge.send('acme', 'e', '{}')");
    world.settle();
    world.receiver.take().pop().unwrap()
}

#[test]
fn what_comes_through_the_api_a_page_or_a_command_is_in_no_file_of_the_server() {
    let server = own_server("log_statement = all\nlogging_collector = on\nwal_compression = off");
    let echo =
        |request: &Request| Reply::with(500, "", format!("{:?}", request.headers).as_bytes());
    let world = World::on(&server, "", Receiver::new(echo));
    let (engine, api) = world.start_api(&format!("{}, retry: {{ max_attempts: 1 }}", keys(&[KEY])));
    let api = api.with_key("stored");
    api.expect(201, "POST /app", json!({"name": "Acme", "uid": "acme"}));
    let new = json!({"uid": "api", "url": with_password(&world, "/api"), "secret": SECRET, "headers": {"x-key": "hunter2-api"}});
    assert_has(&api.expect(201, "POST /app/acme/endpoint", new).to_string(), &["//***@"]);
    api.expect(
        204,
        "PATCH /app/acme/endpoint/api/headers",
        json!({"headers": {"x-token": "hunter2-patch"}}),
    );
    let rotated = api.expect(200, "POST /app/acme/endpoint/api/secret/rotate", "{}")["key"].clone();
    assert_eq!(api.get("/app/acme/endpoint/api/secret")["key"], rotated);

    let own = "--secret hunter2-odd --signature github --header x-key:hunter2-command";
    world.run(&format!("endpoint create acme {} {own}", with_password(&world, "/command"))).ok();

    let (tenant, root) = crate::portal::enter(&world, &engine, "'acme'");
    let form = format!("{root}/endpoints/new");
    let typed = [("url", &*with_password(&world, "/portal")), ("headers", "x-key: hunter2-portal")];
    let created = tenant.submit(&form, &tenant.get(&form), &typed);
    let page = tenant.get(&format!("{}?reveal=true", created.header("location")));
    let revealed = page.text.split("<pre>").nth(1).unwrap().split('<').next().unwrap().to_owned();

    world.sql("SELECT ge.send('acme', 'e', '{}')");
    world.settle();
    let requests = world.receiver.take();
    for (path, secret) in
        [("api", SECRET), ("api", rotated.as_str().unwrap()), ("portal", &revealed)]
    {
        let request = requests.iter().find(|request| request.path == format!("/{path}")).unwrap();
        assert!(request.verifies(secret), "{path}");
    }
    for request in &requests {
        assert_eq!(request.header("x-key"), request.path.replace('/', "hunter2-"));
        assert_eq!(request.header("authorization"), BASIC);
    }
    assert_eq!(requests.len(), 3);

    let log = engine.stop();
    world.sql("CHECKPOINT");
    let directory = world.sql("SHOW data_directory");
    let is_in_a_file = |text: &str| {
        Finished::run(Command::new("grep").args(["-rqF", "-e", text, &directory])).code == Some(0)
    };
    assert!(is_in_a_file("/portal"));
    for secret in ["hunter2", &BASIC[6..], SECRET, rotated.as_str().unwrap(), &revealed, KEY] {
        let secret = secret.trim_start_matches("whsec_");
        assert!(!is_in_a_file(secret) && !log.contains(secret), "{secret}");
    }
}

#[test]
fn what_sql_stores_is_sealed_soon_and_can_be_patched_and_rotated_with_no_key() {
    let world = World::new();
    let _engine = world.webhooks(&keys(&[KEY])).start();
    let id = endpoint(&world);
    world.until_sealed();
    let url = with_password(&world, "/").replace("shop:hunter2-url", "***");
    assert_eq!(
        world.sql("SELECT url, secret, headers, url_userinfo FROM ge.endpoint"),
        format!(r#"{url}||{{"X-Key": null}}|"#)
    );

    let patch =
        |json: &str| format!("SELECT secret FROM ge.update_endpoint('acme', '{id}', '{json}')");
    world.sql(&patch(&format!(
        r#"{{"url": "{url}", "headers": {{"x-key": null, "x-new": "hunter2-new"}}}}"#
    )));
    assert_has(&world.refusal(&patch(r#"{"headers": {"x-other": null}}"#)), &["x-other"]);
    assert_has(
        &world.refusal(&patch(r#"{"url": "https://***@example.com/"}"#)),
        &["give them again"],
    );
    let rotated =
        world.sql(&format!("SELECT secret FROM ge.rotate_endpoint_secret('acme', '{id}')"));
    for is_sealed in [false, true] {
        if is_sealed {
            world.until_sealed();
        }
        let request = next_request(&world);
        assert!(request.verifies(SECRET) && request.verifies(&rotated));
        let headers = ["x-key", "x-new", "authorization"].map(|name| request.header(name));
        assert_eq!(headers, ["hunter2-header", "hunter2-new", BASIC]);
    }
    let dump = world.dump(&["--data-only"]);
    assert!(["hunter2", &SECRET[6..], &rotated[6..]].iter().all(|secret| !dump.contains(secret)));

    // An application reads the headers and sends them back.
    let (outbox, client) = (Outbox::default(), &world.0.client);
    let update = |patch| block_on(outbox.update_endpoint(client, "acme", &id, &patch)).unwrap();
    let mut read = update(EndpointPatch::default());
    assert_eq!([&*read.secret, &*read.headers["X-Key"]], [SEALED; 2]);
    read.headers.remove("x-new");
    update(EndpointPatch::default().headers(read.headers).url(&world.receiver.url));
    let request = next_request(&world);
    assert_eq!(request.header("x-key"), "hunter2-header");
    assert!(
        !request.headers.contains_key("x-new") && !request.headers.contains_key("authorization")
    );
    assert_eq!(world.sql("SELECT jsonb_object_keys(sealed) FROM ge.endpoint"), "secret\nheaders");
}

#[test]
fn a_sealed_value_that_is_copied_sends_nothing() {
    let world = World::new();
    world.webhooks(&format!("{}, retry: {{ max_attempts: 1 }}", keys(&[KEY]))).once();
    let [original, thief, leaking] = [(); 3].map(|()| endpoint(&world));
    world.once().sql(&format!(
        "UPDATE ge.endpoint SET sealed = (SELECT sealed FROM ge.endpoint WHERE id = '{original}') WHERE id = '{thief}';
        UPDATE ge.endpoint SET sealed = jsonb_set(sealed, '{{headers,X-Key}}', sealed -> 'secret') WHERE id = '{leaking}';
        SELECT ge.send('acme', 'e', '{{}}')"
    ));
    assert_eq!(world.once().receiver.count(), 1);
    let errors = world.sql("SELECT count(*), min(last_error) FROM ge.event WHERE status = 'dead'");
    assert_has(&errors, &["2|", "another endpoint's"]);
    world.run("unseal").fails(1, &["stays sealed", "rotate the secret"]);
}

#[test]
fn a_key_changes_no_answer_to_what_is_valid_or_wrong() {
    let long = "v".repeat(9000);
    let mut bodies = vec![
        json!({"url": "https://us er:pw@example.com/"}),
        json!({"url": "https://user:p\u{200b}w@example.com/"}),
        json!({"url": "https://user:p\\w@example.com/"}),
        json!({"url": "https://***@example.com/"}),
        json!({"url": "https://@example.com/a@b"}),
        json!({"url": "https://ü:p@w@example.com/"}),
        json!({"headers": {"a": "b\nc"}}),
        json!({"headers": {"a": "b\tc é", "A": ""}}),
        json!({"headers": {"a": long, "b": long}}),
        json!({"secret": "whsec_c2hvcnQ="}),
        json!({"secret": &SECRET[6..]}),
    ];
    bodies.extend(
        ["", "odd", &long[..257]].map(|secret| json!({"secret": secret, "signature": "github"})),
    );
    let answers = [String::new(), keys(&[KEY])].map(|keys| {
        let world = World::new();
        let (_engine, api) = world.start_api(&keys);
        api.expect(201, "POST /app", json!({"name": "Acme", "uid": "acme"}));
        let mut answers = Vec::new();
        for mut body in bodies.clone() {
            body.as_object_mut().unwrap().entry("url").or_insert("https://example.com/".into());
            let (status, answer) = api.call("POST /app/acme/endpoint", &body);
            answers.push(json!([status, answer["detail"], answer["url"]]));
            if let Some(path) = answer["id"].as_str().map(|id| format!("/app/acme/endpoint/{id}")) {
                if !body["secret"].is_null() {
                    assert_eq!(api.get(&format!("{path}/secret"))["key"], body["secret"]);
                }
                // The limit counts the values that stay, and an odd secret needs its scheme.
                let add = |name: &str| {
                    api.call(&format!("PATCH {path}/headers"), json!({"headers": {name: long}})).0
                };
                let removal = api.call(&format!("PATCH {path}"), json!({"signature": null})).0;
                answers.push(json!([add("first"), add("second"), removal]));
            }
        }
        answers
    });
    assert_eq!(answers[0], answers[1]);
    assert!(answers[0].contains(&json!([204, 422, 422])));
}

#[test]
fn the_engine_and_sql_agree_on_which_secrets_need_a_scheme() {
    let world = World::new();
    world.webhooks("").once();
    let starts = ["", "whsec_", "whsk_", "whpk1_", "v1,", "v1a,", " whsec_", "é"];
    let ends = ["", "A", "B", "Q", "=", "A=", "Q==", "B==", "===", "-", " "];
    for length in [0, 22, 23, 24, 30, 31, 32, 33, 74, 75, 76, 98, 99, 100, 101, 102] {
        let secrets = starts
            .iter()
            .flat_map(|start| ends.map(|end| format!("{start}{}{end}", "k".repeat(length))));
        let secrets = Vec::from_iter(secrets);
        let sql = format!(
            "SELECT ge.secret_flaw(s) IS NULL FROM jsonb_array_elements_text('{}') s",
            json!(secrets)
        );
        for (secret, verdict) in secrets.iter().zip(world.sql(&sql).lines()) {
            assert_eq!(
                graphpg_events_sealing::is_standard_secret(secret),
                verdict == "t",
                "{secret}"
            );
        }
    }
}

#[test]
fn a_password_is_closed_to_the_level_read_with_no_key_too() {
    let world = World::new();
    world.webhooks("").once();
    endpoint(&world);
    let role = world.role("reader");
    world.sql(&format!("SELECT ge.grant_access('{role}', 'read'); ANALYZE ge.endpoint; SELECT ge.send('acme', 'e', '{{}}')"));
    let reader = world.session_of(&role);
    assert_has(&reader.sql("SELECT url FROM ge.endpoint"), &["http://***@127.0.0.1"]);
    assert_has(&reader.refusal("SELECT url_userinfo FROM ge.endpoint"), &["42501"]);
    assert_eq!(world.once().receiver.take()[0].header("authorization"), BASIC);
}

#[test]
fn an_endpoint_that_was_damaged_by_hand_keeps_no_other_from_being_sealed() {
    let world = World::new();
    world.webhooks(&keys(&[KEY])).once();
    let [damaged, _] = [(); 2].map(|()| endpoint(&world));
    world.sql(&format!(
        r#"UPDATE ge.endpoint SET headers = '{{"x-number": 1}}' WHERE id = '{damaged}'"#
    ));
    assert_has(
        &world.run("run --once").stderr,
        &[&format!("cannot move all of endpoint {damaged}")],
    );
    assert_eq!(world.sql("SELECT id FROM ge.endpoint WHERE secret IS NOT NULL"), damaged);
}
