//! What a row of a list shows, and the way back through a list's pages.

use super::*;

fn excerpts(page: &Answer) -> Vec<String> {
    page.texts("<code class=\"excerpt\">")
}

#[test]
fn an_excerpt_has_the_start_of_a_payload_and_nothing_that_a_body_omits() {
    let world = World::new();
    world.sql("ALTER TABLE t ADD hidden text DEFAULT 'unseen', ADD tenant text DEFAULT 'acme'");
    let sites = Sites::start(
        &world,
        "",
        r#"triggers: {
            own: { table: t, exclude: [hidden, tenant], format: hasura, TO },
            plain: { table: t, include: [v], send: { tenant_column: tenant, event_type: plain } },
            shaped: { table: t, include: [v, hidden], send: { tenant_column: tenant, event_type: shaped },
                transform: "SELECT jsonb_build_object('only', event #> '{new,v}')" } }"#,
    );
    let id = world.endpoint("acme", "/");
    world.sql(&format!("SELECT ge.send('acme', 'e', to_jsonb(text)) FROM unnest(ARRAY['{MARKUP}', repeat('é', 200), repeat('x', 70000)]) text"));
    world.sql("SELECT ge.send('other', 'e', '\"theirs\"'); INSERT INTO t (v) VALUES ('shown')");
    world.settle();

    let of_acme = [
        format!("\"{MARKUP}\""),
        format!("\"{}…", "é".repeat(119)),
        r#"{"only":"shown"}"#.into(),
        r#"{"v":"shown"}"#.into(),
    ];
    for (path, more) in [
        ("/portal/messages".to_owned(), None),
        (format!("/portal/endpoints/{id}"), None),
        (format!("/console/endpoints/{id}"), None),
        ("/console/tenant?tenant=acme".into(), None),
        ("/console/messages".into(), Some("\"theirs\"")),
        ("/console/events".into(), Some(r#"{"id":1,"v":"shown"}"#)),
    ] {
        let mut expected = Vec::from_iter(of_acme.iter().cloned().chain(more.map(String::from)));
        expected.sort();
        // On a stalled machine, a list gives up on the transform.
        let page =
            found(&path, || Some(sites.get(&path)).filter(|page| page.text.contains("only")));
        let mut shown = excerpts(&page);
        shown.sort();
        assert_eq!(shown, expected, "{path}");
        assert!(!page.text.contains("unseen<") && !page.text.contains(MARKUP));
    }
}

#[test]
fn two_reminders_differ_by_their_payloads_and_their_times() {
    let world = World::new();
    let sites = Sites::start(&world, "", "schedules: { remind: { payload: { by: default }, TO } }");
    world.endpoint("acme", "/");
    world.sql(
        r#"SELECT ge.schedule('remind', '2100-01-01Z', '{"user": 1}'), ge.schedule('remind', '2100-01-02Z'),
        ge.schedule('remind', '2100-01-03Z', to_jsonb(repeat('x', 70000))), ge.send('acme', 'due', '3', deliver_at => '2020-02-02Z')"#,
    );
    let page = sites.get("/console/destination?name=remind");
    assert_eq!(excerpts(&page), [r#"{"by":"default"}"#, r#"{"user":1}"#]);
    assert_has(&page.text, &["For <time datetime=\"2100-01-01", "For <time datetime=\"2100-01-02"]);
    for path in ["/console/messages", "/portal/messages"] {
        assert_has(&sites.get(path).text, &["For <time"]);
    }
}

#[test]
fn each_page_leads_to_the_one_before_it() {
    let world = World::new();
    let sites = Sites::start(&world, "", "");
    world.sql("SELECT ge.send('acme', 'e', to_jsonb(n)) FROM generate_series(1, 170) n; SELECT ge.send('acme', 'other', '0')");
    for first in ["/portal/messages?type=e", "/console/messages?type=e"] {
        let follow = |page: &Answer, rel: &str| {
            Some(sites.get(&page.attributes(&format!("rel=\"{rel}\" href=\"")).pop()?))
        };
        let forward = Vec::from_iter(std::iter::successors(Some(sites.get(first)), |page| {
            follow(page, "next")
        }));
        let back = std::iter::successors(follow(&forward[3], "prev"), |page| follow(page, "prev"));
        let starts = Vec::from_iter(
            forward
                .iter()
                .map(|page| excerpts(page).remove(0))
                .chain(back.map(|page| excerpts(&page).remove(0))),
        );
        assert_eq!(starts, ["170", "120", "70", "20", "70", "120", "170"]);
    }
}

#[test]
fn an_endpoint_has_its_error_rate() {
    let world = World::with(Receiver::new(|request| {
        Reply::Status(if request.path == "/flaky" && request.json()["data"] == 1 {
            500
        } else {
            200
        })
    }));
    let sites = Sites::start(&world, "retry: { max_attempts: 1 }", "");
    world.endpoint("acme", "/fine");
    world.endpoint("acme", "/flaky");
    world.sql("SELECT ge.send('acme', 'e', to_jsonb(n)) FROM generate_series(1, 3) n");
    world.settle();
    world.endpoint("acme", "/new");
    for path in ["/portal", "/console/endpoints", "/console/tenant?tenant=acme"] {
        let text = sites.get(path).text;
        let rates = text
            .split("data-title=\"Errors, 24 h\">")
            .skip(1)
            .map(|cell| without_tags(cell.split("</td>").next().unwrap()));
        assert_eq!(
            Vec::from_iter(rates),
            ["0% of 3 attempts", "33.4% of 3 attempts", "–"],
            "{path}"
        );
    }
}
