use std::path::Path;
use std::process::Command;

use graphpg_events_pg::throwaway::free_port;
use lapin::options::{BasicGetOptions, ExchangeDeclareOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{Channel, Connection, ExchangeKind};
use tempfile::TempDir;

use super::suite::{self, Arrival, ONE_ATTEMPT, Server, error_of_next, world_with};
use crate::support::*;

/// Debian's own `rabbitmq-server` changes to the user and the files of the system's service.
const PLAIN_SCRIPT: &str = "/usr/lib/rabbitmq/bin/rabbitmq-server";

struct RabbitMq {
    process: Option<Daemon>,
    /// Erlang would otherwise start a name server that outlives the test.
    _names: Daemon,
    /// For AMQP, for AMQP over TLS, for Erlang, and for the name server.
    ports: [u16; 4],
    directory: TempDir,
}

impl RabbitMq {
    fn start() -> Self {
        let (directory, ports) =
            (tempfile::tempdir().unwrap(), [(); 4].map(|()| free_port().unwrap()));
        suite::write_certificates(directory.path());
        let [plain, tls, _, names] = ports;
        let at = directory.path().display();
        let settings = format!(
            "listeners.tcp.1 = 127.0.0.1:{plain}\nlisteners.ssl.1 = 127.0.0.1:{tls}\ndistribution.listener.interface = 127.0.0.1
            ssl_options.cacertfile = {at}/ca.pem\nssl_options.certfile = {at}/server.pem\nssl_options.keyfile = {at}/server.key
            ssl_options.verify = verify_peer\nssl_options.fail_if_no_peer_cert = true\ndefault_user = shop\ndefault_pass = hunter2
            max_message_size = 100000\nhandshake_timeout = 180000\nssl_handshake_timeout = 180000\n"
        );
        std::fs::write(directory.path().join("rabbitmq.conf"), settings).unwrap();
        let _names = Daemon::spawn(Command::new(tool("epmd")).args([
            "-address",
            "127.0.0.1",
            "-port",
            &names.to_string(),
        ]));
        wait_until_it_listens(names);
        let mut rabbit = Self { process: None, _names, ports, directory };
        rabbit.restart();
        rabbit
    }

    fn url(&self) -> String {
        format!("amqp://shop:hunter2@127.0.0.1:{}", self.ports[0])
    }

    fn with<T>(&self, work: impl AsyncFnOnce(Channel) -> T) -> T {
        block_on(async {
            let connection = Connection::connect(&self.url(), Default::default()).await.unwrap();
            work(connection.create_channel().await.unwrap()).await
        })
    }

    /// Makes a queue, and an exchange of the same name that routes these keys to it.
    fn create_with(&self, name: &str, keys: &str, arguments: FieldTable) -> String {
        self.with(async |channel| {
            let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
            channel
                .exchange_declare(name.into(), ExchangeKind::Topic, durable, Default::default())
                .await
                .unwrap();
            channel
                .queue_declare(name.into(), QueueDeclareOptions::durable(), arguments)
                .await
                .unwrap();
            channel
                .queue_bind(
                    name.into(),
                    name.into(),
                    keys.into(),
                    Default::default(),
                    Default::default(),
                )
                .await
                .unwrap();
        });
        format!("amqp: {{ url: '{}', exchange: {name} }}", self.url())
    }
}

impl Server for RabbitMq {
    const DROPS_REPEATS: bool = false;

    fn create(&self, name: &str) -> String {
        self.create_with(name, "#", FieldTable::default())
    }

    fn take(&self, name: &str) -> Vec<Arrival> {
        self.with(async |channel| {
            let mut arrivals = Vec::new();
            while let Some(message) =
                channel.basic_get(name.into(), BasicGetOptions { no_ack: true }).await.unwrap()
            {
                let properties = &message.properties;
                assert_eq!(*properties.delivery_mode(), Some(2));
                let table = properties.headers().as_ref().unwrap().inner();
                let mut headers = Vec::from_iter(table.iter().map(|(name, value)| {
                    (name.to_string(), value.as_long_string().unwrap().to_string())
                }));
                headers.push((
                    "content-type".into(),
                    properties.content_type().as_ref().unwrap().to_string(),
                ));
                arrivals.push(Arrival::new(
                    headers,
                    &message.data,
                    Some(message.routing_key.to_string()),
                ));
            }
            arrivals
        })
    }

    fn kill(&mut self) {
        self.process = None;
    }

    fn restart(&mut self) {
        let script = if Path::new(PLAIN_SCRIPT).exists() {
            PLAIN_SCRIPT.into()
        } else {
            tool("rabbitmq-server")
        };
        let (mut command, at) = (Command::new(script), self.directory.path());
        for (name, file) in [
            ("HOME", ""),
            ("RABBITMQ_CONFIG_FILE", "rabbitmq.conf"),
            ("RABBITMQ_CONF_ENV_FILE", "none"),
            ("RABBITMQ_ENABLED_PLUGINS_FILE", "plugins"),
            ("RABBITMQ_MNESIA_BASE", "data"),
            ("RABBITMQ_LOG_BASE", "log"),
        ] {
            command.env(name, at.join(file));
        }
        command
            .env("RABBITMQ_NODENAME", "rabbit@localhost")
            .env("RABBITMQ_LOGS", "-")
            .env("RABBITMQ_DIST_PORT", self.ports[2].to_string())
            .env("ERL_EPMD_PORT", self.ports[3].to_string())
            .env("ERL_EPMD_ADDRESS", "127.0.0.1")
            // With this, the script becomes the server, which can then be killed.
            .env("RUNNING_UNDER_SYSTEMD", "true");
        let process = Daemon::spawn(command.current_dir(at));
        process.says("Server startup complete");
        self.process = Some(process);
    }
}

#[test]
fn behaves_as_every_kind() {
    suite::run(RabbitMq::start());
}

/// The server takes long to start, so these share one.
#[test]
fn routing_refusals_limits_and_tls() {
    let rabbit = RabbitMq::start();
    only_the_messages_that_cannot_be_routed_fail(&rabbit);
    a_message_over_the_limit_is_found_among_those_of_its_call(&rabbit);

    let arguments = [
        ("x-max-length", AMQPValue::LongInt(1)),
        ("x-overflow", AMQPValue::LongString("reject-publish".into())),
    ];
    let arguments =
        std::collections::BTreeMap::from(arguments.map(|(name, value)| (name.into(), value)));
    let full = rabbit.create_with("full", "#", arguments.into());
    let world = world_with(&full, ONE_ATTEMPT);
    assert_eq!(error_of_next(&world), "");
    assert_has(&error_of_next(&world), &["a queue is full"]);
    let world = world_with(&full.replace("exchange: full", "exchange: gone"), ONE_ATTEMPT);
    assert_has(&error_of_next(&world), &["no exchange 'gone'"]);

    let with_slash = rabbit.create("long").replace("', exchange", "/', exchange");
    let world = world_with(&with_slash, &format!("ordered_by: [v], {ONE_ATTEMPT}"));
    world.sql("INSERT INTO t (v) VALUES (repeat('k', 256))");
    assert_eq!(world.once().sql("SELECT status, last_error FROM ge.event"), "delivered|");
    assert_eq!(rabbit.take("long")[0].key.as_ref().unwrap().len(), 64);

    let secured = format!(
        "amqp: {{ url: 'amqps://shop:PASSWORD@127.0.0.1:{}', routing_key: direct }}",
        rabbit.ports[1]
    );
    rabbit.create("direct");
    suite::needs_trust_a_certificate_and_the_password(&secured, rabbit.directory.path());
    assert_eq!(rabbit.take("direct").len(), 2);
}

fn only_the_messages_that_cannot_be_routed_fail(rabbit: &RabbitMq) {
    let destination = rabbit
        .create_with("routed", "bound", FieldTable::default())
        .replace(" }", ", routing_key: bound }");
    let keys = format!(
        r#"{ONE_ATTEMPT}, ordered_by: [id], transform: "SELECT event #>> '{{new,v}}' AS key""#
    );
    let world = world_with(&destination, &keys);
    world.sql("INSERT INTO t (v) SELECT CASE WHEN g % 3 = 0 THEN 'astray' WHEN g = 1 THEN repeat('k', 256) END FROM generate_series(1, 90) g");
    assert_eq!(
        world.once().sql("SELECT status, left(content::json #>> '{new,v}', 6), left(last_error, 27), count(*) FROM ge.event GROUP BY 1, 2, 3 ORDER BY 1, 2"),
        "dead|astray|RabbitMQ could not route it|30\ndead|kkkkkk|its routing key, its conten|1\ndelivered|||59"
    );
    assert_eq!(rabbit.take("routed").len(), 59);
}

fn a_message_over_the_limit_is_found_among_those_of_its_call(rabbit: &RabbitMq) {
    let world = world_with(&rabbit.create("limited"), ONE_ATTEMPT);
    world.sql("INSERT INTO t (v) SELECT repeat('x', CASE g WHEN 3 THEN 120000 ELSE 1 END) FROM generate_series(1, 30) g");
    assert_eq!(
        world.once().sql(
            "SELECT status, count(*), left(last_error, 43) FROM ge.event GROUP BY 1, 3 ORDER BY 1"
        ),
        "dead|1|the message is over the broker's size limit\ndelivered|29|"
    );
}
