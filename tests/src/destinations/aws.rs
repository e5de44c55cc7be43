//! `moto` stands in for AWS. It keeps its queues in memory, so it is a front of ours that goes down.

use std::process::Command;
use std::sync::{Arc, Mutex};

use graphpg_events_pg::throwaway::free_port;

use super::suite::{self, Arrival, ONE_ATTEMPT, Server, world_with};
use crate::support::*;

const ACCOUNT: &str = "123456789012";

/// What the front does with a call, given a way to pass it on.
type Meddler = Box<dyn Fn(&Request, &dyn Fn(&[u8]) -> (u16, String)) -> Reply + Send>;

pub(crate) struct Moto {
    url: String,
    /// The engine's calls go through this.
    pub front: Receiver,
    meddler: Arc<Mutex<Option<Meddler>>>,
    _process: Daemon,
}

impl Moto {
    pub(crate) fn start() -> Self {
        let port = free_port().unwrap();
        let mut command = Command::new(python_tool("moto_server"));
        command
            .args(["-H", "127.0.0.1", "-p", &port.to_string()])
            .env("AWS_EC2_METADATA_DISABLED", "true");
        let (_process, url) = (Daemon::spawn(&mut command), format!("http://127.0.0.1:{port}"));
        wait_until_it_listens(port);
        let meddler = Arc::<Mutex<Option<Meddler>>>::default();
        let (behind, meddling) = (url.clone(), meddler.clone());
        // The lock also gives moto one call at a time, since its queues have none.
        let front = Receiver::new(move |request| {
            let pass_on = |body: &[u8]| {
                let mut headers = request.headers.clone();
                headers.remove("content-length");
                let reply =
                    http().post(&behind).headers(headers).body(body.to_vec()).send().unwrap();
                (reply.status().as_u16(), reply.text().unwrap())
            };
            match &*meddling.lock().unwrap() {
                Some(meddle) => meddle(request, &pass_on),
                None => {
                    let (status, body) = pass_on(&request.bytes);
                    Reply::with(status, "", body.as_bytes())
                }
            }
        });
        Self { url, front, meddler, _process }
    }

    fn meddle(&self, meddler: Option<Meddler>) {
        *self.meddler.lock().unwrap() = meddler;
    }

    /// moto tells the services apart by the scope of a signature.
    fn post(&self, service: &str) -> reqwest::blocking::RequestBuilder {
        let scope =
            format!("AWS4-HMAC-SHA256 Credential=id/20260101/eu-west-1/{service}/aws4_request");
        http().post(&self.url).header("authorization", scope)
    }

    fn sqs(&self, action: &str, body: Value) -> Value {
        let request = self.post("sqs").header("x-amz-target", format!("AmazonSQS.{action}"));
        let reply = request
            .header("content-type", "application/x-amz-json-1.0")
            .body(body.to_string())
            .send();
        serde_json::from_str(&reply.unwrap().error_for_status().unwrap().text().unwrap()).unwrap()
    }

    fn form(&self, service: &str, fields: &[(&str, &str)]) -> String {
        self.post(service).form(fields).send().unwrap().error_for_status().unwrap().text().unwrap()
    }

    /// Returns the queue's URL.
    pub(crate) fn create_queue(&self, name: &str) -> String {
        let attributes =
            if name.ends_with(".fifo") { json!({ "FifoQueue": "true" }) } else { json!({}) };
        self.sqs("CreateQueue", json!({ "QueueName": name, "Attributes": attributes }));
        format!("{}/{ACCOUNT}/{name}", self.front.url)
    }

    fn sqs_destination(&self, name: &str) -> String {
        format!("sqs: {{ queue_url: '{}', region: eu-west-1 }}", self.create_queue(name))
    }

