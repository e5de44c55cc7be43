//! The section `events.webhooks` turns on delivery to tenants' endpoints. Its keys and their
//! defaults apply to all of them.

use std::time::Duration;

use graphpg_events_capture::WebhookSettings;
use graphpg_events_dispatcher::{Policy, RetryPolicy, RouteOptions, WebhookPolicy};
use graphpg_events_outbox::WEBHOOKS;
use graphpg_events_sealing::Keys;
use graphpg_events_settings::WebhookLimits;
use graphpg_events_shape::BodySettings;
use secrecy::ExposeSecret;

use crate::bodies::{self, Sends};
use crate::config::Config;
use crate::error::Mistake;
use crate::reader::STAND_IN;
use crate::settings::{DAY, HOUR, or_seconds, retry_policy};
use crate::source::Source;
use crate::values::{Hidden, List, SpanOrNever};
use crate::{file, headers, public, signatures, versions};

const DEFAULT_RETRY: RetryPolicy = RetryPolicy {
    max_attempts: 15,
    backoff: Duration::from_secs(10),
    max_backoff: Duration::from_secs(10 * HOUR),
};

pub(crate) fn add(
    config: &mut Config,
    keys: file::Webhooks,
    source: &Source<'_>,
) -> Result<(), Mistake> {
    config.public = public::settings(&keys, source)?;
    let format = bodies::format(keys.format, Sends::Messages)?;
    let route_options = RouteOptions {
        content_type: format.content_type(false),
        svix_headers: keys.svix_headers.is_some_and(|switch| switch.0),
    };
    let slots = keys.max_in_flight.map_or(64, |count| count.0);
    let concurrency = keys.concurrency.map(|count| count.0);
    let disable_after = match keys.disable_after {
        Some(SpanOrNever(span)) => span,
        None => Some(Duration::from_secs(5 * DAY)),
    };
    let policy = Policy {
        timeout: or_seconds(keys.timeout, 15),
        retry: retry_policy(keys.retry, DEFAULT_RETRY),
    };
    versions::add(config, keys.versions.unwrap_or_default(), policy.timeout)?;
    let schemes = signatures::for_endpoints(keys.signatures.unwrap_or_default(), route_options)?;
    let headers =
        headers::for_endpoints(&keys.headers.unwrap_or_default(), &schemes, route_options)?;
    config.claimer.signatures = schemes.keys().cloned().collect();
    config.keys = encryption_keys(keys.encryption_keys)?;
    let encryption_keys = config.keys.clone().unwrap_or_default();
    config.claimer.key_ids = encryption_keys.ids();
    config.capture.webhooks = Some(WebhookSettings {
        default_version: versions::checked_default(keys.default_version, &config.claimer.versions)?,
        versions: config.claimer.versions.clone(),
        signatures: config.claimer.signatures.clone(),
        key_ids: encryption_keys.ids(),
    });
    let networks = keys.allow_networks.unwrap_or_default();
    let allow_networks = networks.into_iter().map(|network| network.0).collect();
    config.claimer.webhooks =
        Some(WebhookLimits { slots, concurrency, disable_after, send_triggers: Vec::new() });
    config.dispatcher.webhooks = Some(WebhookPolicy {
        slots,
        policy,
        fetch_timeout: or_seconds(keys.fetch_timeout, 300),
        allow_networks,
        route_options,
        schemes,
        headers,
        keys: encryption_keys,
    });
    config.bodies.insert(WEBHOOKS.into(), BodySettings { format, ..BodySettings::default() });
    config.capture.names.push(WEBHOOKS.into());
    Ok(())
}

/// Returns nothing if a key's variable is unset.
fn encryption_keys(given: Option<List<Hidden>>) -> Result<Option<Keys>, Mistake> {
    let given = given.map_or(Vec::new(), |list| list.0);
    if given.iter().any(|Hidden(key)| key.expose_secret() == STAND_IN) {
        return Ok(None);
    }
    let keys =
        given.iter().map(|Hidden(key)| key.expose_secret().parse()).collect::<Result<_, _>>();
    keys.map(|keys| Some(Keys(keys))).map_err(|error| Mistake::at(&["encryption_keys"], error))
}
