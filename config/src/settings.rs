//! From the file's keys to each crate's settings: the defaults, and the rules that span keys.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use graphpg_events_capture::{CaptureSettings, Install, Notify};
use graphpg_events_claimer::{ClaimerSettings, Limits, WebhookLimits};
use graphpg_events_dispatcher::{
    ConfiguredDestination, DispatcherSettings, Policy, RetryPolicy, Route, WebhookPolicy,
};
use graphpg_events_outbox::WEBHOOKS;
use graphpg_events_outbox::migrations::MIGRATIONS;
use graphpg_events_pg::connect::Target;
use graphpg_events_scheduler::{Cron, Schedule, SchedulerSettings};
use graphpg_events_sweeper::SweeperSettings;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use secrecy::ExposeSecret;

use super::values::Span;
use super::{Config, Mistake, Secrets, Source, capture, file};

const MOST_DESTINATIONS: usize = 1000;
const MOST_HEADERS: usize = 64;
const MOST_SECRETS: usize = 10;
const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;

fn or_seconds<const N: usize>(span: Option<Span<N>>, default: u64) -> Duration {
    span.map_or(Duration::from_secs(default), |span| span.0)
}

pub(crate) fn config(file: file::File, source: &Source<'_>) -> Result<Config, Mistake> {
    let events = file.events.unwrap_or_default();
    let mut config = defaults_and_delivery(
        events.delivery.unwrap_or_default(),
        events.actors.unwrap_or_default(),
        source,
    )?;
    config.enabled = events.enabled.is_none_or(|enabled| enabled.0);
    config.listen = events.listen.map_or(config.listen, |address| address.0);
    config.schema = events.schema.map_or(config.schema, |name| name.0);
    if config.schema.len() > 63 || config.schema.starts_with("pg_") || config.schema == "public" {
        return Err(Mistake::at(
            &["events", "schema"],
            "name a schema of its own, of at most 63 bytes, not `public` or `pg_…`",
        ));
    }
    if let Some(file::Install::Manual) = events.install {
        config.capture.install = Install::Manual;
    }
    config.capture.rules = capture::rules(events.naming, file.entities, file.types)?;
    if let Some(webhooks) = events.webhooks {
        add_webhooks(&mut config, webhooks);
    }

    let (triggers, schedules) =
        (events.triggers.unwrap_or_default(), events.schedules.unwrap_or_default());
    if triggers.len() + schedules.len() > MOST_DESTINATIONS {
        return Err(Mistake::at(
            &["events"],
            format!("there are more triggers and schedules than the limit of {MOST_DESTINATIONS}"),
        ));
    }
    for (name, trigger) in triggers {
        add_trigger(&mut config, &name, trigger)
            .map_err(|mistake| mistake.under(&["events", "triggers", &name]))?;
    }
    for (name, schedule) in schedules {
        add_schedule(&mut config, &name, schedule)
            .map_err(|mistake| mistake.under(&["events", "schedules", &name]))?;
    }
    Ok(config)
}

fn defaults_and_delivery(
    delivery: file::Delivery,
    actors: file::Actors,
    source: &Source<'_>,
) -> Result<Config, Mistake> {
    let slots = delivery.concurrency.map_or(4, |count| count.0);
    let max_body = delivery.max_body.map_or(10 << 20, |size| size.0);
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let at = |key, problem: String| Mistake::at(&["events", "delivery", key], problem);
    let delivers = source.secrets == Secrets::Needed;
    let listen_url =
        delivery.listen_url.filter(|url| delivers && !url.0.expose_secret().is_empty());
    let listen_target = listen_url.map(|url| Target::parse(url.0.expose_secret(), source.variable));
    let extra_roots = delivery
        .ca_file
        .filter(|_| delivers)
        .map(|path| certificates(&source.directory.join(path.0)));
    Ok(Config {
        enabled: true,
        schema: "graphpg_events".into(),
        listen: ([127, 0, 0, 1], 9464).into(),
        listen_target: listen_target
            .transpose()
            .map_err(|error| at("listen_url", error.to_string()))?,
        shutdown_grace: or_seconds(delivery.shutdown_grace, 25),
        capture: CaptureSettings {
            triggers: Vec::new(),
            rules: Default::default(),
            install: Install::Auto,
            notify: match delivery.notify {
                None | Some(file::Notify::Auto) => Notify::Auto,
                Some(file::Notify::Always) => Notify::Always,
                Some(file::Notify::Off) => Notify::Off,
            },
            names: Vec::new(),
            migrations: MIGRATIONS,
        },
        claimer: ClaimerSettings {
            batch: delivery.batch.map_or(50, |count| count.0),
            claimers: actors.claimers.map_or(1, |count| count.0),
            poll: or_seconds(delivery.poll, 5),
            lease: or_seconds(delivery.lease, 60),
            // Shaping can shrink a row to fit, so some are fetched that then turn out too large.
            largest_content: (2 * max_body).max(32 << 20),
            due_by: None,
            slots,
            destinations: BTreeMap::new(),
            webhooks: None,
        },
        dispatcher: DispatcherSettings {
            threads: actors.dispatcher_threads.map_or(cores.min(8), |count| count.0),
            max_body,
            extra_roots: extra_roots
                .transpose()
                .map_err(|problem| at("ca_file", problem))?
                .unwrap_or_default(),
            slots,
            destinations: BTreeMap::new(),
            webhooks: None,
        },
        scheduler: SchedulerSettings::default(),
        sweeper: SweeperSettings {
            retention: or_seconds(delivery.retention, 7 * DAY),
            dead_retention: or_seconds(delivery.dead_retention, 30 * DAY),
        },
        payloads: BTreeMap::new(),
        warnings: Vec::new(),
    })
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        Ok(_) => Err(format!("{} holds no PEM certificate", path.display())),
        Err(error) => Err(format!("cannot read {}: {error}", path.display())),
    }
}

