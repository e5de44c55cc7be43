//! Who may see and do what in the portal.

use super::{enter, link, start};
use crate::support::*;

const STORED: &str =
    "SELECT (SELECT json_agg(e ORDER BY id) FROM ge.endpoint e), (SELECT json_agg(o) FROM ge.endpoint_options o), (SELECT count(*) FROM ge.message),
    (SELECT count(*) FROM ge.attempt), (SELECT count(*) FROM ge.event WHERE status = 'pending')";

/// The routes come from a crawl, so one that is added is walked too.
#[test]
fn no_route_serves_another_tenant_a_read_only_session_an_expired_one_or_another_site() {
    let world = World::with(Receiver::new(|_| Reply::Status(500)));
    let engine = start(&world, "portal: {}, retry: { max_attempts: 1 }");
    let endpoints = [world.endpoint("acme", "/private"), world.endpoint("acme", "/private")];
    world.endpoint("bolt", "/");
    let message = world.sql("SELECT message_id FROM ge.send('acme', 'private', '1')");
    world.settle();
    world.until("SELECT count(failing_since) FROM ge.endpoint", "2");
    world.sql(&format!(
        "SELECT ge.update_endpoint('acme', '{}', '{{\"enabled\": false}}')",
        endpoints[1]
    ));

    let (owner, root) = enter(&world, &engine, "'acme'");
    let pages = owner.crawl(&root);
    let mut forms = Vec::new();
    for (address, page) in &pages {
        forms.extend(page.attributes("method=\"post\" action=\""));
        forms.extend(page.text.contains("method=\"post\" novalidate").then(|| address.clone()));
        assert_has(
            page.header("content-security-policy"),
            &["default-src 'none'", "frame-ancestors 'none'"],
        );
        assert_eq!(page.text.contains(SECRET), address.contains("reveal"), "{address}");
    }
    for action in
        ["new", "settings", "delete", "disable", "enable", "rotate", "test", "recover", "resend"]
    {
        assert!(forms.iter().any(|form| form.ends_with(action)), "{action}");
    }

    let (other, other_root) = enter(&world, &engine, "'bolt'");
    let (reader, reader_root) = enter(&world, &engine, "'acme', read_only => true");
    let (expired, expired_root) = enter(&world, &engine, "'acme', '1 day'");
    world
        .sql("UPDATE ge.portal_access SET expires_at = now() WHERE expires_at > now() + '2 hours'");
    let before = world.sql(STORED);
    let is_owned = |address: &str| address.contains("ep_") || address.contains("msg_");
    for (address, _) in &pages {
        let seen = other.get(&address.replace(&root, &other_root));
        assert_eq!(
            (seen.status, seen.text.contains("private")),
            (if is_owned(address) { 404 } else { 200 }, false),
            "{address}"
        );
        let read = reader.get(&address.replace(&root, &reader_root));
        assert!(!read.text.contains(SECRET) && !read.text.contains("method=\"post\""), "{address}");
        let refusals = [
            other.get(address),
            Visitor::stranger(&owner.origin).get(address),
            expired.get(&address.replace(&root, &expired_root)),
        ];
        assert_eq!(
            refusals.map(|answer| (answer.status, answer.text.contains("has expired"))),
            [(401, false), (401, false), (401, true)],
            "{address}"
        );
    }
    assert!(
        reader.crawl(&reader_root).iter().all(|(_, page)| !page.text.contains("class=\"button"))
    );

    let tokens = [(&owner, &root), (&other, &other_root)]
        .map(|(visitor, root)| visitor.get(&format!("{root}/endpoints/new")).form_token());
    let fields = |token| {
        [
            ("form_token", token),
            ("message", message.as_str()),
            ("url", world.receiver.url.as_str()),
            ("grace", "0"),
        ]
    };
    for form in &forms {
        let statuses = [
            owner.post(form, &fields(&tokens[1])),
            owner.post_from("same-site", form, &fields(&tokens[0])),
            reader.post(&form.replace(&root, &reader_root), &fields(&tokens[0])),
            expired.post(&form.replace(&root, &expired_root), &fields(&tokens[0])),
            other.post(form, &fields(&tokens[0])),
        ];
        assert_eq!(statuses.map(|answer| answer.status), [403, 403, 403, 401, 401], "{form}");
        if is_owned(form) {
            assert_eq!(
                other.post(&form.replace(&root, &other_root), &fields(&tokens[1])).status,
                404,
                "{form}"
            );
        }
    }
    let own_endpoint = world.sql("SELECT id FROM ge.endpoint WHERE tenant_id = 'bolt'");
    assert_eq!(
        other
            .post(&format!("{other_root}/endpoints/{own_endpoint}/resend"), &fields(&tokens[1]))
            .status,
        404
    );
    assert!(!other.get(&format!("{other_root}/messages?id={message}")).text.contains("private"));
    assert_eq!(world.sql(STORED), before);
}

#[test]
fn a_tenant_keeps_to_its_limits_and_may_paste_a_link_with_a_space() {
    let world = World::new();
    let engine = start(&world, "portal: {}, max_endpoints: 1");
    assert_eq!(
        Visitor::stranger(&engine.public_url())
            .get(&format!("{}%20", link(&world, "'acme'")))
            .status,
        303
    );
    let endpoint = world.endpoint("acme", "/");
    let (tenant, root) = enter(&world, &engine, "'acme'");
    assert_has(&tenant.cookie, &["HttpOnly", &format!("Path={root}")]);
    let token = tenant.get(&format!("{root}/endpoints/new")).form_token();
    let fields =
        [("form_token", token.as_str()), ("url", &world.receiver.url), ("eventType", "test")];
    assert_has(
        &tenant.post(&format!("{root}/endpoints/new"), &fields).text,
        &["which is the limit", &world.receiver.url],
    );
    world.sql("INSERT INTO ge.tenant_actions VALUES ('acme', now() + '1 hour', 30)");
    assert_has(
        &tenant.post(&format!("{root}/endpoints/{endpoint}/test"), &fields).text,
        &["wait a minute"],
    );
    assert_eq!(
        world.sql("SELECT count(*) FROM ge.endpoint UNION ALL SELECT count(*) FROM ge.message"),
        "1\n0"
    );
}

#[test]
fn a_link_that_we_make_sends_its_token_in_no_address() {
    let world = World::new();
    let engine = start(&world, "portal: {}");
    let link = world.run("tenant portal-link acme").ok();
    let url = reqwest::Url::parse(link.trim()).unwrap();
    assert_eq!((url.path(), url.query()), ("/portal", None));
    // This is what somebody does whose browser runs no script.
    let stranger = Visitor::stranger(&engine.public_url());
    assert_has(&stranger.get("/portal").text, &["Paste the whole link"]);
    let entered = stranger.post("/portal", &[("token", &link)]);
    assert_eq!(stranger.with_cookie_of(&entered).get(entered.header("location")).status, 200);
}

#[test]
fn a_mistake_in_the_portals_settings_is_named() {
    let world = World::new();
    for (keys, problem) in [
        ("color: teal", "in quotes"),
        ("color: ", "in quotes"),
        ("logo_file: logo.svg", "cannot read"),
        ("logo_file: graphpg.yaml", ".svg"),
        ("embed_in: ['https://app.example.com/settings']", "no path"),
    ] {
        world
            .webhooks(&format!("portal: {{ {keys} }}"))
            .run("check")
            .fails(2, &["events.webhooks.portal", problem]);
    }
}