    /// Makes a topic, and a queue of the same name that gets its messages as they are.
    fn sns_destination(&self, name: &str) -> String {
        self.create_queue(name);
        let [topic, queue] =
            ["sns", "sqs"].map(|service| format!("arn:aws:{service}:eu-west-1:{ACCOUNT}:{name}"));
        let attribute =
            |key, value| [("Attributes.entry.1.key", key), ("Attributes.entry.1.value", value)];
        let is_fifo = name.ends_with(".fifo").to_string();
        self.form(
            "sns",
            &[&[("Action", "CreateTopic"), ("Name", name)][..], &attribute("FifoTopic", &*is_fifo)]
                .concat(),
        );
        let subscription = [
            ("Action", "Subscribe"),
            ("TopicArn", &*topic),
            ("Protocol", "sqs"),
            ("Endpoint", &*queue),
        ];
        self.form("sns", &[&subscription[..], &attribute("RawMessageDelivery", "true")].concat());
        format!("sns: {{ topic_arn: '{topic}', endpoint_url: '{}' }}", self.front.url)
    }

    /// Takes the queue's messages, as SQS describes them.
    pub(crate) fn receive(&self, name: &str) -> Vec<Value> {
        let (url, mut all) = (format!("{}/{ACCOUNT}/{name}", self.url), Vec::new());
        loop {
            let wanted = json!({ "QueueUrl": url, "MaxNumberOfMessages": 10, "AttributeNames": ["All"], "MessageAttributeNames": ["All"] });
            let messages = self.sqs("ReceiveMessage", wanted)["Messages"]
                .as_array()
                .cloned()
                .unwrap_or_default();
            if messages.is_empty() {
                return all;
            }
            let entries = messages
                .iter()
                .map(|it| json!({ "Id": it["MessageId"], "ReceiptHandle": it["ReceiptHandle"] }));
            self.sqs(
                "DeleteMessageBatch",
                json!({ "QueueUrl": url, "Entries": Value::from_iter(entries) }),
            );
            all.extend(messages);
        }
    }
}

/// FIFO queues, or FIFO topics.
struct Fifo(Moto, fn(&Moto, &str) -> String);

impl Server for Fifo {
    // moto forgets an id with its message, and AWS only after five minutes. A test below looks at the ids.
    const DROPS_REPEATS: bool = false;

    fn create(&self, name: &str) -> String {
        self.1(&self.0, &format!("{name}.fifo"))
    }

    fn take(&self, name: &str) -> Vec<Arrival> {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let arrival = |message: &Value| {
            let attributes = message["MessageAttributes"].as_object().unwrap();
            let headers =
                attributes.iter().map(|(name, value)| (name.clone(), text(&value["StringValue"])));
            Arrival::new(
                headers.collect(),
                text(&message["Body"]).as_bytes(),
                Some(text(&message["Attributes"]["MessageGroupId"])),
            )
        };
        self.0.receive(&format!("{name}.fifo")).iter().map(arrival).collect()
    }

    /// Each call still arrives, and its reply is lost.
    fn kill(&mut self) {
        self.0.meddle(Some(Box::new(|request, pass_on| {
            pass_on(&request.bytes);
            Reply::Reset
        })));
    }

    fn restart(&mut self) {
        self.0.meddle(None);
    }
}

#[test]
fn sqs_behaves_as_every_kind() {
    suite::run(Fifo(Moto::start(), Moto::sqs_destination));
}

#[test]
fn sns_behaves_as_every_kind() {
    suite::run(Fifo(Moto::start(), Moto::sns_destination));
}

fn entries(call: &Request) -> Vec<Value> {
    call.json()["Entries"].as_array().unwrap().clone()
}

#[test]
fn calls_carry_ten_entries_within_the_limits_of_aws() {
    let moto = Moto::start();
    let world = world_with(&moto.sqs_destination("standard"), "timeout: 2m");
    world.insert(200);
    world.once();
    let calls = moto.front.take();
    assert_eq!(Vec::from_iter(calls.iter().map(|call| entries(call).len())), [10; 20]);
    // A standard queue refuses an id for repeats.
    assert_eq!(
        entries(&calls[0])[0]
            .get("MessageDeduplicationId")
            .or(entries(&calls[0])[0].get("MessageGroupId")),
        None
    );

    world.sql("INSERT INTO t (v) SELECT repeat('x', 300000) FROM generate_series(1, 10)");
    assert_eq!(world.once().sql("SELECT DISTINCT status, attempts FROM ge.event"), "delivered|1");
    assert_eq!(moto.front.take().iter().map(|call| entries(call).len()).max(), Some(3));

    let world = world_with(&moto.sns_destination("topic"), "timeout: 2m");
    world.sql("INSERT INTO t (v) SELECT repeat('x', 100000) FROM generate_series(1, 4)");
    assert_eq!(world.once().sql("SELECT DISTINCT status, attempts FROM ge.event"), "delivered|1");
    assert!(moto.front.take().iter().all(|call| !call.body().contains("member.3.Id")));
}

