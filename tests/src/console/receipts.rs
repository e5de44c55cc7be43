//! The console's pages say what is so, and its buttons do what they say.

use super::{TOKEN, sign_in, start};
use crate::support::*;

#[test]
fn a_reminder_that_has_gone_out_is_not_said_to_be_withdrawn() {
    let world = World::new();
    let engine = start(world.configure("schedules: { s: { TO } }"));
    let operator = sign_in(&engine, TOKEN);
    let id = world.sql("SELECT ge.schedule('s', now() + '1 day')");
    let withdraw = operator.get(&format!("/console/events/{id}")).link("Withdraw");
    let question = operator.get(&withdraw);
    world.sql("UPDATE ge.event SET deliver_at = now()");
    world.settle();

    assert_has(&operator.submit(&withdraw, &question, &[]).receipt(), &["It was sent meanwhile"]);
    assert_has(&operator.get(&withdraw).text, &["It was sent meanwhile"]);
    assert_eq!(world.sql("SELECT status FROM ge.event"), "delivered");
}

#[test]
fn the_list_the_question_and_the_receipt_of_a_replay_agree_or_say_why_not() {
    let world = World::with(Receiver::new(|request| {
        Reply::Status(if request.json()["op"] == "insert" { 500 } else { 200 })
    }));
    let engine = start(world.trigger("ordered_by: [id], retry: { max_attempts: 1 }", ""));
    let operator = sign_in(&engine, TOKEN);
    world.insert(3);
    world.sql("UPDATE t SET v = 'later' WHERE id = 1");
    world.settle();

    let list = operator.get("/console/events?trigger=t");
    assert_has(&list.text, &[">4 events"]);
    let address = list.link("Replay all that match");
    let question = operator.get(&address);
    assert_has(
        &question.text,
        &[
            "Replay 2 events?",
            "finds 4 events",
            "1 event with the status delivered",
            "1 event superseded",
        ],
    );
    let wider = operator.get(&question.link("Include the delivered events"));
    assert_has(&wider.text, &["Replay 3 events?"]);
    assert_has(
        &operator.get(&wider.link("Include the superseded events")).text,
        &["Replay 4 events?"],
    );

    world.run("discard --key id=3").ok();
    assert_has(
        &operator.submit(&address, &question, &[]).receipt(),
        &["Replayed 1 event of t. 1 event had changed since the count.", "1 event superseded"],
    );
}

#[test]
fn a_page_says_which_wider_pause_holds_what_it_shows() {
    let world = World::new();
    let engine = start(world.configure("triggers: { t: { table: t, TO } }, webhooks: {}"));
    let operator = sign_in(&engine, TOKEN);
    let id = world.endpoint("acme", "/");
    world.sql("SELECT ge.pause('_webhooks')");
    let page = operator.get(&format!("/console/endpoints/{id}"));
    assert_has(&page.text, &["all endpoints are paused", "Resume all endpoints"]);
    assert_has(&world.run("endpoint list").ok(), &["paused, as all of _webhooks is"]);
    let resume = [("form_token", &*page.form_token()), ("name", &id)];
    assert_has(
        &operator.post("/console/resume", &resume).receipt(),
        &["All endpoints are still paused"],
    );

    assert!(!operator.get("/console/destination?name=t").text.contains("Nothing is sent"));
    world.sql("SELECT ge.pause('_all')");
    assert_has(&operator.get("/console/destination?name=t").text, &["everything is paused"]);
}

#[test]
fn a_message_says_what_happened_after_its_endpoint_was_deleted() {
    let world = World::new();
    let engine = start(world.webhooks("listen: '127.0.0.1:0', portal: {}"));
    let id = world.endpoint("acme", "/");
    let send = || world.sql("SELECT message_id FROM ge.send('acme', 'e', '1')");
    let [delivered, discarded] = [send(), send()];
    world.settle();
    world.sql(&format!("SELECT ge.update_endpoint('acme', '{id}', '{{\"enabled\": false}}')"));
    let missed = send();
    world.sql(&format!("SELECT ge.delete_endpoint('acme', '{id}')"));
    world.run(&format!("discard {discarded}")).ok();

    let (tenant, root) = crate::portal::enter(&world, &engine, "'acme'");
    for (visitor, path) in
        [(sign_in(&engine, TOKEN), "/console/events".into()), (tenant, format!("{root}/messages"))]
    {
        let page = |id: &str| visitor.get(&format!("{path}/{id}")).text;
        assert_has(&page(&delivered), &["deleted", "HTTP 200"]);
        assert_has(&page(&discarded), &["have since been discarded"]);
        assert_has(&page(&missed), &["has been deleted since"]);
    }
}

#[test]
fn tenants_whose_ids_differ_by_a_space_are_never_mixed_up() {
    let world = World::new();
    let engine = start(world.webhooks(""));
    let operator = sign_in(&engine, TOKEN);
    let [first, second] = ["acme", "acme "].map(|tenant| world.endpoint(tenant, "/"));
    world.sql(
        "SELECT ge.pause('_all'), ge.send('acme', 'first', '1'), ge.send('acme ', 'second', '1')",
    );

    let tenant = operator.get("/console/tenant?tenant=acme+");
    let endpoints = operator.get(&tenant.link("All 1 endpoint")).text;
    assert!(endpoints.contains(&second) && !endpoints.contains(&first));
    assert_has(&endpoints, &["value=\"acme \"", "&quot;acme &quot;"]);
    assert_has(&operator.get(&tenant.link("All its messages")).text, &[">second<"]);
    let discard = operator.get(&tenant.link("Its events")).link("Discard all that match");
    operator.submit(&discard, &operator.get(&discard), &[]);
    assert_eq!(world.sql("SELECT endpoint_id FROM ge.event"), first);

    world.sql("INSERT INTO ge.tenant (id, has_uid, name, metadata) VALUES ('acme ', true, 'Acme Ltd', '{}')");
    assert_has(&operator.get("/console/tenants?tenant=acme+ltd").text, &[&second]);
}
