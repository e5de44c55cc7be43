//! The sections `events.triggers`, `events.schedules` and `events.notices` are checked and added here.
//! Each entry is a destination with a URL or a queue, except for a trigger with `send`, which goes to tenants' endpoints.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use graphpg_events_cron::Cron;
use graphpg_events_dispatcher::{
    Additions, ConfiguredDestination, Policy, QueueSettings, RetryPolicy, Route, RouteError,
    RouteOptions, Signature, method,
};
use graphpg_events_filter::Filter;
use graphpg_events_http::Method;
use graphpg_events_outbox::NOTICES;
use graphpg_events_settings::{Limits, Schedule};
use graphpg_events_shape::{BodySettings, Format};
use graphpg_events_signer::{Scheme, Secret};
use graphpg_events_transform::{Output, Transform};
use secrecy::ExposeSecret;

use crate::bodies::{self, Sends};
use crate::config::Config;
use crate::error::Mistake;
use crate::settings::{HOUR, or_seconds, retry_policy};
use crate::source::Source;
use crate::values::{Hidden, Json, Rate, Text, Url};
use crate::{capture, credentials, file, headers, queues, rules, signatures};

const MAX_DESTINATIONS: usize = 1000;
const MAX_SECRETS: usize = 10;

const DEFAULT_RETRY: RetryPolicy = RetryPolicy {
    max_attempts: 10,
    backoff: Duration::from_secs(10),
    max_backoff: Duration::from_secs(HOUR),
};

/// One destination, as the file introduces it.
struct Entry<'a> {
    name: &'a str,
    /// The keys that lead to it.
    path: &'a [&'a str],
    source: &'a Source<'a>,
}

pub(crate) fn add_all(
    config: &mut Config,
    triggers: BTreeMap<String, file::Trigger>,
    schedules: BTreeMap<String, file::Schedule>,
    notices: Option<file::Destination>,
    source: &Source<'_>,
) -> Result<(), Mistake> {
    if triggers.len() + schedules.len() > MAX_DESTINATIONS {
        return Err(Mistake::at(
            &["events"],
            format!("there are more triggers and schedules than the limit of {MAX_DESTINATIONS}"),
        ));
    }
    for (name, trigger) in triggers {
        let entry = Entry { name: &name, path: &["events", "triggers", &name], source };
        add_trigger(config, &entry, trigger).map_err(|mistake| mistake.under(entry.path))?;
    }
    for (name, schedule) in schedules {
        let entry = Entry { name: &name, path: &["events", "schedules", &name], source };
        add_schedule(config, &entry, schedule).map_err(|mistake| mistake.under(entry.path))?;
    }
    if let Some(keys) = notices {
        let entry = Entry { name: NOTICES, path: &["events", "notices"], source };
        bodies::format(keys.format, Sends::Notices)
            .and_then(|format| add_destination(config, &entry, keys, format, None))
            .map_err(|mistake| mistake.under(entry.path))?;
    }
    Ok(())
}

fn add_trigger(
    config: &mut Config,
    entry: &Entry<'_>,
    mut keys: file::Trigger,
) -> Result<(), Mistake> {
    check_name(config, entry.name)?;
    let destination = keys.take_destination();
    let format = bodies::format(destination.format, Sends::Rows)?;
    let trigger = capture::trigger(entry.name, keys, format, &config.capture.rules)?;
    if trigger.send.is_some() {
        add_send_trigger(config, entry, destination)?;
    } else {
        add_destination(config, entry, destination, format, None)?;
    }
    config.capture.triggers.push(trigger);
    Ok(())
}

/// Notes a trigger that has `send`, and so may have none of a destination's keys but `transform`.
fn add_send_trigger(
    config: &mut Config,
    entry: &Entry<'_>,
    keys: file::Destination,
) -> Result<(), Mistake> {
    if let Some(key) = keys.destination_keys_set().into_iter().find(|key| *key != "transform") {
        return Err(Mistake::at(
            &[key],
            "this does not go with `send`, which uses the tenants' endpoints and the `webhooks` settings: remove one",
        ));
    }
    let (Some(limits), Some(webhooks)) =
        (&mut config.claimer.webhooks, &config.dispatcher.webhooks)
    else {
        return Err(Mistake::at(
            &["send"],
            "this needs delivery to tenants: add `webhooks: {}` under `events`",
        ));
    };
    limits.send_triggers.push(entry.name.into());
    let timeout = webhooks.policy.timeout;
    add_transform(config, entry, keys.transform, timeout, Output::Json);
    Ok(())
}

fn add_transform(
    config: &mut Config,
    entry: &Entry<'_>,
    query: Option<Text>,
    timeout: Duration,
    output: Output,
) {
    if let Some(Text(query)) = query {
        let place = format!("{}.transform", entry.path.join("."));
        config.transforms.insert(entry.name.into(), Transform { query, timeout, place, output });
    }
}

fn add_schedule(
    config: &mut Config,
    entry: &Entry<'_>,
    mut keys: file::Schedule,
) -> Result<(), Mistake> {
    let name = entry.name;
    check_name(config, name)?;
    let destination = keys.take_destination();
    let format = bodies::format(destination.format, Sends::ScheduledEvents)?;
    let payload = keys.payload.map_or("null".into(), |json| json.0);
    add_destination(config, entry, destination, format, Some(payload))?;
    if let Some(Text(expression)) = keys.cron {
        let zone = keys.timezone.map_or(chrono_tz::UTC, |zone| zone.0);
        let cron = Cron::new(&expression, zone).map_err(|error| Mistake::at(&["cron"], error))?;
        let catches_up = !matches!(keys.catch_up, Some(file::CatchUp::None));
        config.scheduler.schedules.push(Schedule { name: name.into(), cron, catches_up });
    } else if keys.timezone.is_some() {
        return Err(Mistake::at(
            &["timezone"],
            "this applies only to `cron`: add that, or remove this",
        ));
    }
    Ok(())
}

