//! A body's page has it in colour, and has a command that sends it again.

use super::*;

/// Runs the page's command, and returns the request that it has made.
fn run_curl(world: &World, page: &Answer) -> Request {
    let command = page.texts("<pre>").pop().unwrap();
    assert!(
        !page.text.contains(&SECRET[6..])
            && !command.contains(|c: char| c.is_control() && c != '\n')
    );
    let variables =
        [("WEBHOOK_SECRET", SECRET), ("WEBHOOK_URL", &format!("{}/elsewhere", world.receiver.url))];
    Finished::run(world.shell(&command).envs(variables)).ok();
    let request = world.receiver.wait(1).remove(0);
    world.receiver.take();
    assert!(request.verifies(SECRET));
    request
}

#[test]
fn the_curl_command_repeats_the_request_whatever_its_body_has() {
    let world = World::new();
    let sites = Sites::start(
        &world,
        "",
        "triggers: { t: { table: t, method: PUT, format: cloudevents, batch_size: 2, batch_wait: 1ms, TO } }",
    );
    world.endpoint("acme", "/it''s{a,b}?$(exit)");
    let tricky = "it''s $(exit 1) `exit` \\\\ !! %s";
    for (statement, is_message) in [
        (format!("SELECT ge.send('acme', 'e', to_jsonb('{tricky}'::text))"), true),
        ("SELECT ge.send('acme', 'e', to_jsonb(E'\\x7f\\u202e'::text))".into(), true),
        (format!("INSERT INTO t (v) VALUES ('{tricky}')"), false),
    ] {
        world.sql(&statement);
        world.settle();
        let sent = world.receiver.take().remove(0);
        let event = world.sql("SELECT id FROM ge.event ORDER BY id DESC LIMIT 1");
        let mut paths = vec![format!("/console/events/{event}")];
        paths.extend(is_message.then(|| format!("/portal/messages/{}", sent.id())));
        for path in paths {
            let page = sites.get(&path);
            assert_has(&page.text, &["<span class=\"name\">&quot;data&quot;</span>", "Copy JSON"]);
            let again = run_curl(&world, &page);
            assert_eq!(
                (again.body(), &again.method, again.header("content-type")),
                (sent.body(), &sent.method, sent.header("content-type"))
            );
            // The URL of a destination in the file can hold a secret.
            assert_eq!(again.path.starts_with("/it"), is_message, "{}", again.path);
            assert_eq!(again.id(), if is_message { sent.id() } else { &event });
        }
    }
}
