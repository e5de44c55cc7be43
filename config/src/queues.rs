//! The keys `sqs`, `sns`, `kafka`, `nats` and `amqp` each give a destination a queue. They are checked here.
//!
//! A command that delivers nothing allows their variables to be unset, so no check refuses the stand-in for one.

use graphpg_events_dispatcher::{
    Amqp, AwsEndpoint, Kafka, Nats, QueueSettings, Route, Sasl, SaslMechanism, Sns, Sqs,
};
use secrecy::ExposeSecret;

use crate::error::Mistake;
use crate::file;
use crate::reader::STAND_IN;
use crate::source::{Secrets, Source};
use crate::values::{Hidden, Text, Url};

pub(crate) const KEYS: [&str; 5] = ["sqs", "sns", "kafka", "nats", "amqp"];
const KEYS_OF_URL: [&str; 3] = ["method", "oauth2", "reply_must_match"];
const MAX_AWS_ATTRIBUTES: usize = 10;

/// Takes the destination's queue out of its keys, unless it has a URL.
pub(crate) fn take(
    keys: &mut file::Destination,
    source: &Source<'_>,
) -> Result<Option<QueueSettings>, Mistake> {
    let set = keys.destination_keys_set();
    let mut targets = set.iter().filter(|key| **key == "url" || KEYS.contains(key));
    let Some(target) = targets.next() else {
        let problem = format!("the key `url` is missing: add it, or one of {}", KEYS.join(", "));
        return Err(Mistake::at(&[], problem));
    };
    if let Some(second) = targets.next() {
        return Err(Mistake::at(
            &[second],
            format!("this does not go with `{target}`: remove one"),
        ));
    }
    let queue = if let Some(keys) = keys.sqs.take() {
        sqs(keys, source).map(QueueSettings::Sqs)
    } else if let Some(keys) = keys.sns.take() {
        sns(keys, source).map(QueueSettings::Sns)
    } else if let Some(keys) = keys.kafka.take() {
        kafka(keys).map(QueueSettings::Kafka)
    } else if let Some(keys) = keys.nats.take() {
        nats(keys).map(QueueSettings::Nats)
    } else if let Some(keys) = keys.amqp.take() {
        amqp(keys).map(QueueSettings::Amqp)
    } else {
        return Ok(None);
    };
    if let Some(key) = set.iter().find(|key| KEYS_OF_URL.contains(key)) {
        return Err(Mistake::at(&[key], "this applies only to `url`: remove it"));
    }
    queue.map(Some).map_err(|mistake| mistake.under(&[target]))
}

/// AWS has rules of its own for the attributes that headers become.
pub(crate) fn check_headers(queue: &QueueSettings, route: &Route) -> Result<(), Mistake> {
    if !matches!(queue, QueueSettings::Sqs(_) | QueueSettings::Sns(_)) {
        return Ok(());
    }
    let count = route.header_count();
    if count > MAX_AWS_ATTRIBUTES {
        let problem = format!(
            "with ours, a message can have {count} headers, and AWS takes ten: remove some"
        );
        return Err(Mistake::at(&["headers"], problem));
    }
    for name in &route.header_names {
        let is_reserved = ["aws.", "amazon."].iter().any(|it| name.to_lowercase().starts_with(it));
        if is_reserved || !is_word(name, 256) || name.split('.').any(str::is_empty) {
            let problem = "AWS takes only letters, digits, _, - and single dots, and nothing under `AWS.`: rename it";
            return Err(Mistake::at(&["headers", name], problem));
        }
    }
    Ok(())
}

fn sqs(keys: file::Sqs, source: &Source<'_>) -> Result<Sqs, Mistake> {
    let queue_url = parsed(&keys.queue_url, "queue_url")?;
    // The host is sqs.REGION.amazonaws.com, perhaps under a VPC endpoint's name, or REGION.queue.amazonaws.com.
    let labels = Vec::from_iter(queue_url.host_str().unwrap_or_default().split('.'));
    let in_host = labels.windows(3).find_map(|labels| match *labels {
        ["sqs" | "sqs-fips", region, "amazonaws" | "api" | "vpce"]
        | [region, "queue", "amazonaws"] => Some(region),
        _ => None,
    });
    let is_unset = keys.queue_url.0.expose_secret() == STAND_IN;
    let region = region(keys.region, in_host.or(is_unset.then_some("unset")), source)?;
    let usual = format!("{}/", queue_url.origin().ascii_serialization());
    let url = endpoint_url(keys.endpoint_url, "SQS", usual, source)?;
    Ok(Sqs {
        queue_url: queue_url.as_str().trim_end_matches('/').into(),
        endpoint: AwsEndpoint { url, region },
    })
}

fn sns(keys: file::Sns, source: &Source<'_>) -> Result<Sns, Mistake> {
    let Text(topic_arn) = keys.topic_arn;
    let in_arn = match Vec::from_iter(topic_arn.split(':'))[..] {
        ["arn", _, "sns", region, _, topic] if is_word(topic, 256) => region,
        _ if topic_arn == STAND_IN => "unset",
        _ => return Err(Mistake::at(&["topic_arn"], "expected arn:aws:sns:REGION:ACCOUNT:TOPIC")),
    };
    let region = region(keys.region, Some(in_arn), source)?;
    let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
    let url =
        endpoint_url(keys.endpoint_url, "SNS", format!("https://sns.{region}.{domain}/"), source)?;
    Ok(Sns { topic_arn, endpoint: AwsEndpoint { url, region } })
}

