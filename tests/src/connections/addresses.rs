//! A host name can have several addresses, and each has a timeout of its own.

use std::net::TcpListener;

use super::name_service;
use crate::support::*;

#[test]
fn silent_addresses_of_a_host_do_not_hide_its_live_one() {
    let mut world = World::new();
    world.trigger("", "");
    // The system accepts their connections, and nothing ever answers. Together they take longer
    // than the deadline of a database call.
    let silent = ["127.0.0.2", "127.0.0.3"];
    let listeners = silent.map(|address| TcpListener::bind((address, world.port)).unwrap());
    let hosts = silent.iter().chain(&["127.0.0.1"]).map(|address| format!("{address} db.test\n"));
    world.write("hosts", hosts.collect::<String>());
    world.url = world.url.replace("127.0.0.1", "db.test") + "?connect_timeout=10";

    let hosts = name_service("NSS_WRAPPER_HOSTS", &world.directory.path().join("hosts"));
    Finished::run(world.command("openapi").envs(hosts)).ok();
    for listener in listeners {
        listener.set_nonblocking(true).unwrap();
        assert!(listener.accept().is_ok(), "{listener:?} was not tried");
    }
}
