//! A receiver's refusal repeats what it was sent.

use crate::support::*;

const KEY: &str = "hunter2/key+\"é\"";

/// Repeats the request as it came and as JSON, along with the password that it has decoded.
fn echo(request: &Request) -> Reply {
    let header = |name| String::from_utf8_lossy(request.headers[name].as_bytes()).into_owned();
    let escaped = json!(header("x-key")).to_string().replace('/', r"\/").replace('é', r"\u00e9");
    let parts = [
        &request.path,
        request.header("authorization"),
        "hunter2@",
        &header("x-key"),
        &escaped,
        "hunter2%2fkey%2b%22%c3%a9%22",
        "version 2 takes application/json",
    ];
    Reply::with(401, "", parts.join("|").as_bytes())
}

#[test]
fn credentials_are_masked_in_the_replies_to_destinations_and_endpoints() {
    let world = World::with(Receiver::new(echo));
    let url = format!(
        "http://shop:hunter2%40@127.0.0.1:{}/hooks/hunter2hunter2hunter2?code=hunter2%2Fq&as=json",
        world.receiver.port
    );
    let headers = json!({ "x-key": KEY, "x-version": "2", "accept": "application/json" });
    let retry = "retry: { max_attempts: 2, backoff: 0s }";
    let _engine = world
        .configure(&format!(
            "triggers: {{ t: {{ table: t, url: '{url}', headers: {headers}, {retry} }} }},
            webhooks: {{ allow_networks: [127.0.0.1], {retry} }}"
        ))
        .start();
    world.sql(&format!(
        "SELECT ge.create_endpoint('acme', '{url}', headers => '{headers}');
        SELECT ge.send('acme', 'e', '1'); INSERT INTO t DEFAULT VALUES"
    ));
    world.settle();
    assert_eq!(
        world.sql("SELECT count(*), response FROM ge.attempt GROUP BY 2"),
        "4|/hooks/********?code=********&as=json|Basic ********==|********|********|\"********\"|********|version 2 takes application/json"
    );
}

#[test]
fn a_credential_that_the_cut_at_one_kibibyte_splits_is_masked() {
    let world = World::with(Receiver::new(|request| {
        let kept = request.json()["new"]["id"].as_u64().unwrap() as usize;
        Reply::with(401, "", format!("{}hunter2%2Fhunter2", " ".repeat(1024 - kept)).as_bytes())
    }));
    world.trigger("headers: { x-key: hunter2/hunter2 }, retry: { max_attempts: 1 }", "");
    world.once().insert(16);
    assert_eq!(world.once().sql("SELECT DISTINCT btrim(response, ' *') FROM ge.attempt"), "");
}

#[test]
fn an_escaped_token_and_a_proxys_password_are_masked() {
    let tokens = Receiver::new(|_| {
        Reply::with(200, "", br#"{"access_token": "a/b+hunter2", "token_type": "bearer"}"#)
    });
    // It stands in for a proxy whose error page repeats the request.
    let world = World::with(Receiver::new(|request| {
        let token = request.header("authorization").replace('/', r"\/");
        let page = format!("{token}, {}, shop:hunter3", request.header("proxy-authorization"));
        Reply::with(502, "", page.as_bytes())
    }));
    world.configure(&format!(
        "triggers: {{ t: {{ table: t, url: 'http://localhost:1', retry: {{ max_attempts: 1 }},
            oauth2: {{ token_url: '{}', client_id: shop, client_secret: s }} }} }},
        delivery: {{ proxy: 'http://shop:hunter3@127.0.0.1:{}', no_proxy: [127.0.0.1] }}",
        tokens.url, world.receiver.port
    ));
    world.once().insert(1);
    assert_eq!(
        world.once().sql("SELECT response FROM ge.attempt"),
        "Bearer ********, Basic ********, shop:********"
    );
}
