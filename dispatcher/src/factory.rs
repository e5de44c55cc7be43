//! The factory holds what all Dispatchers share, and puts a Dispatcher together for a destination.

use std::collections::HashMap;
use std::sync::Arc;

use graphpg_events_http::{AddressPolicy, ProxyClient, Verifier};
use graphpg_events_outbox::Destination;
use graphpg_events_outbox::messages::Assignment;

use crate::actor::Dispatcher;
use crate::buffer::{Batches, Buffer, RateGate, Reporter, Runs, Waiting};
use crate::delivery::{Judge, Pipeline, Sender, Shaper};
use crate::settings::{DatabaseAccess, DispatcherSettings, WebhookPolicy};
use crate::transport::{Http, Network, Tokens, Transport};

pub(crate) struct Factory {
    settings: DispatcherSettings,
    /// For each destination of the file. A transport's connections and tokens outlive its Dispatchers.
    transports: HashMap<String, Arc<dyn Transport>>,
    /// What the endpoints' Dispatchers share. This is absent when webhooks are off.
    webhooks: Option<(Arc<WebhookPolicy>, Arc<dyn Transport>)>,
}

impl Factory {
    pub(crate) fn new(settings: DispatcherSettings) -> Result<Self, rustls::Error> {
        let network = Network {
            verifier: Arc::new(Verifier::new(&settings.extra_roots)?),
            proxy: settings.proxy.clone().map(|proxy| Arc::new(ProxyClient::new(proxy))),
        };
        let mut webhooks = None;
        if let Some(policy) = &settings.webhooks {
            let guard = AddressPolicy::Guarded { allow_networks: policy.allow_networks[..].into() };
            let client = network.client(None, guard, policy.slots)?;
            let http = Http { client, tokens: None, reply_must_match: None };
            webhooks = Some((Arc::new(policy.clone()), Arc::new(http) as _));
        }
        Ok(Self { transports: transports(&settings, &network)?, webhooks, settings })
    }

    /// This must be called on the thread that the Dispatcher will run on.
    pub(crate) fn dispatcher(&self, assignment: Assignment, access: &DatabaseAccess) -> Dispatcher {
        match assignment.queue.destination {
            Destination::Configured(_) => self.for_configured(assignment, access),
            Destination::Endpoint(_) => self.for_endpoint(assignment, access),
        }
    }

    fn for_configured(&self, assignment: Assignment, access: &DatabaseAccess) -> Dispatcher {
        let Assignment { queue, share, claimer } = assignment;
        let destination = queue.destination.clone();
        let name = destination.key();
        let (settings, max_body) = (&self.settings.destinations[name], self.settings.max_body);
        let waiting = match settings.batching {
            Some(batching) => Waiting::InBatches(Batches::new(
                batching,
                max_body,
                settings.policy.retry.max_attempts,
            )),
            None => Waiting::OneByOne(Runs::new(settings.events_per_request())),
        };
        let gate =
            RateGate::new(destination.clone(), settings.rate_limit, access.take_tokens.clone());
        let sender =
            Sender::new(&destination, self.transports[name].clone(), settings.policy.timeout);
        let pipeline = Pipeline {
            is_queue: settings.queue.is_some(),
            shaper: Shaper::new(
                (access.make_bodies)(&destination),
                max_body,
                settings.batching.is_some(),
            ),
            judge: Judge::new(settings.policy.retry),
            destination,
        };
        let (route, reporter) = (Some(settings.route.clone()), Reporter::new(queue, claimer));
        let buffer = Buffer::new(pipeline, sender, route, waiting, gate, share, reporter);
        Dispatcher::new(buffer, None)
    }

    fn for_endpoint(&self, assignment: Assignment, access: &DatabaseAccess) -> Dispatcher {
        let Assignment { queue, share, claimer } = assignment;
        let destination = queue.destination.clone();
        let gate = RateGate::new(destination.clone(), None, access.take_tokens.clone());
        let Some((webhooks, transport)) = &self.webhooks else {
            unreachable!("endpoints are claimed only with webhooks on");
        };
        let sender = Sender::new(&destination, transport.clone(), webhooks.policy.timeout);
        let pipeline = Pipeline {
            is_queue: false,
            shaper: Shaper::new((access.make_bodies)(&destination), self.settings.max_body, false),
            judge: Judge::new(webhooks.policy.retry),
            destination,
        };
        let (waiting, reporter) = (Waiting::OneByOne(Runs::new(1)), Reporter::new(queue, claimer));
        let buffer = Buffer::new(pipeline, sender, None, waiting, gate, share, reporter);
        Dispatcher::new(buffer, Some(webhooks.clone()))
    }
}

fn transports(
    settings: &DispatcherSettings,
    network: &Network,
) -> Result<HashMap<String, Arc<dyn Transport>>, rustls::Error> {
    let client_with =
        |certificate| network.client(certificate, AddressPolicy::Unguarded, settings.slots);
    let (shared_client, mut tokens) = (client_with(None)?, token_sources(settings));
    let mut transports = HashMap::new();
    for (name, destination) in &settings.destinations {
        let own = destination.client_cert.as_ref();
        let client = if own.is_some() { client_with(own)? } else { shared_client.clone() };
        let transport = match &destination.queue {
            Some(queue) => queue.transport(network, client, own)?,
            None => Arc::new(Http {
                client,
                tokens: tokens.remove(name),
                reply_must_match: destination.reply_must_match.clone(),
            }),
        };
        transports.insert(name.clone(), transport);
    }
    Ok(transports)
}

/// Destinations with the same credentials share their tokens. A token may be bound to the certificate
/// that fetched it, so that must be the same too.
fn token_sources(settings: &DispatcherSettings) -> HashMap<String, Arc<Tokens>> {
    let mut sources: HashMap<String, Arc<Tokens>> = HashMap::new();
    for (name, destination) in &settings.destinations {
        let Some(oauth2) = &destination.oauth2 else { continue };
        let shared = sources.iter().find(|(other_name, _)| {
            let other = &settings.destinations[*other_name];
            other.client_cert == destination.client_cert
                && other.oauth2.as_ref().is_some_and(|other| other.is_same_as(oauth2))
        });
        let tokens = match shared {
            Some((_, tokens)) => tokens.clone(),
            None => Arc::new(Tokens::new(oauth2.clone())),
        };
        sources.insert(name.clone(), tokens);
    }
    sources
}
