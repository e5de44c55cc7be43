//! The threads that Dispatchers run on, and starting one there.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use actix::{Actor, Arbiter, AsyncContext};
use graphpg_events_outbox::messages::{DispatcherHandle, StartDispatcher};
use graphpg_events_outbox::{Destination, Heartbeats};
use graphpg_events_pg::connect::crypto_provider;
use rustls::{ClientConfig, RootCertStore};

use crate::actor::Dispatcher;
use crate::connector::Connector;
use crate::courier::Courier;
use crate::slots::Slots;
use crate::{DispatcherSettings, MakeBodies, Policy, Route};

thread_local! {
    /// For the file's destinations, and for tenants' endpoints. They must not share connections,
    /// as only the second kind has been through the address guard.
    static CONNECTORS: [OnceCell<Rc<Connector>>; 2] = Default::default();
}

struct Shared {
    settings: DispatcherSettings,
    make_bodies: MakeBodies,
    tls: Arc<ClientConfig>,
    configured_slots: Slots,
    endpoint_slots: Slots,
}

/// Starts the threads, and returns the function that puts a Dispatcher on the next of them.
pub fn start_threads(
    settings: DispatcherSettings,
    make_bodies: MakeBodies,
    heartbeats: &Heartbeats,
) -> Result<StartDispatcher, rustls::Error> {
    let threads: Vec<_> = (0..settings.threads).map(|_| Arbiter::new().handle()).collect();
    for thread in &threads {
        let heartbeat = heartbeats.register("Dispatcher");
        thread.spawn(async move { heartbeat.beat_during(std::future::pending()).await });
    }
    let shared = Arc::new(Shared {
        tls: Arc::new(tls_config(&settings)?),
        configured_slots: Slots::new(settings.slots, Some(settings.destinations.len())),
        endpoint_slots: Slots::new(
            settings.webhooks.as_ref().map_or(1, |webhooks| webhooks.slots),
            None,
        ),
        settings,
        make_bodies,
    });
    let mut started = 0;
    Ok(Box::new(move |destination, claimer| {
        let (shared, destination) = (shared.clone(), destination.clone());
        started += 1;
        let address =
            Dispatcher::start_in_arbiter(&threads[started % threads.len()], move |context| {
                let (route, policy, slots, connector) = shared.equipment(&destination);
                let seat =
                    slots.join(policy.concurrency, context.address().downgrade().recipient());
                let bodies = (shared.make_bodies)(&destination);
                let courier =
                    Courier::new(destination, bodies, policy, shared.settings.max_body, connector);
                Dispatcher::new(courier, route, seat, claimer)
            });
        DispatcherHandle { deliver: address.clone().recipient(), recall: address.recipient() }
    }))
}

impl Shared {
    fn equipment(
        &self,
        destination: &Destination,
    ) -> (Option<Arc<Route>>, Policy, &Slots, Rc<Connector>) {
        let connector = |kind: usize, start: &dyn Fn() -> Rc<Connector>| {
            CONNECTORS.with(|all| all[kind].get_or_init(start).clone())
        };
        match destination {
            Destination::Configured(name) => {
                let crate::ConfiguredDestination { route, policy } =
                    &self.settings.destinations[&**name];
                let start =
                    || Connector::start(self.tls.clone(), None, self.settings.slots.max(32));
                (Some(route.clone()), *policy, &self.configured_slots, connector(0, &start))
            }
            Destination::Endpoint(_) => {
                let webhooks = self
                    .settings
                    .webhooks
                    .as_ref()
                    .expect("endpoints are claimed only with webhooks on");
                let start = || {
                    Connector::start(
                        self.tls.clone(),
                        Some(webhooks.allow_networks[..].into()),
                        webhooks.slots.max(32),
                    )
                };
                (None, webhooks.policy, &self.endpoint_slots, connector(1, &start))
            }
        }
    }
}

fn tls_config(settings: &DispatcherSettings) -> Result<ClientConfig, rustls::Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    for root in &settings.extra_roots {
        roots.add(root.clone())?;
    }
    let mut config = ClientConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(config)
}
