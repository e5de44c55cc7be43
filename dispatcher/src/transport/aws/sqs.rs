//! SQS takes `SendMessageBatch` as JSON.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::batch::{AwsEndpoint, Entry, Fault, Results, Service};

#[derive(Debug, Clone)]
pub struct Sqs {
    pub queue_url: String,
    pub endpoint: AwsEndpoint,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Reply {
    successful: Vec<Success>,
    failed: Vec<Fault>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Success {
    id: String,
}

impl Service for Sqs {
    const NAME: &str = "SQS";
    const HEADERS: &[(&str, &str)] = &[
        ("content-type", "application/x-amz-json-1.0"),
        ("x-amz-target", "AmazonSQS.SendMessageBatch"),
    ];
    const BYTES_PER_CALL: usize = 1 << 20;

    fn endpoint(&self) -> &AwsEndpoint {
        &self.endpoint
    }

    fn is_fifo(&self) -> bool {
        self.queue_url.ends_with(".fifo")
    }

    fn write(&self, entries: &[Entry<'_>]) -> String {
        let entries = Value::from_iter(entries.iter().enumerate().map(entry_json));
        json!({ "QueueUrl": self.queue_url, "Entries": entries }).to_string()
    }

    fn read_results(body: &str) -> Option<Results> {
        let Reply { successful, failed } = serde_json::from_str(body).ok()?;
        Some(Results { successful: successful.into_iter().map(|entry| entry.id).collect(), failed })
    }

    fn read_error(body: &str) -> Option<Fault> {
        let error: Value = serde_json::from_str(body).ok()?;
        let message = error["message"].as_str().or(error["Message"].as_str()).map(String::from);
        Some(Fault { id: String::new(), code: error["__type"].as_str()?.into(), message })
    }
}

fn entry_json((index, entry): (usize, &Entry<'_>)) -> Value {
    let attributes = Map::from_iter(entry.attributes.iter().map(|header| {
        (header.name().into(), json!({ "DataType": "String", "StringValue": header.value() }))
    }));
    let mut written = json!({ "Id": index.to_string(), "MessageBody": entry.body, "MessageAttributes": attributes });
    if let Some(group) = &entry.group {
        written["MessageGroupId"] = json!(group);
    }
    if let Some(id) = entry.deduplication_id {
        written["MessageDeduplicationId"] = json!(id);
    }
    written
}
