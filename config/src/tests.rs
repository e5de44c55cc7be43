//! These tests read whole files, and check the settings or the message that results.

use std::path::Path;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::config::Config;
use crate::source::{Secrets, Source};

const FULL: &str = r#"
server: { port: "${NOT_OURS}" }
retries: &retries { max_attempts: ${SEVEN}, backoff: 1h 30m }
events:
  triggers:
    order_changed: &orders
      table: shop.orders   # café
      when: { update: "new.total > 100" }
      url: https://hooks.example.com/${UNSET:-a,b}
      headers: { x-version: 1.10 }
      secret: [${SEVEN}, "$${kept}"]
      retry: *retries
    second:
      <<: *orders
      operations: update
  schedules:
    nightly:
      cron: "0 3 * * *"
      payload: { n: 12345678901234567890123, s: "1", v: ${SEVEN}, z: 007, list: [true, ~] }
      url: https://reports.example.com/run
  webhooks:
entities:
  orders:
    type_name: Order
    columns: { card_token: { omit: true, description: hidden } }
types:
  address: { attributes: { zip: { field_name: postcode } } }
"#;

fn parse_with(text: &str, secrets: Secrets) -> Result<Config, String> {
    let variable = |name: &str| match name {
        "SEVEN" => Some("7".to_owned()),
        "BRACKETS" => Some("[whsec_aaaa, whsec_bbbb]".to_owned()),
        "COMMAS" => Some("a,b".to_owned()),
        "PASSWORD" => Some("[a8$k,!]".to_owned()),
        "MEBIBYTE" => Some("x".repeat(1 << 20)),
        _ => None,
    };
    Config::parse(text, &Source { directory: Path::new("."), variable: &variable, secrets })
        .map_err(|mistake| mistake.to_string())
}

fn error(text: &str) -> String {
    parse_with(text, Secrets::Needed).err().expect("the file is refused")
}

/// The error for these keys in a trigger, which start on line 5.
fn trigger_error(keys: &str) -> String {
    error(&format!(
        "events:\n  triggers:\n    t:\n      table: t\n      {}",
        keys.replace('\n', "\n      ")
    ))
}

#[test]
fn a_full_file_loads_however_its_lines_end() {
    for text in [FULL.into(), FULL.replace('\n', "\r\n")] {
        let config = parse_with(&text, Secrets::Needed).unwrap();
        let graphpg_events_dispatcher::ConfiguredDestination { route, policy, .. } =
            &config.dispatcher.destinations["second"];
        assert_eq!(
            (policy.retry.max_attempts, policy.retry.backoff, route.secrets.len()),
            (7, Duration::from_secs(5400), 2)
        );
        assert_eq!(
            config.bodies["nightly"].payload.as_deref().unwrap(),
            r#"{"n":12345678901234567890123,"s":"1","v":7,"z":"007","list":[true,null]}"#
        );
        assert_eq!(config.capture.names, ["_webhooks", "order_changed", "second", "nightly"]);
        assert_eq!(
            config.warnings,
            ["ignoring top-level sections that are not ours: server, retries"]
        );
    }
}

