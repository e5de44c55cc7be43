//! Messages that are filtered, merged, scheduled or cancelled, as a customer sees them.

use super::choices::VERSIONS;
use super::{enter, link, start};
use crate::support::*;

/// Makes all that is debounced due, and waits until it has gone out.
fn end_debouncing(world: &World) {
    world.sql("UPDATE ge.event SET deliver_at = deliver_at - interval '1 hour' WHERE merge_key IS NOT NULL");
    world.until(
        "SELECT count(*) FROM ge.event WHERE status = 'pending' AND scheduled_for IS NULL",
        "0",
    );
}

#[test]
fn a_customer_tries_a_filter_and_sees_why_each_message_was_not_sent() {
    let world = World::new();
    let engine = start(&world, &format!("portal: {{}}, {VERSIONS}"));
    let send = |kind: &str, total: u32, options: &str| {
        let payload = json!({"total": total, "note": MARKUP});
        world.sql(&format!("SELECT ge.send('acme', '{kind}', '{payload}' {options})"));
    };
    world.sql(r#"SELECT ge.define_event_type('invoice.paid', 'An invoice has been paid.', example => '{"total": 5}')"#);
    send("invoice.paid", 5, "");
    send("invoice.paid", 2000, "");

    let browser = Browser::open(&format!("{}{}", engine.public_url(), link(&world, "'acme'")));
    let unfold = |text: &str| {
        block_on(browser.find(&format!("//summary[contains(., '{text}')]")).click()).unwrap()
    };
    browser.click("Add endpoint");
    browser.audit("folded-choices");
    browser.fill("URL", &world.receiver.url);
    browser.fill("Payload version", "old");
    unfold("Sign requests");
    browser.fill("Signature scheme", "stripe");
    unfold("Filter messages");
    browser.fill("Filter", r#"{"total": {"$over": 1000}}"#);
    browser.click("Try it on recent messages");
    browser.find("//label[. = 'Filter']/following-sibling::p[contains(., 'unknown operator')]");
    browser.fill("Filter", r#"{"total": {"$gte": 1000}}"#);
    browser.click("Try it on recent messages");
    browser.shows("It matches 1 of 2 recent messages");
    assert_eq!(browser.run("return document.activeElement.className"), "trial");
    unfold("How to write");
    unfold("no match");
    browser.audit("filter-trial");
    assert_eq!(world.sql("TABLE ge.endpoint"), "");
    // The Enter key saves, although the button that tries the filter comes first on the screen.
    browser.fill("Rate limit", "100\n");
    browser.shows("The endpoint is added");
    let choices = world.sql("SELECT filter, version, signature FROM ge.endpoint");
    assert_eq!(choices, r#"{"total": {"$gte": 1000}}|old|stripe"#);

    send("small", 1, &format!(", tags => ARRAY['eu', '{MARKUP}']"));
    for total in [1001, 1002] {
        send("edited", total, ", ordering_key => 'in_9', debounce => '1h', tags => '{eu}'");
    }
    send("later", 3000, ", deliver_at => now() + interval '1 day'");
    send("recalled", 3000, ", deliver_at => now() + interval '1 day'");
    world.sql("SELECT ge.cancel_message('acme', id) FROM ge.message WHERE event_type = 'recalled'");
    end_debouncing(&world);

    let row = |kind: &str, state: &str| {
        format!("//tr[td[3]//span[contains(@class, 'badge')] = '{state}']//a[. = '{kind}']")
    };
    let states = [("small", "filtered"), ("edited", "merged"), ("edited", "delivered")];
    browser.click("Overview");
    for (kind, state) in states {
        browser.find(&row(kind, state));
    }
    browser.audit("endpoint-with-choices");
    browser.click("Messages");
    browser.audit("unsent-messages");
    let listed = browser.text("//main//table");
    assert!(!listed.contains("later") && !listed.contains("recalled"), "{listed}");
    browser.click("See its replacement");
    browser.shows("\"total\": 1002");
    browser.click("Messages");
    browser.click_at(&row("edited", "merged"));
    browser.shows("a later message took its place");
    assert!(!browser.text("//main").contains("Resend"));
    browser.audit("merged-message");
    browser.click("a later message");
    assert_has(
        &browser.text("//main"),
        &["delivered", "in_9", "Body in version old", "\"total\": 1002"],
    );
    browser.click("eu");
    browser.shows("3 messages");
    browser.click_at(&row("small", "filtered"));
    browser.shows("did not match the endpoint");
    browser.click("Send anyway");
    browser.shows("HTTP 200");
    browser.click("Event types");
    unfold("Example body");
    browser.audit("versioned-catalogue");
}

#[test]
fn a_merged_change_shows_as_it_was_sent() {
    let world = World::new();
    world.sql("ALTER TABLE t ADD org text DEFAULT 'acme'");
    let engine = world
        .configure(
            "webhooks: { listen: '127.0.0.1:0', portal: {}, allow_networks: [127.0.0.1] }, triggers: { t: { table: t,
            include: [id, v], ordered_by: [id], debounce: 1h, send: { tenant_column: org, event_type: 'row.{op}' } } }",
        )
        .start();
    world.sql("INSERT INTO t (id, v) VALUES (1, 'first')");
    world.endpoint("acme", "/");
    world.sql("UPDATE t SET v = 'between'; UPDATE t SET v = 'last'");
    end_debouncing(&world);

    let carrier = world.sql("SELECT message_id FROM ge.event WHERE attempted_at IS NOT NULL");
    assert_eq!(world.json(&format!("show {carrier}"))["body"], world.receiver.wait(1)[0].json());
    let (tenant, root) = enter(&world, &engine, "'acme'");
    let page = tenant.get(&format!("{root}/messages/{carrier}")).text;
    assert_has(&page, &["&quot;first&quot;", "&quot;last&quot;"]);
    assert!(!page.contains("between"));
}

#[test]
fn a_message_that_the_transform_drops_stays_hidden_behind_large_ones() {
    let world = World::new();
    world.sql("ALTER TABLE t ADD org text DEFAULT 'acme'");
    let engine = world
        .configure(
            r#"webhooks: { listen: '127.0.0.1:0', portal: {} }, triggers: { t: { table: t, include: [id],
            transform: "SELECT to_jsonb(repeat('x', 100000)) WHERE event #>> '{new,id}' NOT IN ('1', '20')",
            send: { tenant_column: org, event_type: 'row.{op}' } } }"#,
        )
        .start();
    world.sql("INSERT INTO t (id) SELECT generate_series(1, 20)");
    let (tenant, root) = enter(&world, &engine, "'acme'");
    assert_has(&tenant.get(&format!("{root}/messages")).text, &["18 messages"]);
}
