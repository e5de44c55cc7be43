//! Finding things in the portal.

use super::enter;
use crate::support::*;

/// The first link of each row, through all pages.
fn rows(tenant: &Visitor, path: &str) -> Vec<String> {
    let (mut rows, mut next) = (Vec::new(), Some(path.to_owned()));
    while let Some(path) = next {
        let page = tenant.get(&path);
        assert_eq!(page.status, 200, "{}", page.text);
        rows.extend(page.attributes("<a class=\"wrap\" href=\""));
        next = page.attributes("rel=\"next\" href=\"").pop();
    }
    rows
}

#[test]
fn lists_page_to_their_ends_and_any_message_is_found() {
    let world = World::with(Receiver::new(|request| {
        Reply::Status(if request.body().contains("needle") { 500 } else { 200 })
    }));
    world.sql("ALTER TABLE t ADD hidden text, ADD tenant text DEFAULT 'acme'");
    let engine = world
        .configure(
            "webhooks: { listen: '127.0.0.1:0', portal: {}, allow_networks: [127.0.0.1], retry: { max_attempts: 1 } },
            triggers: { t: { table: t, include: [v], send: { tenant_column: tenant, event_type: row } } }",
        )
        .start();
    let endpoint = world.endpoint("acme", "/");
    let oldest = world.sql(
        r#"SELECT message_id FROM ge.send('acme', 'old', '"a needle, 100% \"sharp\""', 'key-1')"#,
    );
    world.sql("INSERT INTO t (v, hidden) VALUES ('shown', 'unseen')");
    world.settle();
    world.sql(&format!(
        "SELECT ge.update_endpoint('acme', '{endpoint}', '{{\"event_types\": [\"old\"]}}');
        SELECT ge.send('acme', CASE WHEN g <= 150 THEN 'some' ELSE 'many' END, '1') FROM generate_series(1, 4500) g;
        SELECT ge.create_endpoint('acme', 'https://example.com/' || g) FROM generate_series(1, 142) g"
    ));

    let (tenant, root) = enter(&world, &engine, "'acme'");
    for (path, count, noun) in [("", 143, "endpoints"), ("/messages?type=some", 150, "messages")] {
        let found = rows(&tenant, &format!("{root}{path}"));
        assert_eq!(
            (found.len(), std::collections::HashSet::<_>::from_iter(&found).len()),
            (count, count)
        );
        assert_has(&tenant.get(&format!("{root}{path}")).text, &[&format!("{count} {noun}")]);
    }
    let search = |query: &str| rows(&tenant, &format!("{root}/messages?{query}"));
    let by_endpoint = format!("endpoint={endpoint}&status=failed");
    for query in [
        "type=old",
        "status=failed",
        &by_endpoint,
        &format!("id={oldest}"),
        "id=+key-1+",
        "content=NEEDLE",
        "content=0%25+%22sharp",
    ] {
        assert_eq!(search(query), [format!("{root}/messages/{oldest}")], "{query}");
    }
    assert_eq!(
        ["content=shown", "content=unseen", "content=_", "content=%00", "until=1h", "id=none"]
            .map(|query| search(query).len()),
        [1, 0, 0, 0, 0, 0]
    );
    assert!(!tenant.get(&search("type=row")[0]).text.contains("unseen"));
}