#[test]
fn a_mistake_names_its_line_its_key_and_the_fix() {
    for (keys, expected) in [
        ("ulr: x", "5: events.triggers.t.ulr: unknown key: did you mean `url`?"),
        ("timeout: 10", "5: events.triggers.t.timeout: a duration needs a unit"),
        ("url: ${HOOK}", "5: events.triggers.t.url: the variable HOOK is unset"),
        ("url: ftp://x", "5: events.triggers.t.url: the URL is invalid"),
        ("timeout: 1s", "3: events.triggers.t: the key `url` is missing"),
        (
            "operations: [upsert]",
            "5: events.triggers.t.operations: expected one of insert, update, delete",
        ),
        ("operations: []", "5: events.triggers.t.operations: the list is empty"),
        ("include: []", "5: events.triggers.t.include: the list is empty"),
        ("rate_limit: 0", "5: events.triggers.t.rate_limit: expected requests per second"),
        ("concurrency: 0", "5: events.triggers.t.concurrency: expected a whole number"),
        ("secret:", "5: events.triggers.t.secret: it has no value"),
        ("url: http://x\nformat: bare", "6: events.triggers.t.format: a row change has no payload"),
        (
            "url: http://x\nformat: supabase\nbatch_size: 2",
            "7: events.triggers.t.batch_size: the bodies of this `format` have no id",
        ),
        (
            "url: http://x\nbatch_wait: 1s",
            "6: events.triggers.t.batch_wait: this applies only to `batch_size`",
        ),
        (
            "batch_size: 1001",
            "5: events.triggers.t.batch_size: expected a whole number from 1 to the limit of 1000",
        ),
        (
            "url: http://x\nclient_cert: { cert_file: a, key_file: b }",
            "6: events.triggers.t.client_cert: this needs TLS",
        ),
        (
            "url: http://u@x\noauth2: { token_url: 'http://y', client_id: a, client_secret: b }",
            "6: events.triggers.t.oauth2: this sets the Authorization header",
        ),
        (
            "include: a\nformat: hasura\nsend: { tenant_column: a, event_type: b }",
            "6: events.triggers.t.format: this does not go with `send`",
        ),
        ("table: u", "5: the key `table` is a duplicate"),
        ("when: { upsert: x }", "5: events.triggers.t.when: `upsert` is an unknown key"),
        (
            "include: [a]\nexclude: [b]",
            "6: events.triggers.t.exclude: this does not go with `include`",
        ),
        (
            "send: { tenant_column: a, event_type: b }",
            "5: events.triggers.t.send: this needs `include`",
        ),
        (
            "url: http://x\ninclude: a\nsend: { tenant_column: a, event_type: b }",
            "5: events.triggers.t.url: this does not go with `send`",
        ),
        (
            "url: http://x\nheaders:\n  Webhook-Id: 1",
            "7: events.triggers.t.headers.Webhook-Id: the header webhook-id belongs to the sender",
        ),
    ] {
        assert!(trigger_error(keys).starts_with(expected), "{keys}: {}", trigger_error(keys));
    }
    assert_eq!(error("evnts: {}"), "1: evnts: unknown key: did you mean `events`?");
    for (section, expected) in [
        (
            "webhooks: { format: hasura }",
            "1: events.webhooks.format: this format does not suit messages",
        ),
        (
            "notices: { url: 'http://x', format: bare }",
            "1: events.notices.format: this format does not suit notices",
        ),
        ("notices: {}", "1: events.notices: the key `url` is missing"),
        (
            "schedules: { s: { url: 'http://x', format: supabase } }",
            "1: events.schedules.s.format: this format is only for row",
        ),
        (
            "delivery: { proxy: 'socks5://u:p@x' }",
            "1: events.delivery.proxy: expected a URL such as http://",
        ),
        (
            "delivery: { no_proxy: [a] }",
            "1: events.delivery.no_proxy: this applies only to `proxy`",
        ),
    ] {
        let error = error(&format!("events: {{ {section} }}"));
        assert!(error.starts_with(expected), "{error}");
    }
    let schedule = |keys: &str| {
        error(&format!("events:\n  schedules:\n    s:\n      url: http://x\n      {keys}"))
    };
    assert!(schedule("cron: 0 25 * * *").starts_with("5: events.schedules.s.cron: its hour field"));
    assert!(
        schedule("timezone: Mars/Base")
            .starts_with("5: events.schedules.s.timezone: `Mars/Base` is not a time zone")
    );
}

#[test]
fn a_key_is_suggested_only_when_it_is_near() {
    for (key, meant) in [("header", "headers"), ("rateLimit", "rate_limit"), ("timout", "timeout")]
    {
        assert!(trigger_error(&format!("{key}: x")).ends_with(&format!("did you mean `{meant}`?")));
    }
    for key in ["body", "verb", "enabled"] {
        let expected = format!("5: events.triggers.t.{key}: unknown key: use one of table, ");
        let message = trigger_error(&format!("{key}: x"));
        assert!(message.starts_with(&expected), "{message}");
    }
}

fn secrets(written: &str) -> Result<usize, String> {
    let text =
        format!("events: {{ schedules: {{ s: {{ url: 'http://x', secret: {written} }} }} }}");
    Ok(parse_with(&text, Secrets::Needed)?.dispatcher.destinations["s"].route.secrets.len())
}