#[test]
fn a_fifo_entry_has_a_valid_group_and_an_id_that_only_a_replay_changes() {
    let moto = Moto::start();
    let world = world_with(
        &moto.sqs_destination("ids.fifo"),
        &format!(r#"transform: "SELECT event #>> '{{new,v}}' AS key", {ONE_ATTEMPT}"#),
    );
    let sent_after = |sql: &str| {
        world.sql(sql);
        world.once();
        let entry = entries(&moto.front.take()[0]).remove(0);
        ["MessageGroupId", "MessageDeduplicationId"]
            .map(|name| entry[name].as_str().unwrap().to_owned())
    };
    let [group, id] = sent_after("INSERT INTO t DEFAULT VALUES");
    assert_eq!([&group, &id], [&world.sql("SELECT id FROM ge.event"); 2]);
    let lose_reply = "BEGIN; SET LOCAL session_replication_role = replica; UPDATE ge.event SET status = 'pending'; COMMIT";
    assert_eq!(sent_after(lose_reply)[1], id);
    let [_, replayed] = sent_after("SELECT ge.replay(ARRAY(SELECT id FROM ge.event))");
    assert_ne!(replayed, id);
    assert_eq!(sent_after(lose_reply)[1], replayed);
    for key in ["''", "'a b'", "'é'", "repeat('x', 129)"] {
        let [group, _] = sent_after(&format!("INSERT INTO t (v) VALUES ({key})"));
        assert_eq!(hex::decode(group).unwrap().len(), 32);
    }
}

#[test]
fn an_entry_that_fails_holds_back_its_key_and_no_other() {
    let moto = Moto::start();
    let world = world_with(
        &moto.sqs_destination("partial.fifo"),
        "ordered_by: [v], timeout: 2m, retry: { backoff: 1h }",
    );
    moto.meddle(Some(Box::new(|call, pass_on| {
        let (failing, others): (Vec<_>, Vec<_>) =
            entries(call).into_iter().partition(|it| it["MessageGroupId"] == "b");
        let mut reply: Value = serde_json::from_str(
            &pass_on(
                json!({ "QueueUrl": call.json()["QueueUrl"], "Entries": others })
                    .to_string()
                    .as_bytes(),
            )
            .1,
        )
        .unwrap();
        reply["Failed"] = failing
            .iter()
            .map(|it| json!({ "Id": it["Id"], "Code": "InternalError", "SenderFault": false }))
            .collect();
        Reply::with(200, "", reply.to_string().as_bytes())
    })));
    world.sql("INSERT INTO t (v) SELECT unnest('{a, b, c, a, b, c}'::text[])");
    assert_eq!(
        world.once().sql("SELECT content::json #>> '{new,v}', status, attempts, last_error FROM ge.event ORDER BY 1, id"),
        "a|delivered|1|\na|delivered|1|\nb|pending|1|SQS answered InternalError: \nb|pending|0|\nc|delivered|1|\nc|delivered|1|"
    );
}

#[test]
fn only_a_listed_entry_is_delivered_and_one_that_spoils_its_call_fails_alone() {
    let moto = Moto::start();
    let world = world_with(&moto.sns_destination("partial"), ONE_ATTEMPT);
    moto.meddle(Some(Box::new(|_, _| {
        Reply::with(200, "", br#"<PublishBatchResponse xmlns="http://sns.amazonaws.com/doc/2010-03-31/"><PublishBatchResult>
            <Failed><member><Code>InternalError</Code><Id>1</Id><Message>a &amp; b</Message><SenderFault>false</SenderFault></member></Failed>
            <Successful><member><Id>0</Id><MessageId>m</MessageId></member></Successful></PublishBatchResult></PublishBatchResponse>"#)
    })));
    world.insert(3);
    let errors = "SELECT status, last_error FROM ge.event ORDER BY id";
    assert_eq!(
        world.once().sql(errors),
        "delivered|\ndead|SNS answered InternalError: a & b\ndead|the reply of SNS does not mention it"
    );

    let world = world_with(&moto.sqs_destination("spoiled"), ONE_ATTEMPT);
    moto.meddle(Some(Box::new(|call, pass_on| {
        let refusal =
            json!({ "__type": "com.amazonaws.sqs#InvalidMessageContents", "message": "U+FFFF" });
        let (status, body) = if call.body().contains('\u{ffff}') {
            (400, refusal.to_string())
        } else {
            pass_on(&call.bytes)
        };
        Reply::with(status, "", body.as_bytes())
    })));
    world.sql("INSERT INTO t (v) VALUES ('a'), (chr(65535)), ('c')");
    assert_eq!(
        world.once().sql(errors),
        "delivered|\ndead|SQS answered InvalidMessageContents: U+FFFF\ndelivered|"
    );
}

#[test]
fn credentials_come_as_in_the_tools_of_aws_and_sign_each_call() {
    let moto = Moto::start();
    let destinations = [moto.sqs_destination("signed"), moto.sns_destination("signed-topic")];
    let policy = json!({ "Version": "2012-10-17", "Statement": [{ "Effect": "Allow", "Action": "*", "Resource": "*" }] });
    moto.form("iam", &[("Action", "CreateUser"), ("UserName", "shop")]);
    moto.form(
        "iam",
        &[
            ("Action", "PutUserPolicy"),
            ("UserName", "shop"),
            ("PolicyName", "all"),
            ("PolicyDocument", &policy.to_string()),
        ],
    );
    let created = moto.form("iam", &[("Action", "CreateAccessKey"), ("UserName", "shop")]);
    let [id, key] = ["<AccessKeyId>", "<SecretAccessKey>"]
        .map(|tag| created.split(tag).nth(1).unwrap().split('<').next().unwrap());
    // From here on, moto checks signatures.
    http().post(format!("{}/moto-api/reset-auth", moto.url)).body("0").send().unwrap();

    let error_with = |destination: &str, variables: &[(&str, &str)]| {
        let world = world_with(destination, ONE_ATTEMPT);
        world.write(".env", "");
        world.write(
            "profiles",
            format!("[shop]\naws_access_key_id = {id}\naws_secret_access_key = {key}\n"),
        );
        world.insert(1);
        Finished::run(world.command("run --once").envs(variables.iter().copied())).ok();
        world.sql("SELECT concat(last_error) FROM ge.event")
    };
    for destination in &destinations {
        assert_eq!(
            error_with(destination, &[("AWS_ACCESS_KEY_ID", id), ("AWS_SECRET_ACCESS_KEY", key)]),
            ""
        );
        assert_has(
            &error_with(
                destination,
                &[("AWS_ACCESS_KEY_ID", id), ("AWS_SECRET_ACCESS_KEY", "wrong")],
            ),
            &["answered"],
        );
    }
    assert_has(&error_with(&destinations[0], &[]), &["there are no AWS credentials"]);
    assert_eq!(
        error_with(
            &destinations[0],
            &[("AWS_SHARED_CREDENTIALS_FILE", "profiles"), ("AWS_PROFILE", "shop")]
        ),
        ""
    );

    let role = json!({ "AccessKeyId": "ASIAROLE", "SecretAccessKey": "key", "Token": "the-session-token", "Expiration": "2100-01-01T00:00:00Z" });
    let container = Receiver::new(move |_| Reply::with(200, "", role.to_string().as_bytes()));
    moto.meddle(Some(Box::new(|call, _| {
        let seen = format!(
            "{} {}",
            &call.header("authorization")[28..36],
            call.header("x-amz-security-token")
        );
        Reply::with(
            403,
            "",
            json!({ "__type": "InvalidSignatureException", "message": seen })
                .to_string()
                .as_bytes(),
        )
    })));
    assert_eq!(
        error_with(&destinations[0], &[("AWS_CONTAINER_CREDENTIALS_FULL_URI", &container.url)]),
        "SQS answered InvalidSignatureException: ASIAROLE ********"
    );
}
