//! Notices of dead events, disabled endpoints and broken triggers.

use crate::support::*;

const FAILING: &str = "url: 'http://127.0.0.1:1', retry: { max_attempts: 1 }";

fn brief(notices: &[Request]) -> Vec<String> {
    notices
        .iter()
        .map(Request::json)
        .map(|body| format!("{} {}", body["notice"].as_str().unwrap(), body["data"]))
        .collect()
}

#[test]
fn the_first_dead_event_is_told_at_once_and_later_ones_are_counted_for_a_minute_across_a_crash() {
    let world = World::new();
    world.configure(&format!("triggers: {{ t: {{ table: t, {FAILING} }} }}, notices: {{ TO }}"));
    let engines = [world.start(), world.start()];
    world.insert(1);
    let first = &world.receiver.wait(1)[0];
    assert_has(
        first.body(),
        &[
            r#""notice":"events.dead","summary":"1 event for t is dead: cannot connect"#,
            r#""count":1"#,
            r#""destination":"t""#,
        ],
    );
    world.assert_fits_openapi("_notices", first);
    assert_eq!(world.json(&format!("show {}", first.id()))["body"], first.json());

    // This keeps the minute from ending, however slow the machine is.
    world.sql("UPDATE ge.last_notice SET raised_at = now() + interval '1 hour'");
    world.insert(30);
    world.settle();
    drop(engines);
    assert_eq!(world.receiver.count(), 1);
    world.sql("UPDATE ge.last_notice SET raised_at = now() - interval '1 minute'");
    let _engines = [world.start(), world.start()];
    assert_eq!(world.receiver.wait(2)[1].json()["data"]["count"], 30);
    assert_eq!(world.sql("SELECT count(*) FROM ge.event WHERE trigger_name = '_notices'"), "2");
}

#[test]
fn no_notice_is_about_a_notice_and_none_is_raised_without_the_section() {
    let world = World::new();
    let trigger = format!("triggers: {{ t: {{ table: t, {FAILING} }} }}");
    world.configure(&trigger).once().insert(1);
    assert_eq!(
        world.once().sql("SELECT count(*), (SELECT count(*) FROM ge.dead_count) FROM ge.event"),
        "1|0"
    );
    world.configure(&format!("{trigger}, notices: {{ {FAILING} }}")).insert(1);
    world.once().once().sql("DELETE FROM ge.last_notice");
    assert_eq!(
        world.once().sql("SELECT status FROM ge.event WHERE trigger_name = '_notices'"),
        "dead"
    );
    world.run("pause _notices").ok();
}

#[test]
fn an_endpoint_that_the_engine_disables_is_told_of_in_one_line_and_one_disabled_by_hand_is_not() {
    let (world, gone) = (World::new(), Receiver::new(|_| Reply::Status(410)));
    world.configure("webhooks: { allow_networks: [127.0.0.1] }, notices: { TO }").once();
    let [_, by_hand] = ["a\nb", "other"].map(|tenant| {
        let id =
            world.sql(&format!("SELECT id FROM ge.create_endpoint('{tenant}', '{}')", gone.url));
        world.sql(&format!("SELECT ge.send('{tenant}', 'e', '1')"));
        id
    });
    world.sql(&format!(
        r#"SELECT ge.update_endpoint('other', '{by_hand}', '{{"enabled": false}}')"#
    ));
    let _engine = world.start();
    let notices = world.receiver.wait(2);
    let id = world.sql("SELECT id FROM ge.endpoint WHERE tenant_id <> 'other'");
    let disabled = notices
        .iter()
        .map(Request::json)
        .find(|body| body["notice"] == "endpoint.disabled")
        .unwrap();
    assert_eq!(
        disabled["summary"],
        format!("Endpoint {id} of tenant a b is disabled: it answered 410 Gone")
    );
    assert_eq!(
        disabled["data"],
        json!({ "reason": "it answered 410 Gone", "tenantId": "a\nb", "endpointId": id })
    );
    assert_has(&brief(&notices).concat(), &[r#"events.dead {"count":1,"#]);
}

#[test]
fn each_trouble_of_a_trigger_is_told_once_by_several_instances() {
    let world = World::new();
    world.configure("triggers: { t: { table: t, TO, columns: [v] } }, notices: { TO }");
    let _engines = [world.start(), world.start(), world.start()];
    let is_mended = "SELECT count(*) FROM ge.last_notice";
    world.sql("DROP FUNCTION ge.on_t CASCADE");
    world.receiver.wait(1);
    world.until(is_mended, "0");
    world.sql("ALTER TABLE t DISABLE TRIGGER ALL");
    world.receiver.wait(2);
    world.sql("ALTER TABLE t ENABLE TRIGGER ALL, DROP v");
    let notices = brief(&world.receiver.wait(3));
    for (notice, problem) in
        notices.iter().zip(["it was dropped", "it is disabled", "`columns` names the column v"])
    {
        assert_has(notice, &["trigger.broken", r#""trigger":"t""#, problem]);
    }
    assert_eq!(world.once().sql("SELECT count(*) FROM ge.event"), "3");
}
