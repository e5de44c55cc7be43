//! Svix's official SDKs work with only the server's URL and the token changed.

use std::process::Command;

use super::installed;
use crate::support::*;

/// Runs a script that calls every route, and checks what it has had delivered.
fn drive(script: &mut Command) {
    let world = World::with(Receiver::new(|request| match request.path.as_str() {
        "/fails" => Reply::with(500, "", b"not now"),
        _ => Reply::Status(200),
    }));
    let (_engine, api) = world.start_api("format: bare, timeout: 1h, retry: { max_attempts: 1 }");
    Finished::run(
        script.args([&api.url, API_TOKEN, &world.receiver.url]).env("NO_PROXY", "127.0.0.1"),
    )
    .ok();
    let (raw, requests): (Vec<_>, Vec<_>) =
        world.receiver.wait(5).into_iter().partition(|request| request.path == "/raw");
    assert_eq!((raw[0].body(), raw[0].header("content-type")), ("<a  b='c'/>", "text/xml"));
    assert_eq!(
        Vec::from_iter(requests.iter().map(|request| &request.path)),
        ["/fails", "/works", "/works", "/works"]
    );
    for request in requests {
        assert!(request.verifies(&format!("whsec_{}", "A".repeat(100))));
        assert_eq!((request.header("x-b"), request.header("x-c")), ("2", "3"));
    }
}

fn python(major: &str) -> Command {
    let programs = installed("python-tools");
    let mut python = Command::new(format!("{programs}/python"));
    if major == "1" {
        python.env("PYTHONPATH", format!("{programs}/../svix-1"));
    }
    python.arg(project_path("tests/svix/every_route.py")).arg(major);
    python
}

#[test]
fn python_1() {
    drive(&mut python("1"));
}

#[test]
fn python_2() {
    drive(&mut python("2"));
}

#[test]
fn javascript_2() {
    let script = format!("{}/svix.mjs", installed("node-tools"));
    drive(Command::new(project_path("scripts/with-node")).args(["node", &script]));
}
