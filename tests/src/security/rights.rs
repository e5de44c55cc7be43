//! Every route and form is tried with every role and token.

use std::collections::BTreeSet;

use super::{token, with_everybody};
use crate::console::sign_in;
use crate::portal::enter;
use crate::support::*;

/// Who may use each route. `tenant` and `reader` are portal tokens, of which the second is read-only.
const ALLOWED: [(&str, &str); 11] = [
    (
        "view operate admin",
        "GET /console, GET /console/sign-in, GET /console/sign-out, POST /console/sign-out, GET /console/destination,
        GET /console/events, GET /console/events/{id}, GET /console/messages, GET /console/endpoints, GET /console/endpoints/{id},
        GET /console/tenants, GET /console/tenant, GET /console/audit",
    ),
    (
        "operate admin",
        "BOTH /console/replay, BOTH /console/discard, BOTH /console/messages/{id}/cancel, BOTH /console/endpoints/{id}/recover,
        POST /console/pause, POST /console/resume",
    ),
    (
        "admin",
        "BOTH /console/endpoints/{id}/settings, BOTH /console/endpoints/{id}/disable, POST /console/endpoints/{id}/enable,
        BOTH /console/endpoints/{id}/end-grace, POST /console/tenant",
    ),
    (
        "tenant reader",
        "GET PORTAL, GET PORTAL/endpoints/{id}, GET PORTAL/endpoints/{id}/filter, GET PORTAL/endpoints/{id}/secret,
        GET PORTAL/messages, GET PORTAL/messages/{id}, GET PORTAL/endpoints/{id}/fetching, GET PORTAL/event-types, GET PORTAL/activity",
    ),
    (
        "tenant",
        "BOTH PORTAL/endpoints/new, BOTH PORTAL/endpoints/{id}/settings, BOTH PORTAL/endpoints/{id}/delete,
        BOTH PORTAL/endpoints/{id}/disable, BOTH PORTAL/endpoints/{id}/rotate, BOTH PORTAL/endpoints/{id}/test,
        BOTH PORTAL/endpoints/{id}/recover, POST PORTAL/endpoints/{id}/enable, POST PORTAL/endpoints/{id}/resend,
        GET PORTAL/endpoints/{id}/secret/reveal, BOTH PORTAL/endpoints/{id}/end-grace, GET PORTAL/listen, POST /api/v1/poll",
    ),
    (
        "read manage tenant reader",
        "GET APP, GET APP/attempt/endpoint/{endpoint_id}, GET APP/attempt/msg/{msg_id}, GET APP/endpoint, GET ENDPOINT,
        GET ENDPOINT/headers, GET ENDPOINT/msg, GET ENDPOINT/stats, GET APP/msg, GET MESSAGE, GET MESSAGE/attempt/{attempt_id},
        GET MESSAGE/endpoint, GET /api/v1/event-type, GET /api/v1/event-type/{name}",
    ),
    (
        "manage tenant",
        "POST APP/endpoint, PUT ENDPOINT, PATCH ENDPOINT, DELETE ENDPOINT, PUT ENDPOINT/headers, PATCH ENDPOINT/headers,
        GET ENDPOINT/secret, POST ENDPOINT/secret/rotate, POST ENDPOINT/send-example, POST ENDPOINT/recover,
        POST MESSAGE/endpoint/{endpoint_id}/resend, DELETE MESSAGE/content",
    ),
    ("send manage", "POST APP/msg"),
    ("read manage", "GET /api/v1/app"),
    (
        "manage",
        "POST /api/v1/app, PUT APP, PATCH APP, DELETE APP, POST MESSAGE/cancel, POST /api/v1/event-type,
        PUT /api/v1/event-type/{name}, PATCH /api/v1/event-type/{name}, DELETE /api/v1/event-type/{name}",
    ),
    ("manage", "POST /api/v1/auth/app-portal-access/{app_id}, POST /api/v1/auth/app/{app_id}/expire-all"),
];

/// The second takes an endpoint's secret, and nothing else.
const WITHOUT_A_TOKEN: [&str; 2] = ["/api/v1/health", "/api/v1/poll/{endpoint_id}"];

/// Each route, with who may use it.
fn known_routes() -> Vec<(String, Vec<&'static str>)> {
    let mut routes = Vec::new();
    for (allowed, listed) in ALLOWED {
        let listed = listed
            .replace("ENDPOINT", "APP/endpoint/{endpoint_id}")
            .replace("MESSAGE", "APP/msg/{msg_id}");
        let listed =
            listed.replace("APP", "/api/v1/app/{app_id}").replace("PORTAL", "/portal/{session}");
        for route in listed.split(',').map(str::trim) {
            let both = BTreeSet::from(["GET", "POST"].map(|method| route.replace("BOTH", method)));
            routes.extend(both.into_iter().map(|route| (route, allowed.split(' ').collect())));
        }
    }
    routes
}

