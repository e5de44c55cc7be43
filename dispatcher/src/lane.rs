//! A lane is the destinations that share one set of slots. There are two: the file's triggers and
//! schedules, and tenants' endpoints. The lane also decides whether the address guard applies.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use rustls::ClientConfig;

use crate::connector::Connector;
use crate::guard::AddressPolicy;
use crate::proxy::ProxyClient;
use crate::settings::{DispatcherSettings, WebhookPolicy};

/// A Connector may keep an idle connection for each slot, and at least this many.
const LEAST_IDLE_LIMIT: usize = 32;

/// One thread's Connectors. The lanes must not share connections, or a tenant's request could reuse
/// one that has not been through the address guard.
#[derive(Default)]
struct Connectors {
    unguarded: OnceCell<Rc<Connector>>,
    guarded: OnceCell<Rc<Connector>>,
}

thread_local! {
    static CONNECTORS: Connectors = Connectors::default();
}

pub(crate) struct Lane {
    addresses: AddressPolicy,
    tls: Arc<ClientConfig>,
    proxy: Option<Arc<ProxyClient>>,
    max_idle: usize,
}

impl Lane {
    /// The lane of the file's triggers and schedules.
    pub(crate) fn configured(
        settings: &DispatcherSettings,
        tls: Arc<ClientConfig>,
        proxy: Option<Arc<ProxyClient>>,
    ) -> Self {
        Self {
            tls,
            proxy,
            addresses: AddressPolicy::Unguarded,
            max_idle: settings.slots.max(LEAST_IDLE_LIMIT),
        }
    }

    /// The lane of tenants' endpoints.
    pub(crate) fn endpoints(
        webhooks: &WebhookPolicy,
        tls: Arc<ClientConfig>,
        proxy: Option<Arc<ProxyClient>>,
    ) -> Self {
        Self {
            tls,
            proxy,
            addresses: AddressPolicy::Guarded {
                allow_networks: webhooks.allow_networks[..].into(),
            },
            max_idle: webhooks.slots.max(LEAST_IDLE_LIMIT),
        }
    }

    /// This lane's Connector on the current thread, which starts when it is first needed.
    pub(crate) fn connector(&self) -> Rc<Connector> {
        let start = || {
            Connector::start(
                self.tls.clone(),
                self.addresses.clone(),
                self.proxy.clone(),
                self.max_idle,
            )
        };
        CONNECTORS.with(|connectors| {
            let connector = match self.addresses {
                AddressPolicy::Unguarded => &connectors.unguarded,
                AddressPolicy::Guarded { .. } => &connectors.guarded,
            };
            connector.get_or_init(start).clone()
        })
    }
}
