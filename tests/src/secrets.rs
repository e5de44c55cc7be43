//! No secret is shown, whatever is asked and whatever fails.

use crate::support::*;

const MARKER: &str = "hunter2";

#[test]
fn no_log_command_page_metric_or_dump_shows_a_secret() {
    let mut world = World::with(Receiver::new(|_| Reply::Status(500)));
    world.url = world.url.replace("postgres@", &format!("postgres:{MARKER}@"));
    let url = |port: u16| format!("http://user:{MARKER}@127.0.0.1:{port}/from-the-file");
    let keys = |port| {
        format!(
            "url: '{}', secret: '{MARKER}', headers: {{ x-key: {MARKER} }}, retry: {{ max_attempts: 1 }}",
            url(port)
        )
    };
    // A port that is merely free could be taken by another test.
    let closed = 1;
    world.configure(&format!(
        "triggers: {{ t: {{ table: t, {} }} }}, schedules: {{ s: {{ cron: '@daily', {} }} }}, webhooks: {{ listen: '127.0.0.1:0', retry: {{ max_attempts: 1 }} }}, delivery: {{ listen_url: '{}' }}",
        keys(world.receiver.port),
        keys(closed),
        world.url
    ));
    let token = MARKER.repeat(5);
    let engine = Engine::spawn(
        world
            .command("")
            .env("RUST_LOG", "trace")
            .env("GRAPHPG_CONSOLE_TOKEN", &token)
            .env("GRAPHPG_API_TOKEN", &token),
    )
    .ready();
    world.sql("INSERT INTO t DEFAULT VALUES; SELECT ge.schedule('s', now())");
    world.settle();
    let dump = world.dump(&[]);
    assert!(
        !dump.contains(MARKER) && !dump.contains("from-the-file") && !dump.contains("127.0.0.1")
    );

    let own = format!("acme {}", world.sql(&format!("SELECT id FROM ge.create_endpoint('acme', '{}', NULL, '{token}', headers => '{{\"x-key\": \"{MARKER}\"}}')", url(closed))));
    let message = world.sql("SELECT message_id FROM ge.send('acme', 'e', '1')");
    world.settle();
    let ids = format!("{message}\n{}", world.sql("SELECT id FROM ge.event"));

    let mut shown = Vec::new();
    let looks = ids.lines().map(|id| format!("show {id}")).chain(
        ["status", "list", "endpoint list", &format!("endpoint update {own}")].map(String::from),
    );
    let others = [
        "check",
        "sql",
        "openapi",
        "--help",
        "replay --status dead",
        &format!("endpoint create acme {MARKER} --secret {MARKER}"),
    ]
    .map(String::from);
    for arguments in
        looks.flat_map(|arguments| [format!("{arguments} --json"), arguments]).chain(others)
    {
        shown.push(format!("{:?}", world.run(&arguments)));
    }
    for broken in [
        world.url.replace(&world.name, "nowhere"),
        world.url.replace("127.0.0.1", "a@b"),
        format!("password='{MARKER}"),
    ] {
        shown.push(format!(
            "{:?}",
            Finished::run(world.command("status").env("DATABASE_URL", broken))
        ));
    }
    shown.extend(["/metrics", "/openapi.json", "/ready"].map(|path| engine.get(path).1));
    shown.extend(
        crate::console::sign_in(&engine, &token)
            .crawl("/console")
            .into_iter()
            .map(|(_, page)| page.text),
    );
    let api = Api::of(&engine).with_token(&token);
    let endpoint = format!("/app/{}", own.replace(' ', "/endpoint/"));
    let paths = ["", "/headers", "/msg", "/stats"]
        .map(|rest| format!("{endpoint}{rest}"))
        .into_iter()
        .chain(
            [
                "/endpoint".into(),
                format!("/msg/{message}/endpoint"),
                format!("/attempt/msg/{message}"),
            ]
            .map(|rest| format!("/app/acme{rest}")),
        );
    shown.extend(paths.map(|path| api.get(&path).to_string()));
    for wrong in [
        json!({"url": format!("{} x", url(1))}),
        json!({"url": url(1), "secret": MARKER}),
        json!({"url": url(1), "headers": {"x-key": format!("{MARKER}\n")}}),
    ] {
        shown.push(api.expect(422, "POST /app/acme/endpoint", wrong).to_string());
    }
    let (tenant, root) = crate::portal::enter(&world, &engine, "'acme'");
    let pages = tenant.crawl(&root).into_iter().filter(|(address, _)| !address.contains("reveal"));
    shown.extend(pages.map(|(_, page)| page.text));
    shown.push(engine.stop());
    assert!(!shown.last().unwrap().contains(tenant.cookie.split(['=', ';']).nth(1).unwrap()));
    world.write(".env", format!("KEY='{MARKER} and more"));
    shown.push(world.run("status").fails(2, &["line 1"]));

    assert_eq!(shown.iter().find(|text| text.contains(MARKER)), None);
}

#[test]
fn a_default_does_not_stand_in_for_a_secret_whose_file_cannot_be_read() {
    let world = World::new();
    world.configure("notices: { url: 'http://127.0.0.1:1', secret: [new, '${file:old:-}'] }");
    world.run("check").ok();
    world.write("old", b"\xff");
    world.run("check").fails(2, &["events.notices.secret", "not UTF-8"]);
}

#[test]
fn a_column_that_is_withheld_under_its_name_in_the_body_is_refused() {
    let world = World::new();
    world.sql("ALTER TABLE t ADD card_token text");
    world.trigger("exclude: [cardToken]", "").run("check").fails(1, &["write card_token"]);
    world.configure(
        "triggers: { t: { table: t, TO } } --- entities: { t: { columns: { cardToken: { omit: true } } } }",
    );
    world.run("run --once").fails(1, &["write card_token"]);
}

#[test]
fn the_file_can_name_a_key_where_the_systemd_unit_has_it_copied() {
    let (world, unit) = (World::new(), crate::manual::page("packaging/graphpg-events.service"));
    let setting = |start: &str| unit.lines().find_map(|line| line.strip_prefix(start)).unwrap();
    // systemd names the copy of each file in a directory ID_FILE, and needs a default to do without one.
    let id = setting("LoadCredential=").strip_suffix(":/etc/graphpg-events/keys").unwrap();
    assert!(setting("SetCredential=").starts_with(&format!("{id}:")));
    let (certificate, key) = Authority::new().issue("shop");
    world.write(&format!("{id}_shop.pem"), certificate + &key);
    world.configure(
        "notices: { url: 'https://localhost', client_cert: { cert_file: '${GRAPHPG_KEYS}shop.pem', key_file: '${GRAPHPG_KEYS}shop.pem' } }",
    );
    let directory = world.directory.path().to_str().unwrap();
    let keys = setting("Environment=GRAPHPG_KEYS=").replace("/run/credentials/%n", directory);
    Finished::run(world.command("check").env("GRAPHPG_KEYS", keys)).ok();
}
