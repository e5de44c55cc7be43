//! What a customer does in the portal.

use graphpg_events_pg::throwaway::free_port;

use super::{link, start};
use crate::support::*;

const LOGO: &str = r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24"><path d="M12 2 23 22H1z" fill="#0b7285"/></svg>"##;
const BRAND: &str = "portal: { title: Acme Cloud, logo_file: logo.svg, color: '#0b7285' }";

fn address(world: &World, engine: &Engine) -> String {
    format!("{}{}", engine.public_url(), link(world, "'acme'").replace('?', "#"))
}

pub(super) fn open(world: &World, engine: &Engine) -> Browser {
    Browser::open(&address(world, engine))
}

#[test]
fn a_new_customer_goes_from_an_empty_portal_to_a_verified_delivery() {
    from_an_empty_portal_to_a_verified_delivery(Browser::open);
}

#[test]
fn so_does_one_who_uses_firefox() {
    from_an_empty_portal_to_a_verified_delivery(Browser::open_in_firefox);
}

fn from_an_empty_portal_to_a_verified_delivery(open: fn(&str) -> Browser) {
    let gate = Gate::default();
    let (may_answer, _opener) = (gate.clone(), gate.open_on_drop());
    let world = World::with(Receiver::new(move |_| may_answer.pass(204)));
    world.write("logo.svg", LOGO);
    let engine = start(&world, &format!("{BRAND}, timeout: 1h"));
    let browser = open(&address(&world, &engine));
    browser.shows("No endpoints yet");
    assert!(!browser.url().contains("portal_"));
    assert_eq!(
        browser.run("return [document.title, document.images[0].naturalWidth > 0]"),
        json!(["Endpoints · Acme Cloud", true])
    );
    for section in ["Messages", "Event types", "Endpoints"] {
        browser.click(section);
        browser.audit(&format!("empty-{section}"));
    }
    world.sql(r#"SELECT ge.define_event_type('invoice.paid', 'An invoice has been paid in full.', '{"type": "object"}', '{"total": 12.5}'),
        ge.define_event_type('user.created', 'Somebody has signed up.')"#);
    browser.click("Event types");
    browser.run("document.querySelectorAll('details').forEach((details) => details.open = true)");
    browser.audit("catalogue");

    browser.click("Endpoints");
    browser.click("Add endpoint");
    block_on(browser.find("//input[@value = 'invoice.paid']").click()).unwrap();
    for (label, text) in
        [("Description", MARKUP), ("Event patterns", "order.*\n\n refund.* "), ("Channels", "eu")]
    {
        browser.fill(label, text);
    }
    let url = format!(" {}/hooks ", world.receiver.url);
    for (label, wrong, problem, right) in [
        ("URL", "http://10.0.0.1/", "no public address", url.as_str()),
        ("Rate limit", "ten", "not a number", "10"),
        ("Rate limit", "0", "must be from", "10"),
        ("Headers to add", "Host: x", "belongs to the sender", "X-Team: billing"),
    ] {
        browser.fill(label, wrong);
        browser.click("Add endpoint");
        browser.find(&format!(
            "//label[. = '{label}']/following-sibling::p[contains(., '{problem}')]"
        ));
        assert_eq!(
            browser.run("return document.querySelector('[aria-invalid=true]').value"),
            wrong
        );
        if label == "URL" {
            browser.audit("new-endpoint");
        }
        browser.fill(label, right);
    }
    assert_eq!(world.sql("TABLE ge.endpoint"), "");
    browser.click("Add endpoint");
    let settings = "SELECT description, event_types, event_patterns, channels, rate_limit, headers FROM ge.endpoint, ge.endpoint_options";
    let stored = format!(
        r#"{MARKUP}|{{invoice.paid}}|{{order.*,refund.*}}|{{eu}}|10|{{"X-Team": "billing"}}"#
    );
    assert_eq!(world.sql(settings), stored);

    browser.click("Reveal");
    let old_secret = browser.text("//div[@class = 'copyable']/pre");
    assert_eq!(browser.copy("Copy secret"), old_secret);
    browser.audit("secret");
    browser.click("Rotate");
    browser.audit("rotate");
    browser.click("Rotate secret");
    let secret = browser.text("//div[@class = 'copyable']/pre");
    assert_ne!(secret, old_secret);

    browser.click("Overview");
    browser.audit("empty-endpoint");
    browser.click("Test");
    browser.audit("test");
    browser.click("Send test");
    browser.shows("It is being sent.");
    gate.open();
    browser.shows("HTTP 204");
    let request = world.receiver.wait(1).remove(0);
    assert!(request.verifies(&secret) && request.verifies(&old_secret));
    assert_eq!(
        (request.header("x-team"), &request.json()["data"]),
        ("billing", &json!({"total": 12.5}))
    );

    browser.click(url.trim());
    browser.shows("100%");
    browser.click("Settings");
    browser.audit("settings");
    browser.click("Save");
    assert_eq!(world.sql(settings), stored);
    for (step, confirmation) in [("Disable", "Disable endpoint"), ("Delete", "Delete endpoint")] {
        browser.click("Settings");
        browser.click(step);
        browser.audit(step);
        browser.click(confirmation);
        browser.shows(&format!("{step}d {}", url.trim()));
    }
    browser.shows("No endpoints yet");
}

#[test]
fn a_customer_whose_endpoint_failed_goes_from_the_reason_to_recovery() {
    let gate = Gate::default();
    let is_mended = gate.clone();
    let trace = format!("{MARKUP}\n{}", "    at handler (/srv/app/webhooks.js:41:13)\n".repeat(40));
    let world = World::with(Receiver::new(move |request| {
        match (is_mended.is_open() || request.path == "/fine", request.body()) {
            (true, _) => Reply::Status(200),
            (false, body) => {
                Reply::with(if body.contains("last") { 410 } else { 500 }, "", trace.as_bytes())
            }
        }
    }));
    world.write("logo.svg", LOGO);
    let engine = start(&world, &format!("{BRAND}, retry: {{ max_attempts: 2, backoff: 10ms }}"));
    world.endpoint("acme", "/fine");
    world.endpoint("acme", &format!("/broken?{}", "long".repeat(40)));
    for payload in [
        format!(r#"{{"note": "{MARKUP}", "lines": [{{"n": 12345678901234567890}}]}}"#),
        r#""last""#.into(),
        "3".into(),
    ] {
        world.sql(&format!("SELECT ge.send('acme', 'invoice.paid', '{payload}')"));
        world.settle();
    }
    world.until("SELECT count(*) FROM ge.message WHERE missed_by IS NOT NULL", "1");

    let browser = open(&world, &engine);
    browser.shows("/fine");
    browser.audit("endpoints");
    browser.click("Messages");
    browser.shows("1 missed");
    browser.audit("messages");
    browser.fill("Since", "yesterday");
    browser.fill("Content", "ONERROR");
    browser.click("Search");
    browser.find("//label[. = 'Since']/following-sibling::p[contains(., 'is not a time')]");
    browser.fill("Since", "1h ");
    browser.click("Search");
    browser.shows("1 message");
    browser.click("invoice.paid");
    browser.find(&format!(
        "//pre[starts-with(., '{MARKUP}')]/following::p[contains(., 'was not kept')]"
    ));
    browser.shows("\"n\": 12345678901234567890");
    browser.audit("message");
    browser.click("Resend");
    browser.shows(&format!("Queued for {}/fine", world.receiver.url));
    // The page replaces its links for as long as a delivery is pending.
    browser.find("//div[@id = 'live'][not(@data-changing)]/section[contains(., '/fine')][contains(., 'Attempt 2')]");

    browser.click_at("//a[contains(., '/broken')]");
    browser.shows("was disabled because it answered 410 Gone");
    browser.audit("endpoint");
    gate.open();
    browser.click("Enable");
    browser.shows("2 failed, 0 waiting for a retry and 1 missed");
    browser.audit("recover");
    world.receiver.take();
    browser.click("Send 3 messages");
    browser.shows("Queued 3 messages");
    assert!(world.receiver.wait(3).iter().any(|request| request.path.starts_with("/broken")));
    browser.find("//tbody[count(.//span[. = 'delivered']) = 3]");
    browser.reload();
    assert!(!browser.text("//main").contains("Queued"));
}

#[test]
fn it_works_in_a_frame_behind_a_tls_proxy_on_two_instances_and_after_an_outage() {
    let server = own_server("");
    let mut world = World::on(&server, "", Receiver::ok());
    let ports = [free_port().unwrap(), free_port().unwrap()];
    // The application and the portal are on different sites, so the portal's cookies are a third party's.
    let nginx = Nginx::with(
        &Authority::new(),
        &format!("upstream engines {{ server 127.0.0.1:{} max_fails=0; server 127.0.0.1:{} max_fails=0; }}", ports[0], ports[1]),
        "location /portal { proxy_set_header x-forwarded-proto https; proxy_pass http://engines; }
        location = /portal/plant { add_header set-cookie 'plain=1; Secure; SameSite=None'; default_type text/html; return 200 '<main>cookies: $cookie_plain.</main>'; }
        location / { default_type text/html; return 200 '<iframe width=1000 height=800></iframe>'; }",
    );
    let [app, other_app, portal] =
        ["app.test", "other.test", "hooks.test"].map(|host| nginx.url.replace("localhost", host));
    let _engines = ports.map(|port| {
        world
            .webhooks(&format!("listen: '127.0.0.1:{port}', portal: {{ embed_in: ['{app}'] }}"))
            .start()
    });
    world.endpoint("acme", "/of-acme");
    world.endpoint("bolt", "/of-bolt");

    let browser = Browser::open(&app);
    let embed = |host: &str, address: &str| {
        browser.go(host);
        browser.run(&format!(
            "const frame = document.querySelector('iframe');
            return new Promise((loaded) => {{ frame.onload = () => loaded(); frame.src = '{address}'; }})"
        ));
        block_on(browser.client.enter_frame(0)).unwrap();
    };
    for _ in 0..2 {
        embed(&app, &format!("{portal}/portal/plant"));
        browser.shows("cookies: .");
    }
    embed(&other_app, &format!("{portal}{}", link(&world, "'acme'")));
    assert!(browser.url().starts_with("chrome-error:"));
    embed(&app, &format!("{portal}{}", link(&world, "'bolt'")));
    let of_bolt = browser.url();
    embed(&app, &format!("{portal}{}", link(&world, "'acme'").replace('?', "#")));
    browser.shows("/of-acme");
    embed(&app, &of_bolt);
    browser.click_at("//a[contains(., '/of-bolt')]");
    browser.click("Test");

    server.control(&["stop", "-m", "fast"]).unwrap();
    browser.click("Send test");
    browser.shows("Unavailable for the moment");
    server.control(&["start"]).unwrap();
    world.reconnect();
    embed(&app, &of_bolt);
    browser.click_at("//a[contains(., '/of-bolt')]");
    browser.click("Test");
    browser.click("Send test");
    browser.shows("The test is queued");
    browser.shows("HTTP 200");
    assert_eq!(world.receiver.wait(1)[0].path, "/of-bolt");

    // A page that refreshes itself could find the link expired before the click does.
    browser.click("Event types");
    world.sql("SELECT ge.revoke_portal_tokens('bolt')");
    browser.click("Messages");
    browser.shows("This link has expired");
    browser.go(&of_bolt);
    browser.audit("expired");

    // The next link differs from one that was refused only after the #.
    let portal = &of_bolt[..of_bolt.find("/portal").unwrap() + "/portal".len()];
    browser.go(&format!("{portal}#token=portal_revoked"));
    browser.shows("This link has expired");
    browser.go(&format!("{portal}#token={}", world.sql("SELECT ge.portal_token('bolt')")));
    browser.shows("/of-bolt");
}

#[test]
fn a_frame_over_plain_http_names_that_as_the_cause() {
    let world = World::new();
    let port = free_port().unwrap();
    let app = format!("http://app.test:{port}");
    let _engine = world
        .webhooks(&format!("listen: '127.0.0.1:{port}', portal: {{ embed_in: ['{app}'] }}"))
        .start();
    // Any answer with no content policy of its own can stand in for the application's page.
    let browser = Browser::open(&format!("{app}/api/v1/openapi.json"));
    browser.run(&format!(
        "const frame = document.body.appendChild(document.createElement('iframe'));
        return new Promise((loaded) => {{ frame.onload = () => loaded(); frame.src = 'http://hooks.test:{port}{}'; }})",
        link(&world, "'acme'")
    ));
    block_on(browser.client.enter_frame(0)).unwrap();
    assert_has(&browser.text("//main"), &["need HTTPS"]);
}
