//! These tests check how the engine reaches receivers: their addresses, their certificates, and the
//! descriptors that connections take.

use std::io;
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    date_time_ymd,
};

use crate::support::*;

/// Sends one event to a URL while `ca_file` holds `trusted`, and returns its status and error.
fn outcome(world: &World, url: &str, trusted: &str) -> String {
    world.write("ca.pem", trusted);
    world.configure(&format!(
        "triggers: {{ t: {{ table: t, url: '{url}', secret: {SECRET}, retry: {{ max_attempts: 1 }} }} }},
        delivery: {{ ca_file: ca.pem }}"
    ));
    world.once().sql("DELETE FROM ge.event");
    world.insert(1);
    world.once().sql("SELECT status, last_error FROM ge.event")
}

/// Passes connections from IPv6's loopback on to a receiver, and returns the URL to use.
fn over_ipv6(receiver: &Receiver) -> String {
    let (listener, port) = (TcpListener::bind("[::1]:0").unwrap(), receiver.port);
    let url = format!("https://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let client = listener.accept().unwrap().0;
        let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut &client, &mut &server));
            io::copy(&mut &server, &mut &client).ok();
        });
    });
    url
}

#[test]
fn https_to_an_ipv6_address_checks_the_certificate_against_that_address() {
    let (world, authority) = (World::new(), Authority::new());
    for (name, expected) in [("::1", "delivered|"), ("::2", "not valid for name")] {
        let receiver = Receiver::start(Some(authority.server(name)), |_| Reply::Status(200));
        assert_has(&outcome(&world, &over_ipv6(&receiver), &authority.pem()), &[expected]);
    }
}

/// Like `openssl req -x509`, this makes a certificate that signs itself and is marked as an authority.
fn own_certificate(
    common_name: &str,
    alternative_names: &[&str],
    change: fn(&mut CertificateParams),
) -> (String, Receiver) {
    let names: Vec<_> = alternative_names.iter().map(|&name| name.to_owned()).collect();
    let (mut params, key) = (CertificateParams::new(names).unwrap(), KeyPair::generate().unwrap());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, common_name);
    change(&mut params);
    let certificate = params.self_signed(&key).unwrap().pem();
    let tls = tls_server(&certificate, &key.serialize_pem());
    (certificate, Receiver::start(Some(tls), |_| Reply::Status(200)))
}

#[test]
fn the_receivers_own_certificate_in_ca_file_is_trusted_for_its_names_and_dates() {
    let world = World::new();
    let local = |change| own_certificate("localhost", &["localhost"], change);
    for ((certificate, receiver), expected) in [
        (own_certificate("other", &["localhost"], |_| {}), "delivered|"),
        (own_certificate("LocalHost", &[], |_| {}), "delivered|"),
        (own_certificate("localhost", &["other"], |_| {}), "not valid for name"),
        (own_certificate("other", &[], |_| {}), "not valid for name"),
        (local(|params| params.not_after = date_time_ymd(2001, 1, 1)), "xpired"),
        (local(|params| params.not_before = date_time_ymd(3001, 1, 1)), "NotValidYet"),
        (
            local(|params| params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth]),
            "InvalidPurpose",
        ),
    ] {
        assert_has(&outcome(&world, &receiver.url, &certificate), &[expected]);
    }
    let ((trusted, _), (_, stranger)) = (local(|_| {}), local(|_| {}));
    assert_has(&outcome(&world, &stranger.url, &trusted), &["dead|", "invalid peer certificate"]);
}

#[test]
fn a_failure_to_connect_is_stored_with_the_code_of_its_cause() {
    let world = World::new();
    let local = || own_certificate("localhost", &["localhost"], |_| {});
    let ((trusted, receiver), (_, stranger)) = (local(), local());
    // A socket that is bound and does not listen refuses connections, and keeps its port from other tests.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let closed = format!("http://{}/", socket.local_addr().unwrap());
    for (url, code) in
        [(&stranger.url, "bad_certificate"), (&closed, "connection_refused"), (&receiver.url, "")]
    {
        outcome(&world, url, &trusted);
        assert_eq!(world.sql("SELECT error_code FROM ge.event ORDER BY id DESC LIMIT 1"), code);
    }
}

const DESCRIPTORS: usize = 100;

/// Starts an engine, and then lowers its limit, so that it has not fitted its slots to that.
fn start_with_few_descriptors(world: &World) -> Engine {
    let engine = world.start();
    let mut prlimit = Command::new("prlimit");
    prlimit
        .arg(format!("--nofile={DESCRIPTORS}"))
        .arg("--pid")
        .arg(engine.process.proc().file_name().unwrap());
    Finished::run(&mut prlimit).ok();
    engine
}

#[test]
fn idle_connections_of_every_thread_are_given_up_when_descriptors_run_out() {
    for host in ["127.0.0.1", "localhost"] {
        let world = World::new();
        // Each receiver leaves one idle connection, and there are more of them than descriptors.
        let receivers: Vec<_> = (0..DESCRIPTORS * 3 / 2).map(|_| Receiver::ok()).collect();
        world.configure(
            "webhooks: { allow_networks: [127.0.0.1], max_in_flight: 4 }, actors: { dispatcher_threads: 2 }",
        );
        world.once();
        for (tenant, receiver) in receivers.iter().enumerate() {
            let url = format!("http://{host}:{}", receiver.port);
            world.sql(&format!("SELECT ge.create_endpoint('{tenant}', '{url}')"));
        }
        let engine = start_with_few_descriptors(&world);
        world.sql("SELECT ge.send(tenant_id, 'e', '1') FROM ge.endpoint");
        world.settle();
        assert_eq!(world.sql("SELECT DISTINCT error FROM ge.attempt WHERE error IS NOT NULL"), "");
        assert!(!engine.stop().contains("ulimit"));
    }
}

#[test]
fn a_lack_of_descriptors_costs_no_attempt_also_when_a_name_is_looked_up() {
    for host in ["127.0.0.1", "localhost"] {
        let gate = Gate::default();
        let held = gate.clone();
        let world = World::with(Receiver::new(move |_| held.pass(200)));
        world.configure(&format!(
            "triggers: {{ t: {{ table: t, url: 'http://{host}:{}', secret: {SECRET}, timeout: 1h }} }},
            delivery: {{ concurrency: 500 }}",
            world.receiver.port
        ));
        let engine = start_with_few_descriptors(&world);
        world.insert(2 * DESCRIPTORS);
        engine.process.says("ulimit -n");
        gate.open();
        world.settle();
        assert_eq!(world.sql("SELECT DISTINCT status, attempts FROM ge.event"), "delivered|1");
        assert_eq!(engine.stop().matches("ulimit -n").count(), 1);
    }
}