fn region(
    written: Option<Text>,
    of_queue: Option<&str>,
    source: &Source<'_>,
) -> Result<String, Mistake> {
    let variable = || ["AWS_REGION", "AWS_DEFAULT_REGION"].into_iter().find_map(source.variable);
    match written.map(|text| text.0).or(of_queue.map(String::from)).or_else(variable) {
        Some(region) if is_word(&region, 64) => Ok(region),
        Some(region) if region == STAND_IN => Ok("unset".into()),
        None if source.secrets == Secrets::Unneeded => Ok("unset".into()),
        _ => Err(Mistake::at(&["region"], "this needs a region such as eu-west-1: give one")),
    }
}

fn endpoint_url(
    written: Option<Url>,
    service: &str,
    usual: String,
    source: &Source<'_>,
) -> Result<url::Url, Mistake> {
    let names = [format!("AWS_ENDPOINT_URL_{service}"), "AWS_ENDPOINT_URL".into()];
    let implied = || names.iter().find_map(|name| (source.variable)(name)).unwrap_or(usual);
    parsed(&written.unwrap_or_else(|| Url(implied().into())), "endpoint_url")
}

fn parsed(Url(url): &Url, key: &str) -> Result<url::Url, Mistake> {
    Route::check_url(url.expose_secret()).map_err(|error| Mistake::at(&[key], error))
}

fn kafka(keys: file::Kafka) -> Result<Kafka, Mistake> {
    let listed = keys.brokers.0.iter().flat_map(|Hidden(list)| list.expose_secret().split(','));
    let brokers = Vec::from_iter(listed.map(|broker| broker.trim().to_owned()));
    let is_address = |broker: &String| {
        broker.rsplit_once(':').is_some_and(|(host, port)| {
            url::Host::parse(host).is_ok() && port.parse::<u16>().is_ok()
        })
    };
    if !brokers.iter().all(|broker| is_address(broker) || broker == STAND_IN) {
        return Err(Mistake::at(
            &["brokers"],
            "expected host:port with no scheme, such as kafka.internal:9092",
        ));
    }
    let Text(topic) = keys.topic;
    if !is_word(&topic, 249) && topic != STAND_IN {
        return Err(Mistake::at(
            &["topic"],
            "a topic's name has up to 249 of A-Z, a-z, 0-9, ., _ and -",
        ));
    }
    let sasl = keys.sasl.map(sasl).transpose()?;
    Ok(Kafka { brokers, topic, tls: keys.tls.is_some_and(|tls| tls.0), sasl })
}

fn sasl(keys: file::Sasl) -> Result<Sasl, Mistake> {
    let mechanism = match &*keys.mechanism.0.to_lowercase().replace('_', "-") {
        "plain" | STAND_IN => SaslMechanism::Plain,
        "scram-sha-256" => SaslMechanism::ScramSha256,
        "scram-sha-512" => SaslMechanism::ScramSha512,
        _ => {
            let problem = "expected one of plain, scram-sha-256 and scram-sha-512";
            return Err(Mistake::at(&["sasl", "mechanism"], problem));
        }
    };
    Ok(Sasl { mechanism, username: keys.username.0, password: keys.password.0 })
}

fn nats(
    file::Nats { url: Hidden(url), subject: Text(subject) }: file::Nats,
) -> Result<Nats, Mistake> {
    let is_token =
        |token: &str| !matches!(token, "" | "*" | ">") && !token.contains(char::is_whitespace);
    if !subject.split('.').all(is_token) {
        return Err(Mistake::at(
            &["subject"],
            "expected words joined by dots, with no space and no wildcard",
        ));
    }
    Nats::new(&url.expose_secret().replace(STAND_IN, "nats://unset.invalid"), &subject).ok_or_else(
        || {
            Mistake::at(
                &["url"],
                "expected a URL such as nats://nats.internal:4222, or one with tls://",
            )
        },
    )
}

fn amqp(
    file::Amqp { url: Hidden(url), exchange, routing_key }: file::Amqp,
) -> Result<Amqp, Mistake> {
    for (key, value) in [("exchange", &exchange), ("routing_key", &routing_key)] {
        if value.as_ref().is_some_and(|value| value.len() > 255) {
            return Err(Mistake::at(&[key], "this is longer than the limit of 255 bytes"));
        }
    }
    let url = url.expose_secret().replace(STAND_IN, "amqp://unset.invalid");
    Amqp::new(&url, exchange.unwrap_or_default(), routing_key).ok_or_else(|| {
        Mistake::at(
            &["url"],
            "expected a URL such as amqp://user:password@rabbit.internal, or one with amqps://",
        )
    })
}

fn is_word(text: &str, max_bytes: usize) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    (1..=max_bytes).contains(&text.len()) && text.chars().all(is_allowed)
}
