//! A message's tags, time, order and debouncing, and cancelling it.

use crate::support::*;

fn message(options: Value) -> Value {
    let mut message = json!({"eventType": "e", "payload": {}, "application": {"name": "Acme"}});
    message.as_object_mut().unwrap().extend(options.as_object().unwrap().clone());
    message
}

#[test]
fn a_message_gives_back_the_options_that_it_took() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    for options in [
        json!({"tags": ["a", "b c"], "deliverAt": "2999-01-01T09:00:00Z"}),
        json!({"orderingKey": "in_9", "debounceSeconds": 2.5}),
        json!({"tags": null, "deliverAt": null, "orderingKey": null, "debounceSeconds": null}),
    ] {
        let repeating = api.with_key(&options.to_string());
        let made = repeating.expect(202, "POST /app/acme/msg", message(options.clone()));
        let repeated = repeating.expect(202, "POST /app/acme/msg", message(options.clone()));
        let read = api.get(&format!("/app/acme/msg/{}", made["id"].as_str().unwrap()));
        assert_eq!([&repeated, &read], [&made; 2]);
        options
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(name, value)| assert_eq!(&made[name], value));
    }
    assert_eq!(
        world.sql("SELECT tags, deliver_at = '2999-01-01 09:00Z', ordering_key, debounce FROM ge.message_options ORDER BY 1"),
        "{a,\"b c\"}|t||\n||in_9|00:00:02.5"
    );
}

#[test]
fn a_bad_option_is_refused_with_its_cause() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    for (options, field, cause) in [
        (json!({"tags": ["1", "2", "3", "4", "5", "6"]}), "tags", "5"),
        (json!({"tags": ["x".repeat(129)]}), "tags", "128"),
        (json!({"tags": [""]}), "tags", "empty"),
        (json!({"orderingKey": ""}), "orderingKey", "empty"),
        (json!({"debounceSeconds": 5}), "debounceSeconds", "needs orderingKey"),
        (json!({"orderingKey": "k", "debounceSeconds": -1}), "debounceSeconds", "3600"),
        (json!({"orderingKey": "k", "debounceSeconds": 1e300}), "debounceSeconds", "3600"),
        (json!({"deliverAt": "tomorrow"}), "deliverAt", "expected a time"),
        (
            json!({"orderingKey": "k", "deliverAt": "2999-01-01T09:00:00Z"}),
            "deliverAt",
            "with orderingKey",
        ),
    ] {
        let refusal = &api.expect(422, "POST /app/acme/msg", message(options))["detail"][0];
        assert_eq!(refusal["loc"], json!(["body", field]));
        assert_has(refusal["msg"].as_str().unwrap(), &[cause]);
    }
    assert_eq!(world.sql("SELECT count(*) FROM ge.message"), "0");
}

#[test]
fn every_list_finds_a_tag() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    let endpoint = world.endpoint("acme", "/");
    let send = |tenant: &str, tags: &str| {
        world.sql(&format!(
            "SELECT message_id FROM ge.send('{tenant}', 'e', '{{}}', tags => {tags})"
        ))
    };
    let [first, untagged, second] =
        ["ARRAY['it''s', 'b']", "NULL", "ARRAY['it''s']"].map(|tags| send("acme", tags));
    send("other", "ARRAY['it''s']");
    world.settle();
    let found = |list: &str, field| api.all(&format!("/app/acme/{list}?limit=1&tag=it's"), field);
    let both = [second.as_str(), first.as_str()];
    assert_eq!(found("msg", "id"), both);
    assert_eq!(found(&format!("endpoint/{endpoint}/msg"), "id"), both);
    assert_eq!(found(&format!("attempt/endpoint/{endpoint}"), "msgId"), both);
    assert_eq!(found(&format!("attempt/msg/{first}"), "msgId"), [first.as_str()]);
    assert_eq!(found(&format!("attempt/msg/{untagged}"), "msgId"), [""; 0]);
}

#[test]
fn a_rare_tag_is_on_the_first_page_and_a_common_one_is_found_too() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    let endpoint = world.endpoint("acme", "/");
    world.sql("SELECT ge.pause('_webhooks'), ge.send('acme', 'old', '{}', tags => '{rare}')");
    world.sql("SELECT count(ge.send('acme', 'new', '{}', tags => '{common}')) FROM generate_series(1, 10100)");
    for list in ["msg".into(), format!("endpoint/{endpoint}/msg")] {
        let page = api.get(&format!("/app/acme/{list}?tag=rare"));
        assert_eq!((&page["data"][0]["eventType"], &page["done"]), (&json!("old"), &json!(true)));
        let page = api.get(&format!("/app/acme/{list}?tag=common"));
        assert_eq!(page["data"].as_array().unwrap().len(), 50);
    }
    assert_eq!(world.json("list --tag rare")[0]["event_type"], "old");
    assert_eq!(world.json("list --tag common --limit 1")[0]["event_type"], "new");
}

#[test]
fn a_cancelled_message_is_withdrawn_and_never_resent() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    let endpoint = world.endpoint("acme", "/");
    let later = message(json!({"eventId": "later", "deliverAt": "2999-01-01T09:00:00Z"}));
    assert_eq!(api.expect(202, "POST /app/acme/msg", later)["cancelled"], false);
    let waiting = &api.get("/app/acme/msg/later/endpoint")["data"][0];
    assert_eq!(
        [&waiting["statusText"], &waiting["nextAttempt"]],
        ["pending", "2999-01-01T09:00:00Z"]
    );

    let cancel = |api: &Api| api.expect(200, "POST /app/acme/msg/later/cancel", "");
    let repeating = api.with_key("k");
    assert_eq!(
        [cancel(&repeating), cancel(&repeating)],
        [true; 2].map(|is| json!({"withdrawn": is}))
    );
    assert_eq!(cancel(&api), json!({"withdrawn": false}));
    assert_eq!(api.get("/app/acme/msg/later")["cancelled"], true);
    api.expect(409, &format!("POST /app/acme/msg/later/endpoint/{endpoint}/resend"), "");
    api.expect(404, "POST /app/acme/msg/none/cancel", "");
    assert_eq!(world.sql("SELECT count(*) FROM ge.event"), "0");
}

#[test]
fn a_tenant_sees_no_message_before_its_time_and_none_that_was_withdrawn() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    let endpoint = world.endpoint("acme", "/");
    let tenant = api.with_token(&world.sql("SELECT ge.portal_token('acme')"));
    let send = "SELECT message_id FROM ge.send('acme', 'e', '{}', deliver_at => now() + interval '1h', tags => '{a}')";
    let [later, withdrawn] = [(); 2].map(|()| world.sql(send));
    world.sql(&format!("SELECT ge.cancel_message('acme', '{withdrawn}')"));
    let lists = [
        "/app/acme/msg?".into(),
        "/app/acme/msg?tag=a&".into(),
        format!("/app/acme/endpoint/{endpoint}/msg?"),
    ];
    assert_eq!(
        lists.each_ref().map(|path| [&api, &tenant].map(|caller| caller.all(path, "id").len())),
        [[2, 0], [2, 0], [1, 0]]
    );
    tenant.expect(404, &format!("GET /app/acme/msg/{later}"), "");

    world.sql("UPDATE ge.message_options SET deliver_at = now()");
    assert_eq!(tenant.all(&lists[0], "id"), [later]);
    tenant.expect(404, &format!("GET /app/acme/msg/{withdrawn}"), "");
}
