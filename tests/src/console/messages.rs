//! Messages' options and skipped events, as an operator sees them.

use super::{TOKEN, sign_in, start};
use crate::support::*;

fn id_of(world: &World, event_type: &str) -> String {
    world.sql(&format!("SELECT id FROM ge.message WHERE event_type = '{event_type}'"))
}

#[test]
fn a_message_is_found_by_its_tag_and_cancelled() {
    let world = World::new();
    let engine = start(world.webhooks(""));
    world.endpoint("acme", "/");
    world.sql("SELECT ge.send('acme', 'sent', '1', ordering_key => 'in_9')");
    world.settle();
    world.sql("SELECT ge.send('acme', 'later', '2', deliver_at => now() + interval '1 day', tags => '{a&b}')");
    let operator = sign_in(&engine, TOKEN);

    let all = operator.get("/console/messages");
    assert_has(&all.text, &["2 messages", ">scheduled<", "in_9"]);
    assert_has(&operator.get(&all.link("a&amp;b")).text, &["1 message", "later"]);
    assert_has(&operator.get("/console/events?tag=a%26b").text, &["1 event", "later", "tag=a%26b"]);

    let [sent, later] = ["sent", "later"].map(|kind| id_of(&world, kind));
    assert!(!operator.get(&format!("/console/events/{sent}")).text.contains("Cancel message"));
    let path = operator.get(&format!("/console/events/{later}")).link("Cancel message");
    let question = operator.get(&path);
    assert_eq!(operator.post(&path, &[]).status, 403);
    assert_eq!(world.sql("SELECT count(*) FROM ge.event WHERE status = 'pending'"), "1");
    let done = operator.submit(&path, &question, &[]);
    assert_has(&done.receipt(), &["what waited is withdrawn"]);
    assert_eq!(world.sql("SELECT count(*) FROM ge.event WHERE status = 'pending'"), "0");
    let page = operator.get(done.header("location")).text;
    assert!(page.contains(">cancelled<") && !page.contains("Cancel message"));
    assert_has(&operator.get("/console/messages").text, &[">cancelled<"]);

    let too_late = operator.submit(&format!("/console/messages/{sent}/cancel"), &question, &[]);
    assert_has(&too_late.receipt(), &["too late"]);
}

#[test]
fn a_skipped_event_shows_its_reason_and_is_not_called_delivered() {
    let world = World::new();
    let engine = start(
        world
            .webhooks("default_version: v1, versions: { v1: { transform: 'SELECT NULL::jsonb' } }"),
    );
    let id = world.endpoint("acme", "/");
    world.sql(&format!(
        r#"SELECT ge.update_endpoint('acme', '{id}', '{{"filter": {{"n": 1}}}}'), ge.send('acme', 'unwanted', '{{"n": 2}}');
        SELECT ge.send('acme', kind, '{{"n": 1}}', ordering_key => 'k', debounce => '1h') FROM unnest('{{edit,edit}}'::text[]) kind;
        UPDATE ge.event SET deliver_at = now()"#
    ));
    world.settle();
    let operator = sign_in(&engine, TOKEN);
    let list = operator.get("/console/events").text;
    assert_has(
        &list,
        &[">filtered</span>", ">merged</span>", ">skipped</span>", "See its replacement"],
    );
    assert!(!list.contains(">delivered</span>"));

    let with_reason = |reason: &str, column: &str| {
        world.sql(&format!("SELECT {column} FROM ge.event WHERE skip_reason = '{reason}'"))
    };
    let carrier = with_reason("version", "message_id");
    for (reason, words) in [
        ("filtered", "does not match"),
        ("merged", &carrier),
        ("version", "version returned nothing"),
    ] {
        let page = operator.get(&format!("/console/events/{}", with_reason(reason, "id"))).text;
        assert!(page.contains(words) && !page.contains(">delivered<"), "{page}");
    }
}
