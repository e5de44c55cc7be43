//! The console, in a real browser and over plain HTTP.

use reqwest::blocking::RequestBuilder;

use crate::support::*;

const TOKEN: &str = "a token of more than thirty-two characters";

fn start(world: &World) -> Engine {
    Engine::spawn(world.command("").env("GRAPHPG_CONSOLE_TOKEN", TOKEN)).ready()
}

/// A visitor without a browser.
pub(crate) struct Client {
    base: String,
    cookie: String,
}

impl Client {
    pub(crate) fn sign_in(engine: &Engine, token: &str) -> Self {
        let mut client = Self { base: format!("{}/console", engine.url), cookie: String::new() };
        let response = client
            .request(reqwest::Method::POST, "/sign-in")
            .form(&[("token", token)])
            .send()
            .unwrap();
        client.cookie = response
            .headers()
            .get("set-cookie")
            .map_or("", |cookie| cookie.to_str().unwrap())
            .into();
        client
    }

    fn request(&self, method: reqwest::Method, path: &str) -> RequestBuilder {
        let http = reqwest::blocking::Client::builder()
            .no_proxy()
            .tls_built_in_root_certs(false)
            .redirect(reqwest::redirect::Policy::none());
        http.build()
            .unwrap()
            .request(method, format!("{}{path}", self.base))
            .header("cookie", self.cookie.split(';').next().unwrap())
    }

    pub(crate) fn page(&self, path: &str) -> String {
        let response = self.request(reqwest::Method::GET, path).send().unwrap();
        assert_has(
            response.headers()["content-security-policy"].to_str().unwrap(),
            &["default-src 'none'"],
        );
        response.error_for_status().unwrap().text().unwrap()
    }

    fn post(&self, action: &str, fields: &[(&str, &str)], site: &str) -> u16 {
        self.request(reqwest::Method::POST, action)
            .header("sec-fetch-site", site)
            .form(fields)
            .send()
            .unwrap()
            .status()
            .as_u16()
    }
}

#[test]
fn nothing_is_read_or_changed_without_the_token_or_from_another_site() {
    let world = World::new();
    assert_eq!(world.configure("schedules: { nightly: { TO } }").start().get("/console").0, 404);
    let engine = start(&world);
    assert_has(&engine.get("/console").1, &["Sign in"]);
    for page in ["", "/events", "/events/x", "/messages", "/endpoints"] {
        assert!(!engine.get(&format!("/console{page}")).1.contains("nightly"));
    }

    let operator = Client::sign_in(&engine, TOKEN);
    assert_has(&operator.cookie, &["HttpOnly", "SameSite=Strict"]);
    let page = operator.page("");
    let form_token =
        page.split("name=\"form_token\" value=\"").nth(1).unwrap().split('"').next().unwrap();
    let pause = [("name", "nightly"), ("form_token", form_token)];
    let forger =
        Client { base: operator.base.clone(), cookie: operator.cookie.replacen('=', "=9", 1) };
    assert_eq!(
        [Client::sign_in(&engine, "wrong"), forger].map(|stranger| stranger.post(
            "/pause",
            &pause,
            "same-origin"
        )),
        [401; 2]
    );
    assert_eq!(
        [
            operator.post("/pause", &pause[..1], "same-origin"),
            operator.post("/pause", &pause, "cross-site")
        ],
        [403; 2]
    );
    assert_eq!(world.sql("TABLE ge.paused"), "");
    assert_eq!(operator.post("/pause", &pause, "same-origin"), 303);
    assert_eq!(world.sql("SELECT name FROM ge.paused"), "nightly");
}

#[test]
fn an_operator_signs_in_finds_a_dead_event_reads_why_and_replays_it() {
    let gate = Gate::default();
    let is_mended = gate.clone();
    let world = World::with(Receiver::new(move |_| {
        if is_mended.is_open() {
            Reply::Status(200)
        } else {
            Reply::with(410, "", MARKUP.as_bytes())
        }
    }));
    world.configure("triggers: { t: { table: t, TO, retry: { max_attempts: 1 } } }, webhooks: { allow_networks: [127.0.0.1] }");
    let engine = start(&world);
    world.endpoint(MARKUP, "/");
    world.sql(&format!(
        "INSERT INTO t (v) VALUES ('{MARKUP}'); SELECT ge.send('{MARKUP}', '{MARKUP}', '1')"
    ));
    world.settle();
    gate.open();

    let browser = Browser::open(&format!("{}/console", engine.url));
    block_on(browser.find("//input[@name = 'token']").send_keys(TOKEN)).unwrap();
    browser.click("Sign in");
    block_on(browser.find("//a[contains(@href, 'trigger=t&status=dead')]").click()).unwrap();
    browser.click(&world.sql("SELECT id FROM ge.event WHERE trigger_name = 't'"));
    browser.shows("HTTP 410");
    browser.find(&format!("//pre[. = '{MARKUP}']/following::pre[contains(., '{MARKUP}')]"));
    browser.click("Replay");
    browser.shows("Replayed 1 event");
    world.settle();
    block_on(browser.client.refresh()).unwrap();
    browser.find("//dd[. = 'delivered']");

    browser.click("Endpoints");
    browser.find(&format!("//h1[. = 'Endpoints']/following::td[. = '{MARKUP}']"));
    for (button, receipt) in [
        ("Enable", "Enabled."),
        ("Pause", "Paused."),
        ("Recover", "Queued 1 event"),
        ("Resume", "Resumed."),
    ] {
        browser.click(button);
        browser.shows(receipt);
    }
    world.until("SELECT DISTINCT status FROM ge.event", "delivered");
    browser.click("Sign out");
    browser.shows("Console token");
}
