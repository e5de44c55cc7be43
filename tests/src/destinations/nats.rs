use std::process::Command;

use async_nats::jetstream::{self, stream};
use graphpg_events_pg::throwaway::free_port;
use tempfile::TempDir;

use super::suite::{self, Arrival, ONE_ATTEMPT, Server, error_of_next, world_with};
use crate::support::*;

struct Nats {
    process: Option<Daemon>,
    port: u16,
    directory: TempDir,
}

impl Nats {
    /// The settings can name the files of [`suite::write_certificates`].
    fn start(settings: &str) -> Self {
        let (directory, port) = (tempfile::tempdir().unwrap(), free_port().unwrap());
        suite::write_certificates(directory.path());
        let settings =
            format!("listen: 127.0.0.1:{port}\njetstream {{ store_dir: '.' }}\n{settings}");
        std::fs::write(directory.path().join("nats.conf"), settings).unwrap();
        let mut nats = Self { process: None, port, directory };
        nats.restart();
        nats
    }

    fn with<T>(&self, work: impl AsyncFnOnce(jetstream::Context) -> T) -> T {
        block_on(async {
            let options = async_nats::ConnectOptions::new().connection_timeout(PATIENCE);
            let mut context =
                jetstream::new(options.connect(format!("127.0.0.1:{}", self.port)).await.unwrap());
            context.set_timeout(PATIENCE);
            work(context).await
        })
    }

    fn create_with(&self, name: &str, config: stream::Config) -> String {
        let config =
            stream::Config { name: name.into(), subjects: vec![format!("shop.{name}")], ..config };
        self.with(async |context| context.create_stream(config).await.unwrap());
        format!("nats: {{ url: 'nats://127.0.0.1:{}', subject: shop.{name} }}", self.port)
    }
}

impl Server for Nats {
    const DROPS_REPEATS: bool = true;

    fn create(&self, name: &str) -> String {
        self.create_with(
            name,
            stream::Config { duplicate_window: 10 * PATIENCE, ..Default::default() },
        )
    }

    fn take(&self, name: &str) -> Vec<Arrival> {
        self.with(async |context| {
            let stream = context.get_stream(name).await.unwrap();
            let (state, mut arrivals) = (&stream.cached_info().state, Vec::new());
            for sequence in (state.first_sequence..).take(state.messages as usize) {
                let message = stream.get_raw_message(sequence).await.unwrap();
                let headers = message
                    .headers
                    .iter()
                    .map(|(name, values)| (name.to_string(), values[0].to_string()));
                let key = message.headers.get("webhook-key").map(ToString::to_string);
                arrivals.push(Arrival::new(headers.collect(), &message.payload, key));
            }
            // A message that has arrived since the count is left for the next call.
            if !arrivals.is_empty() {
                stream.purge().sequence(state.last_sequence + 1).await.unwrap();
            }
            arrivals
        })
    }

    fn kill(&mut self) {
        self.process = None;
    }

    fn restart(&mut self) {
        let mut command = Command::new(tool("nats-server"));
        let process = Daemon::spawn(command.args(["-c", "nats.conf"]).current_dir(&self.directory));
        process.says("Server is ready");
        self.process = Some(process);
    }
}

#[test]
fn behaves_as_every_kind() {
    suite::run(Nats::start(""));
}

#[test]
fn a_stream_that_is_missing_full_or_for_smaller_messages_says_so() {
    let nats = Nats::start("");
    let full = stream::Config {
        max_messages: 1,
        discard: stream::DiscardPolicy::New,
        ..Default::default()
    };
    let destination = nats.create_with("full", full);
    let world = world_with(&destination, ONE_ATTEMPT);
    assert_eq!(error_of_next(&world), "");
    assert_has(&error_of_next(&world), &["NATS did not take it", "maximum messages exceeded"]);

    let world = world_with(&destination.replace("shop.full", "elsewhere"), ONE_ATTEMPT);
    assert_has(&error_of_next(&world), &["no JetStream stream has this subject"]);
    let small =
        nats.create_with("small", stream::Config { max_message_size: 100, ..Default::default() });
    assert_has(&error_of_next(&world_with(&small, ONE_ATTEMPT)), &["over the broker's size limit"]);
}

