//! Tests, resends and portal tokens, through the commands, which use the client crate.

use crate::support::*;

#[test]
fn a_test_goes_to_one_endpoint_whatever_it_subscribes_to() {
    let world = World::new();
    let _engine = world.webhooks("").start();
    let (id, _) = (world.endpoint("acme", "/one"), world.endpoint("acme", "/two"));
    world.sql(&format!(r#"SELECT ge.update_endpoint('acme', '{id}', '{{"event_types": ["other"]}}'), ge.define_event_type('known', '', example => '[1]')"#));
    for arguments in ["known", "known 2", "unknown"] {
        world.run(&format!("endpoint test acme {id} {arguments}")).ok();
    }
    assert!(world.receiver.wait(3).iter().all(|request| request.path == "/one"));
    assert_eq!(
        Vec::from_iter(world.bodies().iter().map(|body| body["data"].to_string())),
        ["[1]", "2", "{}"]
    );
    world
        .run(&format!("endpoint test other {id} known"))
        .fails(1, &["is not an endpoint of tenant"]);
}

#[test]
fn a_resend_reaches_one_endpoint_under_the_same_id() {
    let world = World::new();
    let _engine = world.webhooks("").start();
    let (first, _) = (world.endpoint("acme", "/first"), world.endpoint("acme", "/second"));
    let message = world.sql("SELECT message_id FROM ge.send('acme', 'e', '{}')");
    assert_eq!(world.bodies().len(), 2);
    let (later, foreign) = (world.endpoint("acme", "/later"), world.endpoint("other", "/"));
    for (id, path) in [(&first, "/first"), (&later, "/later")] {
        world.run(&format!("endpoint resend acme {id} {message}")).ok();
        world.settle();
        assert_eq!(
            Vec::from_iter(world.receiver.take().iter().map(|request| format!(
                "{} {}",
                request.path,
                request.id()
            ))),
            [format!("{path} {message}")]
        );
    }
    assert_has(
        &world.refusal(&format!("SELECT ge.resend('other', '{foreign}', '{message}')")),
        &["is not a message of tenant"],
    );
}

#[test]
fn a_portal_token_is_stored_as_a_hash_and_can_be_revoked() {
    let world = World::new();
    let (_engine, api) = world.start_api("public_url: 'https://webhooks.example.com/'");
    let link = world.run("tenant portal-link acme --expires-in 30d").ok();
    let token = link.trim().strip_prefix("https://webhooks.example.com/portal#token=").unwrap();
    assert!(!world.dump(&[]).contains(&token["portal_".len()..]));
    api.with_token(token).get("/app/acme");
    world.run("tenant revoke-tokens acme").ok();
    api.with_token(token).expect(401, "GET /app/acme", "");
    assert_has(&world.refusal("SELECT ge.portal_token('acme', '31 days')"), &["at most 30 days"]);
}
