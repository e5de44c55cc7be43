//! The options of messages and endpoints, through the commands and the client crate.

use std::time::Duration;

use graphpg_events_client::{EndpointPatch, NewEndpoint, NewMessage, Outbox};

use crate::support::*;

const VERSIONS: &str = "default_version: new, versions: { old: {}, new: {} }";
const FILTER: &str = r#"{"id": 12345678901234567890.123456789}"#;
const ENDPOINT: &str = "SELECT filter, version, signature FROM ge.endpoint";
const OPTIONS: &str = "SELECT ordering_key, debounce, deliver_at > now() + '23 hours', tags FROM ge.message_options ORDER BY 1";

#[test]
fn the_client_crate_takes_every_option() {
    let world = World::new();
    world.webhooks(VERSIONS).once();
    let (outbox, session) = (Outbox::default(), world.session());
    let client = &session.0.client;
    let new =
        NewEndpoint::new(&world.receiver.url).filter(FILTER).version("old").signature("slack");
    let id = block_on(outbox.create_endpoint(client, "acme", &new)).unwrap().id;
    let update = |patch: EndpointPatch| {
        block_on(outbox.update_endpoint(client, "acme", &id, &patch)).unwrap();
        world.sql(ENDPOINT)
    };
    assert_eq!(update(EndpointPatch::default()), format!("{FILTER}|old|slack"));
    assert_eq!(update(EndpointPatch::default().filter(None).version(None).signature(None)), "||");
    let all = EndpointPatch::default()
        .filter(Some(FILTER))
        .version(Some("new"))
        .signature(Some("github"));
    assert_eq!(update(all), format!("{FILTER}|new|github"));

    let send =
        |message| block_on(outbox.send_message(client, "acme", &message)).unwrap().message_id;
    send(NewMessage::new("e", &1).ordering_key("k").debounce(Duration::from_millis(1500)));
    let tomorrow = chrono::Utc::now() + chrono::TimeDelta::days(1);
    let later = send(NewMessage::new("e", &2).deliver_at(tomorrow).tags(["a", "b"]));
    assert_eq!(world.sql(OPTIONS), "k|00:00:01.5||\n||t|{a,b}");
    let cancel = |tenant| block_on(outbox.cancel_message(client, tenant, &later)).unwrap();
    assert_eq!(["other", "acme", "acme"].map(cancel), [false, true, false]);
}

#[test]
fn send_takes_every_option_and_a_tag_chooses_events() {
    let world = World::new();
    world.webhooks("").once().endpoint("acme", "/");
    world.run("send acme first {} --ordering-key k --debounce 90s --tag a").ok();
    let later =
        world.json("send acme second {} --deliver-at 1d --tag a --tag b")["message_id"].clone();
    assert_eq!(world.sql(OPTIONS), "k|00:01:30||{a}\n||t|{a,b}");
    assert_has(
        &world.run(&format!("show {}", later.as_str().unwrap())).ok(),
        &["Tags", "a, b", "Deliver at"],
    );
    world.run("send acme e {} --debounce 1s").fails(2, &["--ordering-key"]);
    world.run("send acme e {} --deliver-at soon").fails(2, &["a time from now"]);
    world.run("send acme e {} --ordering-key k --debounce 2h").fails(1, &["1 hour"]);

    world.run("send acme third {} --tag c").ok();
    world.once();
    let listed = |filter: &str| world.json(&format!("list {filter}")).as_array().unwrap().len();
    assert_eq!(
        ["--tag a", "--tag b", "--tag a --type first", "--tag none"].map(listed),
        [2, 1, 1, 0]
    );
    assert_eq!(world.json("replay --tag c --status delivered")["replayed"], 1);
    assert_eq!(world.json("discard --tag a")["discarded"], 2);
}

#[test]
fn a_cancelled_message_is_withdrawn_or_else_not_replayed() {
    let world = World::new();
    world.webhooks("").once().endpoint("acme", "/");
    let [sent, later] = ["", "--deliver-at 1h"].map(|option| {
        world.json(&format!("send acme e {{}} {option}"))["message_id"].as_str().unwrap().to_owned()
    });
    world.once();
    world.run(&format!("cancel-message other {later}")).fails(1, &["there is no message"]);
    assert_eq!(world.json(&format!("cancel-message acme {later}")), json!({"withdrawn": true}));
    assert_has(&world.run(&format!("show {later}")).ok(), &["Cancelled"]);
    assert_has(&world.run(&format!("cancel-message acme {sent}")).ok(), &["Nothing"]);
    assert_eq!(
        world.json(&format!("replay {sent}")),
        json!({"replayed": 0, "left_out": {"cancelled": 1}})
    );
    assert_eq!(world.sql("SELECT status FROM ge.event"), "delivered");
}

#[test]
fn the_endpoint_commands_set_show_and_remove_them() {
    let world = World::new();
    world.webhooks(VERSIONS).once();
    let (url, filter) = (&world.receiver.url, FILTER.replace(' ', ""));
    let made =
        world.json(&format!("endpoint create acme {url} --filter {filter} --signature stripe"));
    assert_eq!(world.sql(ENDPOINT), format!("{FILTER}|new|stripe"));
    for list in ["endpoint list", "endpoint list --json"] {
        assert_has(&world.run(list).ok(), &[FILTER, "new", "stripe"]);
    }
    let update = |options: &str| {
        world.run(&format!("endpoint update acme {} {options}", made["id"].as_str().unwrap()))
    };
    update("--filter {").fails(2, &["--filter is not JSON"]);
    update(r#"--filter {"$like":1}"#).fails(1, &["unknown operator"]);
    update("--payload-version older").fails(1, &["older", "is unknown"]);
    update(r#"--filter {"a":1} --payload-version old --signature github"#).ok();
    assert_eq!(world.sql(ENDPOINT), r#"{"a": 1}|old|github"#);
    update("--no-filter --no-payload-version --no-signature").ok();
    assert_eq!(world.sql(ENDPOINT), "||");
}

#[test]
fn endpoints_whose_version_or_scheme_the_file_lacks_are_reported() {
    let world = World::new();
    let whole = format!(
        "{VERSIONS}, signatures: {{ own: {{ header: X-Own, signed: '{{body}}', value: '{{hex}}' }} }}"
    );
    let check = || Finished::run(&mut world.command("check")).stderr;
    world.webhooks(&whole).run("check").ok();
    world.once();
    let [pinned, signed] = ["--payload-version old", "--signature own"].map(|option| {
        let made = world.json(&format!("endpoint create acme {} {option}", world.receiver.url));
        made["id"].as_str().unwrap().to_owned()
    });
    let message = world.sql("SELECT message_id FROM ge.send('acme', 'e', '{}')");
    let causes = [
        "the version old is not in webhooks.versions",
        "the scheme own is not in webhooks.signatures",
    ];

    world.webhooks("versions: { new: {} }, default_version: new");
    assert_has(&check(), &[causes[0], causes[1], &pinned, &signed]);
    world.once();
    // The file is mended, but no engine has read it yet.
    world.webhooks(&whole);
    assert!(!check().contains("is not in"));
    assert_has(&world.run("status").ok(), &[causes[0], causes[1], &pinned, &signed]);
    assert_has(&world.run(&format!("show {message}")).ok(), &causes);
    let events = &world.json(&format!("show {message}"))["events"];
    let held = json!({"reason": "missing_setting", "setting": "version", "name": "old"});
    assert!(events.as_array().unwrap().iter().any(|event| event["waits"] == held), "{events}");

    world.once();
    assert_eq!(world.receiver.count(), 2);
    assert!(!world.run("status").ok().contains("is not in"));
}
