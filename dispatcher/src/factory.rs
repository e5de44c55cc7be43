//! The factory holds what all Dispatchers share, and puts a Dispatcher together for a destination.

use std::collections::HashMap;
use std::sync::Arc;

use graphpg_events_outbox::Destination;
use graphpg_events_outbox::messages::Assignment;
use graphpg_events_pg::connect::crypto_provider;
use rustls::ClientConfig;

use crate::actor::Dispatcher;
use crate::buffer::{Batches, Buffer, RateGate, Reporter, Runs, Waiting};
use crate::delivery::{Judge, Pipeline, Sender, Shaper};
use crate::lane::Lane;
use crate::oauth::Tokens;
use crate::proxy::ProxyClient;
use crate::settings::{DatabaseAccess, DispatcherSettings, WebhookPolicy};
use crate::tls;
use crate::verifier::Verifier;

pub(crate) struct Factory {
    settings: DispatcherSettings,
    configured_lane: Lane,
    /// This is absent when webhooks are off.
    endpoint_lane: Option<Lane>,
    /// The endpoints' Dispatchers share this copy of their settings.
    webhooks: Option<Arc<WebhookPolicy>>,
    /// For each destination with a client certificate.
    own_tls: HashMap<String, Arc<ClientConfig>>,
    /// For each destination with `oauth2`. A token outlives the Dispatcher that fetched it.
    tokens: HashMap<String, Arc<Tokens>>,
}

impl Factory {
    pub(crate) fn new(settings: DispatcherSettings) -> Result<Self, rustls::Error> {
        let algorithms = crypto_provider().signature_verification_algorithms;
        let verifier = Arc::new(Verifier::new(&settings.extra_roots, algorithms)?);
        let mut own_tls = HashMap::new();
        for (name, destination) in &settings.destinations {
            if let Some(certificate) = &destination.client_cert {
                own_tls.insert(name.clone(), tls::config(&verifier, Some(certificate))?);
            }
        }
        let tls = tls::config(&verifier, None)?;
        let proxy = settings.proxy.clone().map(|proxy| Arc::new(ProxyClient::new(proxy)));
        Ok(Self {
            configured_lane: Lane::configured(&settings, tls.clone(), proxy.clone()),
            endpoint_lane: settings
                .webhooks
                .as_ref()
                .map(|webhooks| Lane::endpoints(webhooks, tls, proxy)),
            webhooks: settings.webhooks.clone().map(Arc::new),
            own_tls,
            tokens: token_sources(&settings),
            settings,
        })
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
        let mut connector = self.configured_lane.connector();
        if let Some(tls) = self.own_tls.get(name) {
            connector = connector.with_identity(name, tls.clone());
        }
        let waiting = match settings.batching {
            Some(batching) => Waiting::InBatches(Batches::new(
                batching,
                max_body,
                settings.policy.retry.max_attempts,
            )),
            None => Waiting::OneByOne(Runs::default()),
        };
        let gate =
            RateGate::new(destination.clone(), settings.rate_limit, access.take_tokens.clone());
        let pipeline = Pipeline {
            shaper: Shaper::new(
                (access.make_bodies)(&destination),
                max_body,
                settings.batching.is_some(),
            ),
            tokens: self.tokens.get(name).cloned(),
            sender: Sender::new(&destination, connector, settings.policy.timeout),
            judge: Judge::new(settings.policy.retry),
            destination,
        };
        let (route, reporter) = (Some(settings.route.clone()), Reporter::new(queue, claimer));
        let buffer = Buffer::new(pipeline, route, waiting, gate, share, reporter);
        Dispatcher::new(buffer, None)
    }

    fn for_endpoint(&self, assignment: Assignment, access: &DatabaseAccess) -> Dispatcher {
        let Assignment { queue, share, claimer } = assignment;
        let destination = queue.destination.clone();
        let gate = RateGate::new(destination.clone(), None, access.take_tokens.clone());
        let (Some(lane), Some(webhooks)) = (&self.endpoint_lane, &self.webhooks) else {
            unreachable!("endpoints are claimed only with webhooks on");
        };
        let pipeline = Pipeline {
            shaper: Shaper::new((access.make_bodies)(&destination), self.settings.max_body, false),
            tokens: None,
            sender: Sender::new(&destination, lane.connector(), webhooks.policy.timeout),
            judge: Judge::new(webhooks.policy.retry),
            destination,
        };
        let (waiting, reporter) =
            (Waiting::OneByOne(Runs::default()), Reporter::new(queue, claimer));
        let buffer = Buffer::new(pipeline, None, waiting, gate, share, reporter);
        Dispatcher::new(buffer, Some(webhooks.clone()))
    }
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