fn check_name(config: &Config, name: &str) -> Result<(), Mistake> {
    rules::check_name(name)?;
    if name.strip_prefix("ep_").is_some_and(|rest| rest.len() == 32 && hex::decode(rest).is_ok()) {
        return Err(Mistake::at(&[], "this is the form of an endpoint's id: rename it"));
    }
    if config.trigger(name).is_some() {
        return Err(Mistake::at(&[], "a trigger has this name too: rename one"));
    }
    Ok(())
}

fn add_destination(
    config: &mut Config,
    entry: &Entry<'_>,
    mut keys: file::Destination,
    format: Format,
    payload: Option<String>,
) -> Result<(), Mistake> {
    let queue = queues::take(&mut keys, entry.source)?;
    let url = keys.url.as_ref();
    url.map(check_no_placeholder).transpose()?;
    let batching = bodies::batching(keys.batch_size, keys.batch_wait, format)?;
    let headers = keys.headers.unwrap_or_default();
    let secrets = keys.secret.map_or(Vec::new(), |list| list.0);
    let scheme = keys.signature.map(signatures::for_destination).transpose()?;
    let content_type = format.content_type(batching.is_some());
    let mut route = route(url, &headers, &secrets, scheme, content_type)?;
    route.has_token = keys.oauth2.is_some();
    if let Some(Text(name)) = &keys.method {
        route.method = method(name).map_err(|error| Mistake::at(&["method"], error))?;
    }
    let output = match &queue {
        Some(queue) => queues::check_headers(queue, &route).map(|()| Output::Message)?,
        None => Output::Request { method: route.method.to_string() },
    };
    if route.method == Method::GET && batching.is_some() {
        return Err(Mistake::at(
            &["batch_size"],
            "a GET has no body to put a batch in: remove this, or `method`",
        ));
    }
    let policy = Policy {
        timeout: or_seconds(keys.timeout, 10),
        retry: retry_policy(keys.retry, DEFAULT_RETRY),
    };
    let oauth2 = keys
        .oauth2
        .zip(url)
        .map(|(keys, url)| credentials::oauth2(keys, url, &route))
        .transpose()?;
    let has_tls = queue.as_ref().map_or_else(|| route.is_https(), QueueSettings::has_tls);
    let client_cert = match keys.client_cert {
        Some(keys) => credentials::client_cert(keys, has_tls, entry.source)?,
        None => None,
    };

    let rate_limit = keys.rate_limit.map(|Rate(rate)| rate);
    let body = BodySettings {
        format,
        is_batched: batching.is_some(),
        payload,
        hasura_name: bodies::hasura_name(keys.hasura_name, format)?,
        max_retries: policy.retry.max_attempts - 1,
    };
    let destination = ConfiguredDestination {
        route: route.into(),
        queue,
        policy,
        batching,
        rate_limit,
        oauth2,
        client_cert,
        reply_must_match: keys.reply_must_match.map(reply_filter).transpose()?,
    };
    let limits = Limits {
        concurrency: keys.concurrency.map(|count| count.0),
        rate_limit,
        batch_size: destination.events_per_request(),
    };

    let name = entry.name;
    add_transform(config, entry, keys.transform, policy.timeout, output);
    config.bodies.insert(name.into(), body);
    config.dispatcher.destinations.insert(name.into(), destination);
    config.claimer.destinations.insert(name.into(), limits);
    config.capture.names.push(name.into());
    Ok(())
}

fn reply_filter(Json(filter): Json) -> Result<Arc<Filter>, Mistake> {
    filter.parse().map(Arc::new).map_err(|error| Mistake::at(&["reply_must_match"], error))
}

/// Braces in a path are a placeholder that nothing fills in. In a password or a query they can be meant.
fn check_no_placeholder(Url(url): &Url) -> Result<(), Mistake> {
    let after_host = url.expose_secret().splitn(4, '/').nth(3).unwrap_or_default();
    let path = after_host.split(['?', '#']).next().unwrap_or_default();
    if path.contains('{') {
        return Err(Mistake::at(
            &["url"],
            "a URL has no placeholders: write ${NAME} for a variable, or %7B and %7D for the braces themselves",
        ));
    }
    Ok(())
}

fn route(
    url: Option<&Url>,
    headers: &BTreeMap<String, Hidden>,
    secrets: &[Hidden],
    scheme: Option<Arc<Scheme>>,
    content_type: &'static str,
) -> Result<Route, Mistake> {
    let headers = headers::checked(headers, &scheme)?;
    rules::check_count("secret", secrets.len(), MAX_SECRETS)?;
    let secrets = secrets.iter().map(|secret| secret.0.expose_secret());
    if scheme.is_none() {
        // Only a secret that was made for another scheme may follow `whsec_` with anything but base64.
        for secret in secrets.clone() {
            Secret::from_str(secret)
                .map_err(|error| Mistake::at(&["secret"], RouteError::from(error)))?;
        }
    } else if secrets.len() == 0 {
        return Err(Mistake::at(&["signature"], "this needs a `secret` to sign with: add one"));
    }
    let additions =
        Additions::signature(scheme.map(|scheme| Signature::new(scheme, secrets.clone())));
    // The URL and the headers have been checked, so only a secret can still be wrong.
    let options = RouteOptions { content_type, svix_headers: false };
    Route::with_options(url.map(|url| url.0.expose_secret()), headers, secrets, options, additions)
        .map_err(|error| Mistake::at(&["secret"], error))
}
