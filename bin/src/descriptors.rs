//! Every request in flight needs a file descriptor. This module fits the slots to the process's limit,
//! so that requests cannot use up the descriptors that the database's connections need.

use graphpg_events_config::{Config, Shards};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// These are for the HTTP server, the threads, and the idle connections that are
/// kept however few the slots are.
const FOR_OTHER_USES: usize = 114;
/// A slot has a request in flight, and may leave an idle connection behind.
const PER_SLOT: usize = 2;
/// These are for the public address's thread and its spare connections.
const FOR_PUBLIC_SERVER: usize = 96;
/// These are for a shard's thread.
const PER_SHARD: usize = 18;
const PER_CONNECTION: usize = 2;

/// Raises the limit as far as it goes, and lowers the numbers of slots if they still need more.
pub(crate) fn fit_to_limit(config: &mut Config) {
    let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) else { return };
    let limit = if setrlimit(Resource::RLIMIT_NOFILE, hard, hard).is_ok() { hard } else { soft };
    let limit = usize::try_from(limit).unwrap_or(usize::MAX);
    let mut reserved = FOR_OTHER_USES + config.max_connections;
    if let Some(Shards::Listed(shards)) = &config.shards {
        reserved += shards.len() * (PER_SHARD + config.max_connections);
    }
    if config.public.is_served {
        config.public.max_connections = config.public.max_connections.min(limit / 8);
        reserved += FOR_PUBLIC_SERVER + config.public.max_connections * PER_CONNECTION;
    }
    let room = limit.saturating_sub(reserved) / PER_SLOT;

    let mut lanes = Vec::new();
    if !config.claimer.destinations.is_empty() {
        lanes.push((
            "delivery.concurrency",
            &mut config.claimer.slots,
            &mut config.dispatcher.slots,
        ));
    }
    if let (Some(claimer), Some(dispatcher)) =
        (&mut config.claimer.webhooks, &mut config.dispatcher.webhooks)
    {
        lanes.push(("webhooks.max_in_flight", &mut claimer.slots, &mut dispatcher.slots));
    }
    let wanted: usize = lanes.iter().map(|(_, slots, _)| **slots).sum();
    if wanted <= room {
        return;
    }
    let needed = wanted * PER_SLOT + reserved;
    for (setting, claimers_slots, dispatchers_slots) in lanes {
        let slots = (*claimers_slots * room / wanted).max(1);
        (*claimers_slots, *dispatchers_slots) = (slots, slots);
        tracing::warn!(
            "the process may open only {limit} files, so {setting} is taken as {slots}: raise `ulimit -n` to {needed}"
        );
    }
}
