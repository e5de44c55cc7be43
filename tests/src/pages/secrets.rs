//! The grace after a rotation, and a new link to the portal.

use super::*;

#[test]
fn a_page_says_until_when_the_old_secret_signs_and_can_end_that() {
    let world = World::new();
    let sites = Sites::start(&world, "", "");
    let id = world.endpoint("acme", "/");
    let (mut old, portal) = (SECRET.to_owned(), format!("{}/endpoints/{id}/secret", sites.root));
    for (visitor, path) in
        [(&sites.tenant, portal), (&sites.operator, format!("/console/endpoints/{id}"))]
    {
        assert!(!sites.get(&path).text.contains("signs too"));
        let new = world.sql(&format!(
            "SELECT secret FROM ge.rotate_endpoint_secret('acme', '{id}', '7 days')"
        ));
        let day = world.sql("SELECT (retired_secrets #>> '{0,until}')::timestamptz AT TIME ZONE 'UTC' FROM ge.endpoint");
        let page = sites.get(&path);
        assert_has(&page.text, &[&format!("signs too until <time datetime=\"{}", &day[..10])]);
        let question = page.link("End that now");
        let answer = || visitor.submit(&question, &sites.get(&question), &[]).receipt();
        assert_eq!(
            [answer(), answer()],
            ["Only the new secret signs now.", "The old secret had stopped signing already."]
        );
        world.sql("SELECT ge.send('acme', 'e', '1')");
        world.settle();
        let request = world.receiver.take().remove(0);
        assert!(request.verifies(&new) && !request.verifies(&old));
        old = new;
    }
    assert_eq!(
        world.sql("SELECT via FROM ge.audit WHERE action = 'secret.end_grace' ORDER BY at"),
        "portal\nconsole"
    );
}

#[test]
fn a_new_portal_link_is_shown_only_for_its_tenant_and_to_its_maker() {
    let world = World::new();
    let (second, viewer) = (format!("{TOKEN}2"), format!("{TOKEN}3"));
    let operators = format!(
        "console: {{ operators: {{ second: {{ token: {second}, role: admin }}, viewer: {{ token: {viewer}, role: view }} }} }}"
    );
    let sites = Sites::start(&world, "", &operators);
    world.endpoint("acme", "/");
    world.endpoint("other", "/");
    let form_token = sites.get("/console").form_token();
    let made =
        sites.operator.post("/console/tenant", &[("form_token", &form_token), ("tenant", "acme")]);
    assert_eq!((made.status, made.header("location")), (303, "/console/tenant?tenant=acme"));
    let shows_link = |token: &str, tenant: &str| {
        let visitor = console::sign_in(&sites.engine, token).also_with_cookie_of(&made);
        visitor.get(&format!("/console/tenant?tenant={tenant}")).text.contains("token=portal_")
    };
    assert!(shows_link(TOKEN, "acme"));
    assert!(
        !shows_link(TOKEN, "other") && !shows_link(&second, "acme") && !shows_link(&viewer, "acme")
    );
    world.sql("SELECT ge.revoke_portal_tokens('acme')");
    assert!(!shows_link(TOKEN, "acme"));
}
