//! SNS takes `PublishBatch` as a form, and answers in XML.

use serde::Deserialize;
use url::form_urlencoded::Serializer;

use super::batch::{AwsEndpoint, Entry, Fault, Results, Service};

#[derive(Debug, Clone)]
pub struct Sns {
    pub topic_arn: String,
    pub endpoint: AwsEndpoint,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Reply {
    publish_batch_result: BatchResult,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct BatchResult {
    #[serde(default)]
    successful: List<Success>,
    #[serde(default)]
    failed: List<Fault>,
}

#[derive(Default, Deserialize)]
struct List<T> {
    #[serde(default = "Vec::new")]
    member: Vec<T>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Success {
    id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ErrorReply {
    error: Fault,
}

impl Service for Sns {
    const NAME: &str = "SNS";
    const HEADERS: &[(&str, &str)] =
        &[("content-type", "application/x-www-form-urlencoded; charset=utf-8")];
    /// A topic can be set to take more.
    const BYTES_PER_CALL: usize = 256 << 10;

    fn endpoint(&self) -> &AwsEndpoint {
        &self.endpoint
    }

    fn is_fifo(&self) -> bool {
        self.topic_arn.ends_with(".fifo")
    }

    fn write(&self, entries: &[Entry<'_>]) -> String {
        let mut form = Serializer::new(String::new());
        form.append_pair("Action", "PublishBatch").append_pair("Version", "2010-03-31");
        form.append_pair("TopicArn", &self.topic_arn);
        for (index, entry) in entries.iter().enumerate() {
            let mut add = |name: &str, value: &str| {
                form.append_pair(
                    &format!("PublishBatchRequestEntries.member.{}.{name}", index + 1),
                    value,
                );
            };
            add("Id", &index.to_string());
            add("Message", entry.body);
            if let Some(group) = &entry.group {
                add("MessageGroupId", group);
            }
            if let Some(id) = entry.deduplication_id {
                add("MessageDeduplicationId", id);
            }
            for (number, header) in (1..).zip(&entry.attributes) {
                let attribute = format!("MessageAttributes.entry.{number}");
                add(&format!("{attribute}.Name"), header.name());
                add(&format!("{attribute}.Value.DataType"), "String");
                add(&format!("{attribute}.Value.StringValue"), header.value());
            }
        }
        form.finish()
    }

    fn read_results(body: &str) -> Option<Results> {
        let result = quick_xml::de::from_str::<Reply>(body).ok()?.publish_batch_result;
        let successful = result.successful.member.into_iter().map(|entry| entry.id).collect();
        Some(Results { successful, failed: result.failed.member })
    }

    fn read_error(body: &str) -> Option<Fault> {
        Some(quick_xml::de::from_str::<ErrorReply>(body).ok()?.error)
    }
}
