//! `listen --from`, as a customer runs it: with no file and no database.

use std::process::Command;

use nix::sys::signal::Signal;

use super::*;

/// The command runs in a directory whose `.env` and file are not ours.
fn listen(world: &World, arguments: &str) -> Command {
    let project = world.directory.path().join("project");
    std::fs::create_dir_all(&project).unwrap();
    for file in [".env", "graphpg.yaml"] {
        std::fs::write(project.join(file), "not = for { us").unwrap();
    }
    let mut command = world.command(&format!("listen {arguments}"));
    command.current_dir(project).env_remove("DATABASE_URL");
    command
}

#[test]
fn it_passes_verified_webhooks_on_reports_the_replies_and_removes_its_endpoint() {
    let world = World::with(Receiver::new(|request| match request.number {
        0 => Reply::with(500, "", b"broken\0here"),
        _ => Reply::Status(201),
    }));
    let (engine, api) = world.start_api("retry: { backoff: 1ms }");
    let (token, port) = (world.sql("SELECT ge.portal_token('acme')"), world.receiver.port);
    let arguments = format!(
        "--from {} --token {token} --type invoice.*,e --forward-to 127.0.0.1:{port}/hook",
        api.url
    );
    let mut listener = Daemon::spawn(&mut listen(&world, &arguments));
    listener.says("Ctrl-C");
    let secret = world.sql("SELECT secret FROM ge.endpoint");
    world.sql(r#"SELECT ge.send('acme', type, '"\u001b[2J"') FROM unnest('{other, invoice.paid}'::text[]) type"#);
    world.settle();
    let requests = world.receiver.take();
    assert!(
        requests.len() == 2
            && requests.iter().all(|request| request.verifies(&secret) && request.path == "/hook")
    );
    assert_eq!(
        world.sql("SELECT status_code, response FROM ge.attempt ORDER BY attempted_at"),
        "500|broken\u{fffd}here\n201|"
    );
    assert_has(
        &listener.log(),
        &[
            &secret,
            "signature verified",
            "invoice.paid",
            "/hook answered 500",
            "/hook answered 201",
        ],
    );

    // It outlives its token, and the instance that it began with.
    world.sql("SELECT ge.revoke_portal_tokens('acme')");
    engine.stop();
    listener.says("trying again");
    let _engine = world
        .webhooks(&format!("listen: '{}'", api.url.trim_start_matches("http://")))
        .start_with_api_token();
    send(&world, 1, "");
    world.settle();
    listener.signal(Signal::SIGINT);
    assert_eq!(listener.exit_code(), Some(0));
    assert_eq!(world.sql("SELECT count(*) FROM ge.endpoint"), "0");
    assert!(!listener.log().contains(&token));
}

#[test]
fn an_endpoint_that_is_left_behind_goes_within_an_hour() {
    let (world, _engine, fetcher) = start("");
    let token = world.sql("SELECT ge.portal_token('acme')");
    let arguments = format!(
        "--from {}/portal#token={token} --secret {SECRET} --forward-to localhost:1",
        fetcher.api.url
    );
    let [left, mut kept] = [(); 2].map(|()| {
        let listener = Daemon::spawn(&mut listen(&world, &arguments));
        listener.says(SECRET);
        listener
    });
    send(&world, 1, "");
    kept.says("gave no reply");
    world.until("SELECT count(*) FROM ge.event WHERE status_code = 502", "2");
    let id = world.sql("SELECT min(endpoint_id) FROM ge.endpoint_options WHERE is_temporary");
    drop(left);
    world.sql(&format!(
        "UPDATE ge.endpoint SET created_at = now() - interval '1 day';
        UPDATE ge.endpoint_options SET fetched_at = now() - interval '55 minutes' WHERE endpoint_id IN ('{id}', '{}')",
        fetcher.id
    ));
    world.once();
    assert_eq!(
        world.sql(&format!("SELECT count(*), bool_or(id = '{id}') FROM ge.endpoint")),
        "2|f"
    );

    world.sql("SELECT ge.rotate_endpoint_secret('acme', id, '0') FROM ge.endpoint");
    send(&world, 2, "");
    assert_eq!(kept.exit_code(), Some(1));
    kept.says("has a new secret");
}

#[test]
fn a_mistake_is_named() {
    let world = World::with(Receiver::new(|_| Reply::Closing(Vec::new())));
    let (engine, api) = world.start_api("");
    let [good, read_only] = ["", ", read_only => true"]
        .map(|more| world.sql(&format!("SELECT ge.portal_token('acme' {more})")));
    for (arguments, code, says) in [
        (format!("--from {}", api.url), 2, "needs a portal token"),
        (format!("--from {} --token {API_TOKEN}", api.url), 2, "starts with portal_"),
        (format!("--from ftp://127.0.0.1 --token {good}"), 2, "--from is not an http(s) URL"),
        (format!("--from {} --token {good} --forward-to 3000", api.url), 2, "--forward-to is not"),
        (format!("--token {good}"), 2, "--from"),
        (format!("--from {} --token portal_old", api.url), 1, "wrong or has expired"),
        (format!("--from {} --token {read_only}", api.url), 1, "read-only"),
        (
            format!("--from {} --token {good} --secret short", api.url),
            1,
            "secret has a key of 5 bytes",
        ),
        (format!("--from {} --token {good}", engine.url), 1, "the address of the portal"),
        (
            format!("--from http://127.0.0.1:{} --token {good}", world.receiver.port),
            1,
            "the connection closed before a reply",
        ),
    ] {
        assert!(
            !Finished::run(&mut listen(&world, &arguments)).fails(code, &[says]).contains(&good)
        );
    }
    assert_eq!(world.sql("SELECT count(*) FROM ge.endpoint"), "0");
}
