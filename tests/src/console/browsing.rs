//! What an operator does in the console.

use graphpg_events_pg::throwaway::free_port;

use super::{TOKEN, start};
use crate::support::*;

fn open(engine: &Engine, path: &str) -> Browser {
    let browser = Browser::open(&format!("{}/console{path}", engine.url));
    browser.fill("Console token", &format!("{TOKEN} "));
    browser.click("Sign in");
    browser
}

/// It answers 410 until the gate opens.
fn broken_until(gate: &Gate) -> Receiver {
    let is_mended = gate.clone();
    Receiver::new(move |_| {
        if is_mended.is_open() {
            Reply::Status(200)
        } else {
            Reply::with(410, "", MARKUP.as_bytes())
        }
    })
}

#[test]
fn an_operator_finds_one_row_reads_why_it_failed_and_replays_it() {
    let gate = Gate::default();
    let world = World::with(broken_until(&gate));
    world.configure(
        "triggers: { t: { table: t, TO, retry: { max_attempts: 1 }, ordered_by: [id] } },
        schedules: { yearly: { cron: '0 3 1 1 *', TO } }",
    );
    let engine = start(&world);
    world.sql(&format!("INSERT INTO t VALUES (12, '{MARKUP}'), (13, 'ann@example.com'); SELECT ge.schedule('yearly', now() + '1 day')"));
    world.until("SELECT count(*) FROM ge.event WHERE status = 'dead'", "2");
    let id = world.sql("SELECT id FROM ge.change WHERE new ->> 'id' = '12'");
    gate.open();

    let browser = open(&engine, &format!("/events/{id}"));
    browser.shows("insert id=12");
    browser.go(&format!(
        "data:text/html,<a href='{}/console/events/{id}'>from elsewhere</a>",
        engine.url
    ));
    browser.click("from elsewhere");
    browser.find(&format!("//pre[. = '{MARKUP}']/following::pre[contains(., '{MARKUP}')]"));
    browser.audit("console-event");
    browser.click("Overview");
    browser.audit("console-overview");

    browser.click("Events");
    for (label, wrong, problem, right) in [
        ("Trigger", "tt", "is named `tt`", "t "),
        ("Since", "yesterday", "is not a time", "1h"),
        ("Column or field", "nope=1", "has a column `nope`", "id=12"),
    ] {
        browser.fill(label, wrong);
        browser.click("Search");
        browser.find(&format!(
            "//label[. = '{label}']/following-sibling::p[contains(., '{problem}')]"
        ));
        browser.fill(label, right);
    }
    browser.click("Search");
    browser.shows("1 event");
    browser.audit("console-events");
    browser.click(&id);
    browser.click("Replay");
    browser.shows("Replayed 1 event of t");
    browser.shows("2, of which 1 since its last replay");

    world.sql("UPDATE t SET v = 'later' WHERE id = 13");
    world.until("SELECT count(*) FROM ge.event WHERE status = 'delivered'", "2");
    browser.click("t");
    browser.audit("console-trigger");
    browser.click("Replay dead");
    browser.shows("This leaves out 1 event superseded by a later change");
    browser.click("Include the superseded events");
    browser.shows("puts an old state of a row over a newer one");
    browser.audit("console-replay");

    browser.click("Overview");
    browser.click("yearly");
    browser.shows("-01-01 03:00:00 UTC");
    browser.click_at("//a[@class = 'id']");
    browser.shows("due later");
    browser.click("Withdraw");
    browser.click("Discard 1 event");
    browser.shows("Discarded 1 event of yearly");
    world.sql("SELECT ge.schedule('yearly', now() + '1 day')");
    browser.go(&format!("{}/console/discard?status=dead", engine.url));
    world.sql("UPDATE ge.event SET status = 'dead' WHERE trigger_name = 'yearly'");
    browser.click("Discard 1 event");
    browser.shows("Discard 2 events?");
    browser.click("Sign out");
    browser.audit("console-sign-in");
}

