//! The sections `events.triggers` and `events.schedules` are checked and added here. Each entry is
//! a destination with a URL, except for a trigger with `send`, which goes to tenants' endpoints.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use graphpg_events_claimer::Limits;
use graphpg_events_dispatcher::{ConfiguredDestination, Policy, RetryPolicy, Route};
use graphpg_events_scheduler::{Cron, Schedule};
use secrecy::ExposeSecret;

use crate::config::Config;
use crate::error::Mistake;
use crate::settings::{HOUR, or_seconds, retry_policy};
use crate::values::{Hidden, Text, Url};
use crate::{capture, file};

const MOST_DESTINATIONS: usize = 1000;
const MOST_HEADERS: usize = 64;
const MOST_SECRETS: usize = 10;

const DEFAULT_RETRY: RetryPolicy = RetryPolicy {
    max_attempts: 10,
    backoff: Duration::from_secs(10),
    max_backoff: Duration::from_secs(HOUR),
};

pub(crate) fn add_all(
    config: &mut Config,
    triggers: BTreeMap<String, file::Trigger>,
    schedules: BTreeMap<String, file::Schedule>,
) -> Result<(), Mistake> {
    if triggers.len() + schedules.len() > MOST_DESTINATIONS {
        return Err(Mistake::at(
            &["events"],
            format!("there are more triggers and schedules than the limit of {MOST_DESTINATIONS}"),
        ));
    }
    for (name, trigger) in triggers {
        add_trigger(config, &name, trigger)
            .map_err(|mistake| mistake.under(&["events", "triggers", &name]))?;
    }
    for (name, schedule) in schedules {
        add_schedule(config, &name, schedule)
            .map_err(|mistake| mistake.under(&["events", "schedules", &name]))?;
    }
    Ok(())
}

fn add_trigger(config: &mut Config, name: &str, mut keys: file::Trigger) -> Result<(), Mistake> {
    check_name(config, name)?;
    let destination = keys.take_destination();
    let trigger = capture::trigger(name, keys, &config.capture.rules)?;
    if trigger.send.is_some() {
        add_send_trigger(config, name, &destination)?;
    } else {
        add_destination(config, name, destination)?;
    }
    config.capture.triggers.push(trigger);
    Ok(())
}

/// Notes a trigger that has `send`, and so may have none of a destination's keys.
fn add_send_trigger(
    config: &mut Config,
    name: &str,
    keys: &file::Destination,
) -> Result<(), Mistake> {
    if let Some(key) = keys.first_key() {
        return Err(Mistake::at(
            &[key],
            "this does not go with `send`, which uses the tenants' endpoints and the `webhooks` settings: remove one",
        ));
    }
    let Some(webhooks) = &mut config.claimer.webhooks else {
        return Err(Mistake::at(
            &["send"],
            "this needs delivery to tenants: add `webhooks: {}` under `events`",
        ));
    };
    webhooks.send_triggers.push(name.into());
    Ok(())
}

fn add_schedule(config: &mut Config, name: &str, mut keys: file::Schedule) -> Result<(), Mistake> {
    check_name(config, name)?;
    add_destination(config, name, keys.take_destination())?;
    config.payloads.insert(name.into(), keys.payload.map_or("null".into(), |json| json.0));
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
    let is_valid = name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_' | '-'));
    if !is_valid || name.len() > 40 {
        return Err(Mistake::at(
            &[],
            "a name starts with a lower-case letter, and has at most 40 of a-z, 0-9, _ and -: rename it",
        ));
    }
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
    name: &str,
    keys: file::Destination,
) -> Result<(), Mistake> {
    let Some(url) = keys.url else {
        return Err(Mistake::at(&[], "the key `url` is missing: add it"));
    };
    let headers = keys.headers.unwrap_or_default();
    let secrets = keys.secret.map_or(Vec::new(), |list| list.0);
    let route = Arc::new(route(&url, &headers, &secrets)?);
    let concurrency = keys.concurrency.map(|count| count.0);
    let policy = Policy {
        timeout: or_seconds(keys.timeout, 10),
        retry: retry_policy(keys.retry, DEFAULT_RETRY),
    };
    let limits = Limits { concurrency, rate_limit: keys.rate_limit.map(|rate| rate.0) };
    config.dispatcher.destinations.insert(name.into(), ConfiguredDestination { route, policy });
    config.claimer.destinations.insert(name.into(), limits);
    config.capture.names.push(name.into());
    Ok(())
}

fn route(
    url: &Url,
    headers: &BTreeMap<String, Hidden>,
    secrets: &[Hidden],
) -> Result<Route, Mistake> {
    check_count("headers", headers.len(), MOST_HEADERS)?;
    check_count("secret", secrets.len(), MOST_SECRETS)?;
    let mut checked_headers = Vec::new();
    for (name, Hidden(value)) in headers {
        let value = value.expose_secret();
        Route::check_header(name, value).map_err(|error| Mistake::at(&["headers", name], error))?;
        checked_headers.push((name.as_str(), value));
    }
    let secrets = secrets.iter().map(|secret| secret.0.expose_secret());
    // The URL and the headers have been checked, so only a secret can still be wrong.
    Route::new(url.0.expose_secret(), checked_headers, secrets)
        .map_err(|error| Mistake::at(&["secret"], error))
}

fn check_count(key: &str, count: usize, most: usize) -> Result<(), Mistake> {
    if count > most {
        return Err(Mistake::at(&[key], format!("there are {count}, and the limit is {most}")));
    }
    Ok(())
}