fn retry(retry: Option<file::Retry>, max_attempts: usize, max_backoff: u64) -> RetryPolicy {
    let retry = retry.unwrap_or_default();
    RetryPolicy {
        max_attempts: retry.max_attempts.map_or(max_attempts, |count| count.0) as u32,
        backoff: or_seconds(retry.backoff, 10),
        max_backoff: or_seconds(retry.max_backoff, max_backoff),
    }
}

fn add_webhooks(config: &mut Config, webhooks: file::Webhooks) {
    let (slots, concurrency) = (
        webhooks.max_in_flight.map_or(64, |count| count.0),
        webhooks.concurrency.map(|count| count.0),
    );
    let disable_after =
        webhooks.disable_after.map_or(Some(Duration::from_secs(5 * DAY)), |span| span.0);
    let policy = Policy {
        timeout: or_seconds(webhooks.timeout, 15),
        retry: retry(webhooks.retry, 15, 10 * HOUR),
        concurrency,
    };
    let allow_networks =
        webhooks.allow_networks.into_iter().flatten().map(|network| network.0).collect();
    config.claimer.webhooks =
        Some(WebhookLimits { slots, concurrency, disable_after, send_triggers: Vec::new() });
    config.dispatcher.webhooks = Some(WebhookPolicy { slots, policy, allow_networks });
    config.capture.names.push(WEBHOOKS.into());
}

fn add_trigger(config: &mut Config, name: &str, mut keys: file::Trigger) -> Result<(), Mistake> {
    check_name(config, name)?;
    let destination = keys.take_destination();
    let trigger = capture::trigger(name, keys, &config.capture.rules)?;
    if trigger.send.is_none() {
        add_destination(config, name, destination)?;
    } else if let Some(key) = destination.first_key() {
        return Err(Mistake::at(
            &[key],
            "this does not go with `send`, which uses the tenants' endpoints and the `webhooks` settings: remove one",
        ));
    } else {
        let missing = || {
            Mistake::at(
                &["send"],
                "this needs delivery to tenants: add `webhooks: {}` under `events`",
            )
        };
        config.claimer.webhooks.as_mut().ok_or_else(missing)?.send_triggers.push(name.into());
    }
    config.capture.triggers.push(trigger);
    Ok(())
}

fn add_schedule(config: &mut Config, name: &str, mut keys: file::Schedule) -> Result<(), Mistake> {
    check_name(config, name)?;
    add_destination(config, name, keys.take_destination())?;
    config.payloads.insert(name.into(), keys.payload.map_or("null".into(), |json| json.0));
    match (keys.cron, keys.timezone) {
        (Some(cron), zone) => {
            let cron = Cron::new(&cron.0, zone.map_or(chrono_tz::UTC, |zone| zone.0))
                .map_err(|error| Mistake::at(&["cron"], error))?;
            let catches_up = !matches!(keys.catch_up, Some(file::CatchUp::None));
            config.scheduler.schedules.push(Schedule { name: name.into(), cron, catches_up });
        }
        (None, Some(_)) => {
            return Err(Mistake::at(
                &["timezone"],
                "this applies only to `cron`: add that, or remove this",
            ));
        }
        (None, None) => {}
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
    match config.trigger(name) {
        Some(_) => Err(Mistake::at(&[], "a trigger has this name too: rename one")),
        None => Ok(()),
    }
}

fn add_destination(
    config: &mut Config,
    name: &str,
    keys: file::Destination,
) -> Result<(), Mistake> {
    let url = keys.url.ok_or_else(|| Mistake::at(&[], "the key `url` is missing: add it"))?;
    let (headers, secrets) =
        (keys.headers.unwrap_or_default(), keys.secret.map_or(Vec::new(), |list| list.0));
    for (key, count, most) in
        [("headers", headers.len(), MOST_HEADERS), ("secret", secrets.len(), MOST_SECRETS)]
    {
        if count > most {
            return Err(Mistake::at(&[key], format!("there are {count}, and the limit is {most}")));
        }
    }
    let headers = || headers.iter().map(|(name, value)| (name.as_str(), value.0.expose_secret()));
    for (name, value) in headers() {
        Route::check_header(name, value).map_err(|error| Mistake::at(&["headers", name], error))?;
    }
    let route = Route::new(
        url.0.expose_secret(),
        headers(),
        secrets.iter().map(|secret| secret.0.expose_secret()),
    );
    let route = route.map_err(|error| Mistake::at(&["secret"], error))?;

    let concurrency = keys.concurrency.map(|count| count.0);
    let policy = Policy {
        timeout: or_seconds(keys.timeout, 10),
        retry: retry(keys.retry, 10, HOUR),
        concurrency,
    };
    config
        .dispatcher
        .destinations
        .insert(name.into(), ConfiguredDestination { route: Arc::new(route), policy });
    config.claimer.destinations.insert(
        name.into(),
        Limits { concurrency, rate_limit: keys.rate_limit.map(|rate| rate.0) },
    );
    config.capture.names.push(name.into());
    Ok(())
}