#[test]
fn a_server_that_is_frozen_fails_the_attempt_at_its_timeout() {
    let nats = Nats::start("");
    let world =
        world_with(&nats.create("frozen"), &format!("timeout: 2s, {}", suite::QUICK_RETRIES));
    let _engine = world.start();
    world.insert(1);
    world.settle();
    let process = nats.process.as_ref().unwrap();
    process.signal(nix::sys::signal::SIGSTOP);
    world.insert(1);
    world.until("SELECT count(*) FROM ge.event WHERE last_error ~ 'time'", "1");
    process.signal(nix::sys::signal::SIGCONT);
    world.settle();
    assert_eq!(nats.take("frozen").len(), 2);
}

#[test]
fn each_server_of_a_cluster_is_tried() {
    let nats = Nats::start("");
    let down =
        String::from_iter((0..8).map(|_| format!("nats://127.0.0.1:{},", free_port().unwrap())));
    let destination = nats.create("clustered").replace("nats://", &format!("{down}nats://"));
    let world = world_with(&destination, ONE_ATTEMPT);
    assert_eq!([(); 2].map(|()| error_of_next(&world)), ["", ""]);
}

#[test]
fn tls_and_a_password_in_the_url() {
    let mut nats = Nats::start("");
    let destination = nats.create("secured").replace("nats://", "tls://shop:PASSWORD@");
    nats.kill();
    let file = nats.directory.path().join("nats.conf");
    let secured = "tls { cert_file: 'server.pem', key_file: 'server.key', ca_file: 'ca.pem', verify: true, timeout: 180 }
        authorization { user: shop, password: hunter2, timeout: 180 }";
    std::fs::write(&file, std::fs::read_to_string(&file).unwrap() + secured).unwrap();
    nats.restart();
    suite::needs_trust_a_certificate_and_the_password(&destination, nats.directory.path());
}

#[test]
fn a_key_is_the_rows_values_through_a_rename_and_hides_what_bodies_hide() {
    let nats = Nats::start("");
    let destination = nats.create("keyed");
    let key_after = |world: &World, sql: &str| {
        world.sql(sql);
        world.once();
        nats.take("keyed").pop().unwrap().key.unwrap()
    };
    let world = world_with(&destination, "ordered_by: [id, v], timeout: 2m");
    assert_eq!(key_after(&world, "INSERT INTO t VALUES (7, 'a')"), r#"[7,"a"]"#);
    assert_eq!(key_after(&world, "ALTER TABLE t RENAME v TO w; DELETE FROM t"), r#"[7,"a"]"#);

    let world = world_with(&destination, "ordered_by: [v], exclude: [v], timeout: 2m");
    let hashed = key_after(&world, "INSERT INTO t (v) VALUES ('secret')");
    assert!(hashed.len() == 16 && hex::decode(&hashed).is_ok(), "{hashed}");
    assert_eq!(key_after(&world, "INSERT INTO t (v) VALUES ('secret')"), hashed);
}

#[test]
fn schedules_and_notices_go_to_a_queue_and_a_pause_and_a_rate_limit_hold() {
    let (nats, world) = (Nats::start(""), World::new());
    let (nightly, notices) = (nats.create("nightly"), nats.create("notices"));
    world.configure(&format!(
        "schedules: {{ nightly: {{ {nightly}, timeout: 2m, rate_limit: 0.001 }},
            lost: {{ url: 'http://127.0.0.1:{}', retry: {{ max_attempts: 1 }} }} }}, notices: {{ {notices}, timeout: 2m }}",
        free_port().unwrap()
    ));
    let engine = world.start();
    world.run("pause nightly").ok();
    world.sql("SELECT ge.schedule(name, now()) FROM unnest('{nightly, nightly, nightly, lost}'::text[]) name");
    assert_has(found("a notice", || nats.take("notices").pop()).message.body(), &["lost"]);
    assert_eq!(nats.take("nightly").len(), 0);
    world.run("resume nightly").ok();
    let delivered = r#"outcome="delivered""#;
    eventually("the metric", || engine.metric("deliveries_total", delivered) >= 2.0);
    engine.stop();
    assert_eq!(nats.take("nightly").len(), 1);
}
