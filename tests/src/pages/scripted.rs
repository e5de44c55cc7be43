//! What the pages' script adds.

use super::*;

const SHOWN_BOXES: &str = "return [...document.querySelectorAll('[name=eventTypes]')].filter((box) => box.checkVisibility()).length";

#[test]
fn times_are_in_the_viewers_zone_and_300_types_are_searched() {
    let world = World::new();
    let sites = Sites::start(&world, "", "");
    let id = world.endpoint("acme", "/");
    world.sql(
        "SELECT ge.send('acme', 'e', '1'), ge.define_event_type('alone', '');
        UPDATE ge.message SET created_at = '2090-07-01 22:45:10Z';
        SELECT ge.define_event_type(format('thing%s.verb%s', n / 10, n % 10), 'Number ' || n) FROM generate_series(0, 298) n",
    );
    let browser =
        Browser::open(&format!("{}/console#token={}", sites.engine.url, TOKEN.replace(' ', "+")));
    browser.shows("Overview");
    browser.devtools("Emulation.setTimezoneOverride", json!({"timezoneId": "America/St_Johns"}));
    browser.go(&format!(
        "{}/portal?token={}",
        sites.engine.public_url(),
        world.sql("SELECT ge.portal_token('acme')")
    ));

    for root in [browser.url(), format!("{}/console", sites.engine.url)] {
        browser.go(&format!("{root}/messages"));
        browser.find(
            "//time[@title = '2090-07-01 22:45:10 UTC']/span[. = '2090-07-01 20:15:10 -02:30']",
        );
        for (until, read_as, found) in [
            ("2090-07-01 20:15", "2090-07-01 20:15 -02:30", "No messages match"),
            ("2090-07-01 20:16", "2090-07-01 20:16 -02:30", "1 message"),
            (
                "2090-07-01 20:15:11 -02:30 in 2 days",
                "2090-07-01 20:15:11 -02:30 in 2 days",
                "1 message",
            ),
            ("2090-12-01", "2090-12-01 00:00 -03:30", "1 message"),
        ] {
            browser.fill("Until", until);
            browser.click("Search");
            browser.shows(found);
            assert_eq!(browser.run("return until.value"), read_as);
        }

        world.sql(&format!(r#"SELECT ge.update_endpoint('acme', '{id}', '{{"event_types": ["thing3.verb3", "gone"]}}')"#));
        browser.go(&format!("{root}/endpoints/{id}/settings"));
        browser.shows("2 of 301 chosen: thing3.verb3, gone");
        browser.find("//fieldset[legend = 'Other']//input[@value = 'gone']");
        block_on(browser.find("//input[@type = 'search']").send_keys("NUMBER thing29\u{e007}"))
            .unwrap();
        assert_eq!(browser.run(SHOWN_BOXES), 9);
        block_on(browser.find("//legend/label[. = 'thing29']").click()).unwrap();
        browser.shows("11 of 301 chosen");
        browser.click("Save");
        assert_eq!(world.sql("SELECT cardinality(event_types), event_types @> '{gone, thing29.verb8}' FROM ge.endpoint"), "11|t");
    }

    browser.go(&format!("{}/console/tenant?tenant=acme", sites.engine.url));
    browser.click("Make a portal link");
    let link = browser.text("//div[button = 'Copy link']/pre");
    browser.click("Its events");
    block_on(browser.client.back()).unwrap();
    browser.shows(&link);
    assert_eq!(world.sql("SELECT count(*) FROM ge.portal_access WHERE actor = 'console'"), "1");

    browser.go(&link.replace("http://127.0.0.1:0", &sites.engine.public_url()));
    browser.click_at("//td//a");
    browser.click("Test");
    block_on(browser.find("//input[@type = 'search']").send_keys("g17 b4")).unwrap();
    browser.click("Send test");
    browser.find("//h1[. = 'thing17.verb4']");
    browser.click("Event types");
    browser.fill("Name, group or description", "NUMBER 17");
    browser.click("Search");
    browser.shows("11 event types");

    // A phone shows the first fields of a search, and those that are used.
    browser.devtools(
        "Emulation.setDeviceMetricsOverride",
        json!({"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": false}),
    );
    browser.go(&format!("{}/console/events?tenant=acme", sites.engine.url));
    let shown = || {
        browser.run("return [...document.querySelectorAll('.search label')].filter((label) => label.checkVisibility()).length")
    };
    assert_eq!(shown(), 3);
    block_on(browser.find("//button[. = 'More']").click()).unwrap();
    assert_eq!(shown(), 12);
}
