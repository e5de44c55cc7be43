//! No registry that the tests use has Apache Kafka. So the broker is librdkafka's mock, and `kcat` reads it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use super::suite::{self, Arrival, ONE_ATTEMPT, Server, error_of_next, world_with};
use crate::support::*;

struct Kafka {
    process: RefCell<Child>,
    answers: RefCell<Lines<BufReader<ChildStdout>>>,
    address: String,
    /// The next offset to read, by topic and partition.
    offsets: RefCell<HashMap<(String, u64), u64>>,
}

impl Kafka {
    fn start(certificates: Option<&Path>) -> Self {
        let mut command = Command::new(python_tool("python"));
        command.arg(project_path("tests/kafka/cluster.py")).args(certificates);
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut answers = BufReader::new(process.stdout.take().unwrap()).lines();
        let address = format!("127.0.0.1:{}", answers.next().unwrap().unwrap());
        Self {
            process: process.into(),
            answers: answers.into(),
            address,
            offsets: RefCell::default(),
        }
    }

    fn tell(&self, command: &str) {
        writeln!(self.process.borrow_mut().stdin.as_mut().unwrap(), "{command}").unwrap();
        assert_eq!(self.answers.borrow_mut().next().unwrap().unwrap(), "done");
    }

    fn kcat(&self, topic: &str) -> Command {
        let mut kcat = Command::new(tool("kcat"));
        kcat.args(["-b", &self.address, "-t", topic, "-m", "180", "-X", "fetch.wait.max.ms=1"]);
        kcat
    }

    fn records(&self, topic: &str) -> Vec<Value> {
        let read = Finished::run(self.kcat(topic).args(["-C", "-J", "-e", "-q"])).ok();
        read.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Drop for Kafka {
    fn drop(&mut self) {
        self.process.get_mut().kill().ok();
        self.process.get_mut().wait().ok();
    }
}

impl Server for Kafka {
    const DROPS_REPEATS: bool = false;

    fn create(&self, name: &str) -> String {
        self.tell(&format!("create {name}"));
        format!("kafka: {{ brokers: '{}', topic: {name} }}", self.address)
    }

    fn take(&self, name: &str) -> Vec<Arrival> {
        let mut arrivals = Vec::new();
        for record in self.records(name) {
            let mut offsets = self.offsets.borrow_mut();
            let next =
                offsets.entry((name.into(), record["partition"].as_u64().unwrap())).or_default();
            if record["offset"] == *next {
                *next += 1;
                let text = |value: &Value| value.as_str().unwrap().to_owned();
                let headers = record["headers"]
                    .as_array()
                    .unwrap()
                    .chunks(2)
                    .map(|pair| (text(&pair[0]), text(&pair[1])));
                let key = record["key"].as_str().map(String::from);
                arrivals.push(Arrival::new(
                    headers.collect(),
                    text(&record["payload"]).as_bytes(),
                    key,
                ));
            }
        }
        arrivals
    }

    fn kill(&mut self) {
        self.tell("down");
    }

    fn restart(&mut self) {
        self.tell("up");
    }
}

#[test]
fn behaves_as_every_kind() {
    suite::run(Kafka::start(None));
}

#[test]
fn a_key_goes_to_the_partition_that_javas_client_would_choose() {
    let kafka = Kafka::start(None);
    let world = world_with(&kafka.create("ours"), "ordered_by: [v], timeout: 2m");
    world.sql("INSERT INTO t (v) SELECT repeat('é', g % 5) || g FROM generate_series(1, 60) g");
    world.write("keys", world.once().sql("SELECT v || ':x' FROM t") + "\n");
    kafka.create("theirs");
    // This is librdkafka's name for the partitioner of Java's client.
    let like_java = ["-P", "-K:", "-X", "partitioner=murmur2_random", "-l"];
    Finished::run(kafka.kcat("theirs").args(like_java).arg(world.directory.path().join("keys")))
        .ok();

    let [ours, theirs] = ["ours", "theirs"].map(|topic| {
        HashMap::<_, _>::from_iter(
            kafka.records(topic).iter().map(|it| (it["key"].clone(), it["partition"].clone())),
        )
    });
    assert_eq!((ours.len(), &ours), (60, &theirs));
}

#[test]
fn a_refusal_fails_the_attempt_with_its_cause() {
    const TOPIC_AUTHORIZATION_FAILED: u8 = 29;
    let kafka = Kafka::start(None);
    let world = world_with(&kafka.create("guarded"), ONE_ATTEMPT);
    kafka.tell(&format!("fail {TOPIC_AUTHORIZATION_FAILED}"));
    assert_has(&error_of_next(&world), &["Kafka did not take it", "TopicAuthorizationFailed"]);
    assert_eq!(error_of_next(&world), "");
}

#[test]
fn delivery_goes_on_after_an_error_that_ends_a_producer() {
    const CLUSTER_AUTHORIZATION_FAILED: u8 = 31;
    let kafka = Kafka::start(None);
    let world = world_with(&kafka.create("ended"), suite::QUICK_RETRIES);
    let _engine = world.start();
    kafka.tell(&format!("fail {CLUSTER_AUTHORIZATION_FAILED}"));
    world.insert(1);
    world.until("SELECT status, attempts > 1 FROM ge.event", "delivered|t");
}

#[test]
fn waiting_in_vain_for_a_topic_is_a_timeout() {
    let kafka = Kafka::start(None);
    let destination = kafka.create("other").replace("other", "missing");
    let world = world_with(&destination, &format!("timeout: 2s, {}", suite::QUICK_RETRIES));
    let _engine = world.start();
    world.insert(1);
    world.until(
        "SELECT last_error FROM ge.event",
        "timeout: Kafka does not have this topic: create it",
    );
}

#[test]
fn tls_and_sasl() {
    let certificates = tempfile::tempdir().unwrap();
    suite::write_certificates(certificates.path());
    let kafka = Kafka::start(Some(certificates.path()));
    let security = ", tls: true, sasl: { mechanism: PLAIN, username: shop, password: PASSWORD } }";
    let destination = kafka.create("secured").replace(" }", security);
    suite::needs_trust_a_certificate_and_the_password(&destination, certificates.path());
    let trusting_nobody = world_with(&destination, ONE_ATTEMPT);
    assert_has(&error_of_next(&trusting_nobody), &["set `delivery.ca_file`"]);
}