#[test]
fn a_variable_that_holds_a_list_is_refused_by_name() {
    for written in ["${BRACKETS}", "[a, '${BRACKETS}']"] {
        let message = secrets(written).unwrap_err();
        assert!(
            message.contains("BRACKETS holds a list") && !message.contains("whsec"),
            "{message}"
        );
    }
    assert!(trigger_error("url: http://x\nexclude: ${COMMAS}").contains("COMMAS holds a list"));
    assert_eq!(secrets("[${COMMAS}, ${PASSWORD}, '[a, b]']"), Ok(3));
}

#[test]
fn an_item_whose_variable_is_empty_is_left_out() {
    assert_eq!(secrets("[${SEVEN}, ${OLD:-}]"), Ok(1));
    let networks = "events: { webhooks: { allow_networks: ${NETWORKS:-} } }";
    assert!(parse_with(networks, Secrets::Needed).is_ok());
    // A missing variable must never turn signing off.
    for written in ["${OLD:-}", "[${OLD:-}]", "[a, '']", "[a, ${OLD}]"] {
        assert!(secrets(written).is_err(), "{written}");
    }
}

#[test]
fn variables_may_add_16_mib() {
    let file = |mebibytes| {
        let payload = "${MEBIBYTE},".repeat(mebibytes);
        format!("events: {{ schedules: {{ s: {{ url: 'http://x', payload: [{payload}] }} }} }}")
    };
    assert!(parse_with(&file(16), Secrets::Needed).is_ok());
    assert!(
        error(&file(17)).contains("MEBIBYTE takes the variables' values past the limit of 16 MiB")
    );
}

#[test]
fn a_duration_may_be_100_years() {
    let file = |duration| format!("events: {{ delivery: {{ retention: {duration} }} }}");
    assert!(parse_with(&file("100years"), Secrets::Needed).is_ok());
    assert!(error(&file("100years 1s")).contains("limit of 100 years"));
}

#[test]
fn no_mistake_repeats_a_secret() {
    for keys in [
        "url: http://u:hunter2@x:port",
        "url: http://x\nsecret: whsec_hunter2!",
        "url: http://x\nsecret: { a: hunter2 }",
        "url: http://x\nheaders: hunter2",
        "url: http://x\nheaders: { a: \"hunter2\\nx\" }",
        "url: http://x\nheaders: { authorization:Bearer hunter2: 1 }",
        "secret: \"hunter2",
        "secret: hunter2${",
    ] {
        assert!(!trigger_error(keys).contains("hunter2"), "{keys}");
    }
}

#[test]
fn only_delivering_needs_the_secrets() {
    let text = "events: { triggers: { t: { table: t, url: '${URL}/x', secret: ${SECRET} } } }";
    assert!(parse_with(text, Secrets::Unneeded).is_ok());
    assert!(parse_with(&text.replace("table: t", "table: ${TABLE}"), Secrets::Unneeded).is_err());
}

#[test]
fn each_limit_is_refused_by_name() {
    let laughs: String =
        (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    let chain: String = (1..100).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    let triggers: String =
        (0..1001).map(|n| format!("t{n}: {{ table: t, url: 'http://x' }},")).collect();
    let headers: String = (0..65).map(|n| format!("h{n}: v,")).collect();
    for message in [
        error(&format!("a0: &a0 x\n{laughs}")),
        error(&format!("a0: &a0 x\n{chain}")),
        error(&format!("a: {}{}", "[".repeat(100), "]".repeat(100))),
        error(&format!("events: {{ triggers: {{ {triggers} }} }}")),
        error("events: { delivery: { batch: 10001 } }"),
        error("events: { delivery: { max_body: 1GiB } }"),
        error("events: { delivery: { retention: 1000years } }"),
        trigger_error(&format!("url: http://x\nheaders: {{ {headers} }}")),
        trigger_error(&format!("url: http://x\nsecret: [{}]", "s,".repeat(11))),
    ] {
        assert!(message.contains("limit"), "{message}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_loads_or_is_refused_with_a_line(edits in prop::collection::vec((0..FULL.len(), 0..12usize, r#"[ \n:&*<>$#{}\[\],'"!|?0-9é-]{0,4}"#), 1..4)) {
        let mut text = FULL.to_owned();
        for (at, length, insert) in edits {
            text.replace_range(text.floor_char_boundary(at)..text.floor_char_boundary(at + length), &insert);
        }
        if let Err(message) = parse_with(&text, Secrets::Needed) {
            prop_assert!(message.starts_with(|c: char| c.is_ascii_digit()), "{message}");
        }
    }
}
