//! The factory holds what all Dispatchers share, and puts a Dispatcher together for a destination.

use std::sync::Arc;

use actix::Recipient;
use graphpg_events_outbox::Destination;
use graphpg_events_outbox::messages::Settled;
use graphpg_events_pg::connect::crypto_provider;
use rustls::ClientConfig;

use crate::actor::Dispatcher;
use crate::delivery::{Judge, Pipeline, Sender, Shaper};
use crate::lane::Lane;
use crate::queue::Queue;
use crate::reporter::Reporter;
use crate::route::Route;
use crate::settings::{DispatcherSettings, MakeBodies, Policy};
use crate::verifier::Verifier;

pub(crate) struct Factory {
    settings: DispatcherSettings,
    make_bodies: MakeBodies,
    tls: Arc<ClientConfig>,
    configured_lane: Lane,
    /// This is absent when webhooks are off.
    endpoint_lane: Option<Lane>,
}

/// What the settings say about one destination.
struct DestinationSettings<'a> {
    lane: &'a Lane,
    policy: Policy,
    /// An endpoint's route comes with its events instead.
    route: Option<Arc<Route>>,
}

impl Factory {
    pub(crate) fn new(
        settings: DispatcherSettings,
        make_bodies: MakeBodies,
    ) -> Result<Self, rustls::Error> {
        Ok(Self {
            tls: Arc::new(tls_config(&settings)?),
            configured_lane: Lane::configured(&settings),
            endpoint_lane: settings.webhooks.as_ref().map(Lane::endpoints),
            settings,
            make_bodies,
        })
    }

    /// This must be called on the thread that the Dispatcher will run on.
    pub(crate) fn dispatcher(
        &self,
        destination: Destination,
        claimer: Recipient<Settled>,
    ) -> Dispatcher {
        let DestinationSettings { lane, policy, route } = self.settings_of(&destination);
        let pipeline = Pipeline {
            destination: destination.clone(),
            shaper: Shaper::new((self.make_bodies)(&destination), self.settings.max_body),
            sender: Sender::new(&destination, lane.connector(&self.tls), policy.timeout),
            judge: Judge::new(policy.retry),
        };
        Dispatcher::new(Queue::new(pipeline, route, Reporter::new(destination, claimer)))
    }

    fn settings_of(&self, destination: &Destination) -> DestinationSettings<'_> {
        match destination {
            Destination::Configured(name) => {
                let configured = &self.settings.destinations[&**name];
                DestinationSettings {
                    lane: &self.configured_lane,
                    policy: configured.policy,
                    route: Some(configured.route.clone()),
                }
            }
            Destination::Endpoint(_) => {
                let (Some(lane), Some(webhooks)) = (&self.endpoint_lane, &self.settings.webhooks)
                else {
                    unreachable!("endpoints are claimed only with webhooks on");
                };
                DestinationSettings { lane, policy: webhooks.policy, route: None }
            }
        }
    }
}

fn tls_config(settings: &DispatcherSettings) -> Result<ClientConfig, rustls::Error> {
    let provider = crypto_provider();
    let verifier =
        Verifier::new(&settings.extra_roots, provider.signature_verification_algorithms)?;
    let mut config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(config)
}
