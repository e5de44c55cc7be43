//! Signing in to the console, with a token or through a proxy.

use super::{token, with_everybody};
use crate::console::sign_in;
use crate::support::*;

#[test]
fn signing_out_ends_that_session_on_every_instance_and_no_other() {
    let world = World::new();
    let [first, second] = [(); 2].map(|()| with_everybody(&world).start());
    let [leaving, staying] = [(); 2].map(|()| sign_in(&first, &token("operate")));
    let copied = Visitor { origin: second.url.clone(), ..leaving.clone() };
    let page = copied.get("/console/events");
    assert_has(&page.text, &[">operate</span>"]);
    leaving.post("/console/sign-out", &[("form_token", &page.form_token())]);
    assert_eq!(
        [&leaving, &copied, &staying].map(|visitor| visitor.get("/console/events").status),
        [401, 401, 200]
    );
    assert_eq!(
        world.sql("SELECT actor, via, action FROM ge.audit ORDER BY at"),
        "operate|console|sign_in\noperate|console|sign_in\noperate|console|sign_out"
    );
    world.sql("UPDATE ge.console_session SET expires_at = now()");
    assert_eq!(staying.get("/console/events").status, 401);
}

#[test]
fn a_real_proxy_signs_people_in_and_its_header_from_elsewhere_does_nothing() {
    let world = World::new();
    let proxy = "{ user_header: X-Forwarded-Email, networks: [127.0.0.2], roles: { Ops@example.com: operate, intern@example.com: view } }";
    let engine = world
        .configure(&format!("schedules: {{ nightly: {{ TO }} }}, console: {{ proxy: {proxy} }}"))
        .start();
    // Its cookie stands for the provider that would check a password.
    let nginx = Nginx::with(
        &Authority::new(),
        "",
        &format!(
            "location = /login {{ add_header set-cookie 'user=$arg_user; Secure'; return 302 /console; }}
            location /console {{ proxy_bind 127.0.0.2; proxy_set_header x-forwarded-email $cookie_user; proxy_pass {}; }}",
            engine.url
        ),
    );
    let login = |user: &str| {
        format!("{}/login?user={user}@example.com", nginx.url.replace("localhost", "console.test"))
    };
    let browser = Browser::open(&login("ops"));
    assert_has(&browser.text("//*[@id = 'signed-in']"), &["ops@example.com", "operate"]);
    browser.click("Pause");
    browser.click("Audit");
    browser.fill("Action", "destination");
    browser.click("Search");
    assert_has(
        &browser.text("//tbody"),
        &["ops@example.com", "via console", "destination.pause", "nightly"],
    );
    assert!(!browser.text("//tbody").contains("sign_in"));
    browser.audit("console-audit");

    browser.go(&login("intern"));
    browser.shows("nightly");
    assert_eq!(browser.run("return document.querySelectorAll('form[method=post]').length"), 0);
    browser.go(&login("stranger"));
    browser.shows("has no role");

    let direct = http().get(format!("{}/console/events", engine.url));
    let direct = direct
        .header("x-forwarded-email", "ops@example.com")
        .header("x-forwarded-for", "127.0.0.2")
        .header("forwarded", "for=127.0.0.2");
    assert_eq!(direct.send().unwrap().status(), 401);
    world.until(
        "SELECT DISTINCT actor, action FROM ge.audit ORDER BY 1, 2",
        "intern@example.com|sign_in\nops@example.com|destination.pause\nops@example.com|sign_in\nstranger@example.com|refusal",
    );
    assert_eq!(world.sql("SELECT count(*) FROM ge.audit WHERE action = 'sign_in'"), "2");
}

#[test]
fn a_header_that_names_two_users_signs_in_neither_and_a_form_needs_its_token() {
    let world = World::new();
    let proxy = "{ user_header: x-user, networks: [127.0.0.1], default_role: admin }";
    let engine = world
        .configure(&format!("schedules: {{ nightly: {{ TO }} }}, console: {{ proxy: {proxy} }}"))
        .start();
    let status = |users: &[&str]| {
        let request = http().get(format!("{}/console", engine.url));
        users
            .iter()
            .fold(request, |request, user| request.header("x-user", *user))
            .send()
            .unwrap()
            .status()
            .as_u16()
    };
    assert_eq!(
        [status(&["a"]), status(&[]), status(&[""]), status(&["a", "b"]), status(&["a, b"])],
        [200, 401, 401, 403, 403]
    );
    let forged = http()
        .post(format!("{}/console/pause", engine.url))
        .header("x-user", "a")
        .form(&[("name", "nightly")]);
    assert_eq!(forged.send().unwrap().status(), 403);
}
