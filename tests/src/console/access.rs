//! Who may use the console, and how far its lists reach.

use super::{TOKEN, sign_in, start};
use crate::support::*;

#[test]
fn nothing_is_read_or_changed_without_the_token_or_from_another_site() {
    let world = World::new();
    assert_eq!(world.configure("schedules: { nightly: { TO } }").start().get("/console").0, 404);
    let engine = start(&world);
    let operator = sign_in(&engine, TOKEN);
    assert_has(&operator.cookie, &["HttpOnly", "SameSite=Lax"]);
    for (address, page) in operator.crawl("/console") {
        assert_has(
            page.header("content-security-policy"),
            &["default-src 'none'", "frame-ancestors 'none'"],
        );
        if page.header("content-type").starts_with("text/html") {
            assert_has(&engine.get(&address).1, &["Console token"]);
        }
    }

    let form_token = operator.get("/console").form_token();
    let pause =
        [("name", "nightly"), ("form_token", &form_token), ("back", "https://example.com/")];
    let forger = Visitor { cookie: operator.cookie.replacen('=', "=9", 1), ..operator.clone() };
    let answers = [
        sign_in(&engine, "wrong").post("/console/pause", &pause),
        forger.post("/console/pause", &pause),
        operator.post("/console/pause", &pause[..1]),
        operator.post_from("cross-site", "/console/pause", &pause),
    ];
    assert_eq!(answers.map(|answer| answer.status), [401, 401, 403, 403]);
    assert_eq!(world.sql("TABLE ge.paused"), "");
    assert_eq!(operator.post("/console/pause", &pause).header("location"), "/console");
    assert_eq!(world.sql("SELECT name FROM ge.paused"), "nightly");
}

#[test]
fn every_list_pages_to_its_end_and_says_how_long_it_is() {
    let world = World::new();
    world
        .configure("triggers: { t: { table: t, TO } }, webhooks: {}")
        .once()
        .sql("SELECT ge.pause('_all')");
    world.insert(450);
    world.sql(
        "SELECT ge.send('m', 'e', to_jsonb(g), 'key-' || g || '.') FROM generate_series(1, 150) g;
        SELECT ge.create_endpoint('t' || g, 'https://example.com/') FROM generate_series(1, 143) g;
        SELECT ge.pause(id) FROM (SELECT id FROM ge.endpoint LIMIT 72) some_endpoints",
    );
    let engine = start(&world);
    let operator = sign_in(&engine, TOKEN);
    for (path, row, count, noun) in [
        ("events", "href=\"/console/events/", 450, "events"),
        ("events?trigger=t+&status=pending", "href=\"/console/events/", 450, "events"),
        ("messages", "href=\"/console/events/", 150, "messages"),
        ("messages?tenant=m+", "href=\"/console/events/", 150, "messages"),
        ("messages?contains=key-7.", "href=\"/console/events/", 1, "message"),
        ("endpoints", "href=\"/console/endpoints/", 143, "endpoints"),
        ("endpoints?only=troubled", "href=\"/console/endpoints/", 72, "endpoints"),
        ("tenants", "href=\"/console/tenant?", 144, "tenants"),
    ] {
        let (mut rows, mut next) = (Vec::new(), Some(format!("/console/{path}")));
        while let Some(address) = next {
            let page = operator.get(&address);
            // A search of content has no count of its own, so only one that ends on its first page says how long it is.
            if !path.contains("contains") {
                assert_has(&page.text, &[&format!(">{count} {noun}")]);
            }
            rows.extend(page.attributes(row));
            next = page.attributes("rel=\"next\" href=\"").pop();
        }
        assert_eq!(
            (rows.len(), std::collections::HashSet::<_>::from_iter(&rows).len()),
            (count, count),
            "{path}"
        );
    }
    assert_has(&operator.get("/console").text, &["See all 72"]);
}
