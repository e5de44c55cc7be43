//! A customer with no public URL follows the portal's instructions.

use nix::sys::signal::Signal;

use super::browsing::open;
use super::start;
use crate::support::*;

#[test]
fn a_new_customer_gets_a_verified_webhook_on_localhost_with_one_command() {
    let world = World::new();
    // As in production, no address of this machine is one that the engine may call.
    let engine = world.configure("webhooks: { listen: '127.0.0.1:0', portal: {} }").start();
    let browser = open(&world, &engine);
    browser.click("Test locally");
    browser.audit("listen");
    let command = browser
        .text("//div[button = 'Copy command']/pre")
        .replace(":3000", &format!(":{}", world.receiver.port));
    let mut listener = Daemon::spawn(&mut world.shell(&format!("exec {command}")));
    listener.says("Ctrl-C");
    browser.click("endpoints");
    browser.click("Fetching endpoint");
    browser.shows("It is temporary");
    browser.click("Test");
    browser.click("Send test");
    browser.shows("HTTP 200");
    let secret =
        listener.log().split_once("secret is ").unwrap().1.lines().next().unwrap().to_owned();
    assert!(world.receiver.wait(1)[0].verifies(&secret));
    listener.says("signature verified");
    listener.signal(Signal::SIGINT);
    assert_eq!(listener.exit_code(), Some(0));

    browser.click("Endpoints");
    browser.click("Add endpoint");
    block_on(browser.find("//label[starts-with(., 'Let a program fetch')]").click()).unwrap();
    assert_eq!(browser.run("return url.checkVisibility()"), false);
    browser.click("Add endpoint");
    browser.audit("fetching");
    let [fetch, report] = [1, 2]
        .map(|step| browser.text(&format!("//section[{step}]/div[button = 'Copy command']/pre")));
    browser.click("Test");
    browser.click("Send test");
    browser.shows("It waits to be fetched.");
    let secret = world.sql("SELECT secret FROM ge.endpoint");
    let call =
        |command: &str| Finished::run(world.shell(command).env("WEBHOOK_SECRET", &secret)).ok();
    let answer: Value = serde_json::from_str(&call(&fetch)).unwrap();
    browser.shows("its result has not been reported yet");
    call(
        &report
            .replace("rct_…", answer["data"][0]["receipt"].as_str().unwrap())
            .replace("{\"results", "{\"limit\": 0, \"results"),
    );
    browser.shows("HTTP 200");
}

#[test]
fn the_settings_change_an_endpoint_between_a_url_and_fetching() {
    let world = World::new();
    let engine = start(&world, "portal: {}");
    let id = world.endpoint("acme", "/");
    let (tenant, root) = super::enter(&world, &engine, "'acme'");
    let path = format!("{root}/endpoints/{id}/settings");
    let save = |typed: &[(&str, &str)]| {
        (
            tenant.submit(&path, &tenant.get(&path), typed).status,
            world.sql("SELECT url FROM ge.endpoint"),
        )
    };
    assert_eq!(tenant.get(&path.replace("settings", "fetching")).status, 404);
    assert_eq!(save(&[("delivery", "fetch")]), (303, "poll:".into()));
    assert_eq!(save(&[("description", "d")]), (303, "poll:".into()));
    world.sql("SELECT ge.send('acme', 'e', '1')");
    assert_has(
        &tenant.get(&format!("{root}/endpoints/{id}")).text,
        &["no program is fetching them"],
    );
    let (reader, own_root) = super::enter(&world, &engine, "'acme', read_only => true");
    let page = reader.get(&format!("{own_root}/endpoints/{id}/fetching"));
    assert!(page.text.contains("/api/v1/poll/") && !page.text.contains("portal_"));
    assert_eq!(save(&[("delivery", "send")]), (422, "poll:".into()));
    assert_eq!(
        save(&[("delivery", "send"), ("url", &world.receiver.url)]),
        (303, world.receiver.url.clone())
    );
    world.receiver.wait(1);
}