fn fits(route: &str, request: &str) -> bool {
    let [route, request] = [route, request].map(|text| Vec::from_iter(text.split('/')));
    route.len() == request.len()
        && route.iter().zip(request).all(|(part, given)| *part == given || part.starts_with('{'))
}

/// A world with a dead event, an endpoint with a dead message, and a disabled endpoint.
fn troubled_world() -> (World, Engine) {
    let world = World::with(Receiver::new(|_| Reply::Status(500)));
    let engine = with_everybody(&world).start();
    world.endpoint("acme", "/");
    let disabled = world.endpoint("acme", "/disabled");
    world.insert(1);
    world.sql(&format!(r#"SELECT ge.update_endpoint('acme', '{disabled}', '{{"enabled": false}}'), ge.send('acme', 'e', '{{}}'), ge.define_event_type('e', '')"#));
    world.sql(&format!("SELECT ge.rotate_endpoint_secret('acme', '{disabled}')"));
    world.settle();
    (world, engine)
}

#[test]
fn every_route_admits_exactly_those_who_may_use_it() {
    let (world, engine) = troubled_world();
    let routes = known_routes();
    let known = BTreeSet::from_iter(routes.iter().map(|(route, _)| route.clone()));
    assert_eq!(
        known,
        graphpg_events_web::guarded_routes().map(String::from).collect(),
        "say in this test who may use it"
    );
    let api = Api::of(&engine);
    for (path, methods) in api.get("/openapi.json")["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            let route = format!("{} {path}", method.to_uppercase());
            assert!(
                known.contains(&route) || WITHOUT_A_TOKEN.contains(&path.as_str()),
                "say in this test who may use {route}"
            );
        }
    }

    let endpoint = world.sql("SELECT id FROM ge.endpoint WHERE enabled");
    let message = world.sql("SELECT id FROM ge.message");
    let portal_token = |who: &str| format!("'acme', read_only => {}", who == "reader");
    // Each request has a session of its own, because some end theirs. It returns the status and the text.
    let ask = |who: &str, route: &str| {
        let (method, pattern) = route.split_once(' ').unwrap();
        let id = if pattern.contains("/endpoints/") { &endpoint } else { &message };
        let parts = [
            ("{id}", &**id),
            ("{endpoint_id}", &endpoint),
            ("{msg_id}", &message),
            ("{app_id}", "acme"),
            ("{name}", "e"),
            ("{attempt_id}", "a"),
        ];
        let path =
            parts.iter().fold(pattern.to_owned(), |path, (part, value)| path.replace(part, value));
        if let Some(path) = path.strip_prefix("/api/v1") {
            let is_tenant = ["tenant", "reader"].contains(&who);
            let token = if is_tenant {
                world.sql(&format!("SELECT ge.portal_token({})", portal_token(who)))
            } else {
                token(who)
            };
            let (status, answer) = api.with_token(&token).call(&format!("{method} {path}"), "{}");
            return (status, answer.to_string());
        }
        let (visitor, path, form_page) = if path.starts_with("/console") {
            (sign_in(&engine, &token(who)), path, "/console".to_owned())
        } else {
            let (visitor, root) = enter(&world, &engine, &portal_token(who));
            (visitor, path.replace("/portal/{session}", &root), format!("{root}/endpoints/new"))
        };
        let form_token = visitor
            .get(&form_page)
            .attributes("name=\"form_token\" value=\"")
            .pop()
            .unwrap_or_default();
        let fields =
            [("form_token", &*form_token), ("name", "t"), ("tenant", "acme"), ("status", "dead")];
        let answer =
            if method == "GET" { visitor.get(&path) } else { visitor.post(&path, &fields) };
        (answer.status, answer.text)
    };

    let changes = || {
        world.sql("SELECT count(*) FROM ge.audit WHERE action NOT IN ('sign_in', 'refusal', 'token.create') OR via <> 'sql' AND action = 'token.create'")
    };
    let before = changes();
    for (route, allowed) in &routes {
        let (holders, strangers): (&[&str], &[&str]) = match route.split('/').nth(1).unwrap() {
            "console" => (&["view", "operate", "admin"], &["manage", "nobody"]),
            "portal" => (&["tenant", "reader"], &[]),
            _ => (&["send", "read", "manage", "tenant", "reader"], &["admin", "nobody"]),
        };
        for who in holders.iter().filter(|who| !allowed.contains(who)) {
            let (status, text) = ask(who, route);
            assert!(
                status == 403 && !text.contains("not from this console"),
                "{who} got {status} for {route}: {text}"
            );
        }
        for who in strangers {
            let (status, text) = ask(who, route);
            assert!(
                status == 401 || text.contains("Console token"),
                "{who} got {status} for {route}"
            );
        }
    }
    assert_eq!(changes(), before);
    for (route, allowed) in &routes {
        for who in allowed {
            let (status, text) = ask(who, route);
            assert!(
                ![401, 403].contains(&status) && status < 500,
                "{who} got {status} for {route}: {text}"
            );
            assert!(!text.contains(SECRET) || ["manage", "tenant"].contains(who), "{route}");
        }
    }
}

#[test]
fn a_page_offers_only_what_its_visitor_may_do() {
    let (world, engine) = troubled_world();
    world.sql("SELECT ge.pause('_webhooks')");
    let routes = known_routes();
    let operators = ["view", "operate", "admin"]
        .map(|who| (who, (sign_in(&engine, &token(who)), "/console".to_owned())));
    let tenants = [("tenant", "'acme'"), ("reader", "'acme', read_only => true")]
        .map(|(who, arguments)| (who, enter(&world, &engine, arguments)));
    let mut offers = Vec::new();
    for (who, (visitor, root)) in operators.into_iter().chain(tenants) {
        let mut offered = BTreeSet::new();
        // It fails if a link is refused.
        for (address, page) in visitor.crawl(&root) {
            let mut actions = page.attributes("method=\"post\" action=\"");
            actions.extend(
                page.text
                    .contains("method=\"post\" novalidate")
                    .then(|| address.split('?').next().unwrap().to_owned()),
            );
            for action in actions {
                let (route, allowed) = routes
                    .iter()
                    .find(|(route, _)| fits(route, &format!("POST {action}")))
                    .expect(&action);
                assert!(allowed.contains(&who), "{address} offers {route} to {who}");
                offered.insert(route);
            }
        }
        offers.push(offered.len());
    }
    assert_eq!(offers, [1, 7, 12, 10, 0]);
}

#[test]
fn a_token_that_only_sends_creates_no_tenant() {
    let world = World::new();
    let engine = with_everybody(&world).start();
    let [send, manage] = ["send", "manage"].map(|who| Api::of(&engine).with_token(&token(who)));
    let message =
        json!({"eventType": "e", "payload": {}, "application": {"name": "Acme", "uid": "acme"}});
    send.expect(403, "POST /app/acme/msg", &message);
    manage.expect(202, "POST /app/acme/msg", &message);
    send.expect(202, "POST /app/acme/msg", &message);
    assert_eq!(
        world.sql("SELECT actor, via FROM ge.audit WHERE action = 'tenant.create'"),
        "manage|api"
    );
}

#[test]
fn tokens_that_are_short_or_shared_and_proxies_that_are_anywhere_are_refused() {
    let world = World::new();
    let (long, proxy) = (token("both"), "user_header: x-user, networks");
    for (keys, says) in [
        ("console: { operators: { a: { token: hunter2, role: view } } }".into(), "shorter than 32"),
        (
            format!(
                "console: {{ operators: {{ a: {{ token: {long}, role: view }}, b: {{ token: {long}, role: admin }} }} }}"
            ),
            "a has the same token",
        ),
        (
            format!("console: {{ operators: {{ a: {{ token: {long}, role: root }} }} }}"),
            "view, operate, admin",
        ),
        (
            format!("webhooks: {{ api_tokens: {{ a: {{ token: {API_TOKEN}, access: read }} }} }}"),
            "GRAPHPG_API_TOKEN has the same",
        ),
        (
            format!("console: {{ proxy: {{ {proxy}: [0.0.0.0/0], default_role: view }} }}"),
            "anybody could sign in",
        ),
        (format!("console: {{ proxy: {{ {proxy}: [10.0.0.1] }} }}"), "nobody could sign in"),
    ] {
        let mut check = world.configure(&keys).command("check");
        let error = Finished::run(check.env("GRAPHPG_API_TOKEN", API_TOKEN)).fails(2, &[says]);
        assert!(!error.contains("hunter2") && !error.contains(&long));
    }
    // A command has no use for the tokens.
    world.configure("webhooks: { api_tokens: { a: { token: '${A}', access: read }, b: { token: '${B}', access: send } } }").run("sql").ok();
}
