//! A bad request gets a clear error, and changes nothing.

use super::*;

#[test]
fn only_a_secret_that_signs_opens_an_endpoint() {
    let (world, _engine, fetcher) =
        start("encryption_keys: [whsec_AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=]");
    send(&world, 1, "");
    world.until("SELECT secret IS NULL FROM ge.endpoint", "t");
    let portal = world.sql("SELECT ge.portal_token('acme')");
    let unknown = fetcher.api.expect(401, "POST /poll/ep_0", "");
    fetcher.api.expect(401, "POST /poll/%00%ff", "");
    for token in ["", API_TOKEN, &portal, &SECRET[1..], &format!("{SECRET}x")] {
        assert_eq!(fetcher.api.with_token(token).expect(401, &fetcher.route(), ""), unknown);
    }
    assert_eq!(world.sql("SELECT count(fetched_at) FROM ge.endpoint_options"), "0");
    fetcher.api.expect(403, &format!("DELETE /poll/{}", fetcher.id), "");
    fetcher.api.with_token(API_TOKEN).expect(403, "POST /poll", "");

    let new = world
        .sql(&format!("SELECT secret FROM ge.rotate_endpoint_secret('acme', '{}')", fetcher.id));
    assert_eq!(data(&fetcher.now()), "1");
    world.sql(&format!("SELECT ge.end_grace('acme', '{}')", fetcher.id));
    fetcher.api.expect(401, &fetcher.route(), "");
    fetcher.api.with_token(&new).expect(200, &fetcher.route(), json!({"limit": 0}));
}

#[test]
fn the_secret_has_a_key_of_24_bytes_whatever_the_signature() {
    for keys in ["", "encryption_keys: [whsec_AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=]"] {
        let world = World::new();
        let (_engine, api) = world.start_api(keys);
        api.expect(201, "POST /app", json!({"name": "Acme", "uid": "acme"}));
        let create = |url: &str, secret: &str| {
            api.call(
                "POST /app/acme/endpoint",
                json!({"url": url, "signature": "github", "secret": secret}),
            )
        };
        let route = |method: &str, made: &Value, rest: &str| {
            format!("{method} /app/acme/endpoint/{}{rest}", made["id"].as_str().unwrap())
        };
        let poll = |made: &Value, token: &str| {
            api.with_token(token)
                .call(&format!("POST /poll/{}", made["id"].as_str().unwrap()), json!({"limit": 0}))
                .0
        };
        let long = "a long secret! ".repeat(10) + "end";
        let (_, fetching) = create("poll:", &long);
        assert_eq!(poll(&fetching, &long), 200);
        for short in ["twenty-three bytes here", "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaQ="] {
            assert_has(
                &create("poll:", short).1.to_string(),
                &["secret has a key of under 24 bytes"],
            );
            api.expect(422, &route("POST", &fetching, "/secret/rotate"), json!({"key": short}));
        }

        let (_, sending) = create("https://example.com", "short!");
        let change =
            |status| api.expect(status, &route("PATCH", &sending, ""), json!({"url": "poll:"}));
        assert_has(&change(422).to_string(), &["rotate to a generated secret first"]);
        let rotated = api.expect(200, &route("POST", &sending, "/secret/rotate"), "");
        change(200);
        assert_eq!(
            [poll(&sending, "short!"), poll(&sending, rotated["key"].as_str().unwrap())],
            [401, 200]
        );
    }
}

#[test]
fn one_bad_field_or_foreign_receipt_refuses_the_whole_request() {
    let (world, _engine, fetcher) = start("");
    let twin = Fetcher::new(&world, &fetcher.api, "acme");
    (1..=2).for_each(|number| send(&world, number, ""));
    let (own, others) = (fetcher.poll(json!({"limit": 1})), twin.next(1));
    let stored = || {
        world.sql(
            "SELECT e::text FROM ge.event e UNION ALL SELECT l::text FROM ge.lease l ORDER BY 1",
        )
    };
    let (before, good) = (stored(), &results(&own, 200)[0]);
    let after_good = |result: Value| json!({"results": [good, result]});
    for (body, says) in [
        (
            after_good(results(&others, 200)[0].clone()),
            "results.[1].receipt is not one of this endpoint's",
        ),
        (after_good(json!({"receipt": "rct_", "status": 200})), "results.[1].receipt is not one"),
        (after_good(json!({"receipt": good["receipt"]})), "results.[1].status is missing"),
        (after_good(json!({"receipt": good["receipt"], "status": 100})), "from 200 to 599"),
        (
            after_good(json!({"receipt": good["receipt"], "status": "200"})),
            "results.[1].status cannot be read",
        ),
        (json!({"results": [good], "limit": 1001}), "limit is 1001, and the limit is 1000"),
        (json!({"results": [good], "limit": -1}), "limit cannot be read"),
        (json!({"results": [good], "waitSeconds": 61}), "waitSeconds is 61, and the limit is 60"),
        (json!({"result": [good]}), "unknown field `result`"),
        (json!([good]), "not a JSON object"),
    ] {
        assert_has(&fetcher.api.expect(422, &fetcher.route(), body).to_string(), &[says]);
    }
    fetcher.api.expect(405, &fetcher.route().replace("POST", "GET"), "");
    assert_eq!(stored(), before);

    // The checksum is no secret, so it must not be what keeps a receipt to its endpoint.
    let theirs = format!(
        "SELECT count(*) FROM ge.fetched_events('{}', ARRAY(SELECT token FROM ge.lease), NULL)",
        fetcher.id
    );
    assert_eq!([world.sql(&theirs), world.sql(LEASED)], ["1", "2"]);
}