#[test]
fn an_operator_mends_a_disabled_endpoint_and_recovers_what_it_missed() {
    let gate = Gate::default();
    let world = World::with(broken_until(&gate));
    let public_port = free_port().unwrap();
    let engine = start(world.webhooks(&format!("listen: '127.0.0.1:{public_port}', portal: {{}}")));
    let url = format!("{}/old", world.receiver.url);
    world.endpoint(MARKUP, "/old");
    world.sql(&format!("SELECT ge.send('{MARKUP}', 'first', '1')"));
    world.until("SELECT enabled, (SELECT status FROM ge.event) FROM ge.endpoint", "f|dead");
    let missed = world.sql(&format!("SELECT message_id FROM ge.send('{MARKUP}', '{MARKUP}', '2')"));
    gate.open();

    let browser = open(&engine, &format!("/events/{missed}"));
    browser.find(&format!("//h2[. = 'To {url}']/following::*[. = 'missed']"));
    browser.audit("console-message");
    browser.go(&format!("{}/console/events/{}", engine.url, world.sql("SELECT id FROM ge.event")));
    browser.click("Replay");
    browser.shows("Replayed nothing. This leaves out 1 event whose endpoint is disabled");
    assert_eq!(world.sql("SELECT status FROM ge.event"), "dead");
    for section in ["Messages", "Endpoints", "Tenants"] {
        browser.click(section);
        browser.audit(&format!("console-{section}"));
    }
    browser.click(MARKUP);
    browser.click("Make a portal link");
    browser.audit("console-tenant");
    browser.run("document.querySelector('[target]').target = ''");
    browser.click("Open the portal");
    browser.find(&format!("//h1[. = 'Endpoints']/following::a[. = '{url}']"));

    browser.go(&format!("{}/console", engine.url));
    browser.click(&url);
    browser.shows("it answered 410 Gone");
    browser.audit("console-endpoint");
    browser.click("Settings");
    browser.fill("URL", &format!("{}/new", world.receiver.url));
    browser.click("Save");
    browser.go(&format!("{}/console", engine.url));
    browser.click("Enable");
    browser.shows("1 failed, 0 waiting for a retry and 1 missed");
    browser.click("Pause");
    browser.click("Send 2 messages");
    browser.shows("It is paused, so nothing is sent yet");
    world.receiver.take();
    browser.click("Resume");
    assert!(world.receiver.wait(2).iter().all(|request| request.path == "/new"));
}

#[test]
fn every_page_that_shows_a_pending_event_follows_it() {
    let world = World::new();
    let engine = start(world.webhooks("listen: '127.0.0.1:0', portal: {}"));
    let id = world.endpoint("acme", "/");
    let browser = open(&engine, "");
    let token = world.sql("SELECT ge.portal_token('acme')");
    browser.go(&format!("{}/portal?token={token}", engine.public_url()));
    let (console, portal) = (format!("{}/console", engine.url), browser.url());
    for page in [
        format!("{console}/events"),
        format!("{console}/destination?name=_webhooks"),
        format!("{console}/endpoints/{id}"),
        format!("{portal}/messages"),
    ] {
        world.sql("DELETE FROM ge.message; SELECT ge.pause('_all'), ge.send('acme', 'e', '1')");
        browser.go(&page);
        browser.find("//*[@data-changing]//td//span[. = 'pending']");
        world.sql("SELECT ge.resume('_all')");
        browser.find("//td//span[. = 'delivered']");
    }
}

#[test]
fn a_button_acts_once_also_across_a_restart_and_an_outage() {
    let server = own_server("");
    let mut world = World::on(&server, "", Receiver::ok());
    world.configure("schedules: { a: { TO }, b: { TO } }");
    let arguments = format!("--listen 127.0.0.1:{}", free_port().unwrap());
    let start = |world: &World| {
        Engine::spawn(world.command(&arguments).env("GRAPHPG_CONSOLE_TOKEN", TOKEN)).ready()
    };
    let engine = start(&world);
    let browser = open(&engine, "");
    let paused = "SELECT string_agg(name, ',' ORDER BY name) FROM ge.paused";

    let place = "const {x, y} = document.querySelectorAll('td button')[1].getBoundingClientRect(); return {x: x + 30, y: y + 15}";
    let before = browser.run(place);
    for count in [1, 2] {
        for kind in ["mousePressed", "mouseReleased"] {
            let click = json!({"type": kind, "x": before["x"], "y": before["y"], "button": "left", "clickCount": count});
            browser.devtools("Input.dispatchMouseEvent", click);
        }
        browser.shows("Paused b.");
        eventually("the script to have run", || {
            browser.run("return document.readyState") == "complete"
        });
    }
    assert_eq!(browser.run(place)["y"], before["y"]);
    browser.reload();
    assert_eq!(
        (world.sql(paused), browser.run("return document.querySelector('.receipt')")),
        ("b".into(), Value::Null)
    );

    engine.stop();
    let _engine = start(&world);
    browser.click("Pause");
    browser.shows("Paused a.");
    server.control(&["stop", "-m", "fast"]).unwrap();
    browser.click("Resume");
    browser.shows("That did not work");
    server.control(&["start"]).unwrap();
    world.reconnect();
    browser.click("Go back");
    browser.click("Resume");
    browser.shows("Resumed a.");
    assert_eq!(world.sql(paused), "b");
}
