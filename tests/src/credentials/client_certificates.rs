use std::process::Command;

use crate::support::*;

fn write_certificate(world: &World, authority: &Authority, name: &str) -> String {
    let (certificate, key) = authority.issue(name);
    world.write(&format!("{name}.pem"), certificate);
    world.write(&format!("{name}.key"), key);
    format!("client_cert: {{ cert_file: {name}.pem, key_file: {name}.key }}")
}

#[test]
fn each_destination_shows_its_own_certificate_and_never_uses_anothers_connection() {
    let (world, authority) = (World::new(), Authority::new());
    let nginx = Nginx::start(&authority, &world.receiver);
    world.write("ca.pem", authority.pem());
    let trigger = |name: &str, keys: &str| {
        format!(
            "{name}: {{ table: t, url: '{}/{name}', retry: {{ max_attempts: 1 }}, {keys} }}",
            nginx.url
        )
    };
    let [one, two] =
        ["one", "two"].map(|name| trigger(name, &write_certificate(&world, &authority, name)));
    world.configure(&format!(
        "triggers: {{ {one}, {two}, {} }}, delivery: {{ ca_file: ca.pem, concurrency: 1 }}, actors: {{ dispatcher_threads: 1 }}",
        trigger("none", "")
    ));
    let _engine = world.start();
    for _ in 0..3 {
        world.insert(2);
        world.settle();
    }
    let requests = world.receiver.wait(12);
    assert!(
        requests
            .iter()
            .all(|request| request.header("x-client") == format!("CN={}", &request.path[1..]))
    );
    assert_eq!(world.sql("SELECT trigger_name, last_error, count(*) FROM ge.event WHERE status = 'dead' GROUP BY 1, 2"), "none|the receiver answered HTTP 400|6");
}

#[test]
fn a_key_must_fit_its_certificate_even_one_of_version_1() {
    let world = World::new();
    write_certificate(&world, &Authority::new(), "other");
    for arguments in [
        "req -new -newkey rsa:2048 -noenc -subj /CN=old -keyout old.key -out old.csr",
        "x509 -req -in old.csr -signkey old.key -out old.pem",
    ] {
        Finished::run(
            Command::new(tool("openssl")).args(arguments.split(' ')).current_dir(&world.directory),
        )
        .ok();
    }
    let check = |certificate: &str, key: &str| {
        world.write("graphpg.yaml", format!("events:\n  notices:\n    url: https://localhost\n    client_cert:\n      cert_file: {certificate}\n      key_file: {key}"));
        world.run("check")
    };
    check("old.pem", "old.key").ok();
    check("old.pem", "other.key")
        .fails(2, &["graphpg.yaml:6: events.notices.client_cert.key_file: the key does not fit"]);
    check("other.key", "other.key").fails(2, &["graphpg.yaml:5:", "holds no PEM certificate"]);
    check("other.pem", "gone.key").fails(2, &["graphpg.yaml:6:", "it does not exist"]);
}
