//! Where events go, and the queues in which they wait for that.

use std::sync::Arc;

use graphpg_events_sealing::Credentials;
use serde::{Deserialize, Deserializer};

use crate::ids::EndpointId;

/// The `trigger_name` of every event for a tenant's endpoint.
pub const WEBHOOKS: &str = "_webhooks";
/// The name under which everything is paused at once.
pub const EVERYTHING: &str = "_all";
/// The `trigger_name` of every notice.
pub const NOTICES: &str = "_notices";
/// The `url` of an endpoint that fetches its requests, and is never called.
pub const POLL: &str = "poll:";

/// Where an event is to be delivered.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Destination {
    /// A trigger or schedule of the file, by name.
    Configured(Arc<str>),
    /// A tenant's endpoint, by id.
    Endpoint(EndpointId),
}

impl Destination {
    /// Returns the name or id by which the database knows the destination.
    pub fn key(&self) -> &str {
        match self {
            Self::Configured(name) => name,
            Self::Endpoint(id) => id.as_str(),
        }
    }

    /// Returns the `trigger_name` of the destination's events, which metrics use as a label.
    pub fn trigger_name(&self) -> &str {
        match self {
            Self::Configured(name) => name,
            Self::Endpoint(_) => WEBHOOKS,
        }
    }

    pub fn is_endpoint(&self) -> bool {
        matches!(self, Self::Endpoint(_))
    }
}

/// The events of one destination that can be paused together.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Queue {
    pub destination: Destination,
    /// The trigger with `send` that made them, if one did.
    pub send_trigger: Option<Arc<str>>,
}

impl Queue {
    /// Reads the column `queue` of the view `pending_event`.
    pub fn parse(name: &str, is_endpoint: bool) -> Self {
        let (send_trigger, key) = match name.split_once('/') {
            Some((trigger, key)) if is_endpoint => (Some(trigger.into()), key),
            _ => (None, name),
        };
        let destination = if is_endpoint {
            Destination::Endpoint(key.into())
        } else {
            Destination::Configured(key.into())
        };
        Self { destination, send_trigger }
    }

    pub fn name(&self) -> String {
        match &self.send_trigger {
            Some(trigger) => format!("{trigger}/{}", self.destination.key()),
            None => self.destination.key().into(),
        }
    }
}

/// A tenant's endpoint as a claim found it. It holds secrets, so it has no `Debug`.
#[derive(Clone, Default, PartialEq, Deserialize)]
pub struct Endpoint {
    #[serde(deserialize_with = "text_from_hex")]
    pub tenant_id: String,
    /// It has `***` in place of any user and password.
    pub url: String,
    pub credentials: Credentials,
    /// Requests per second.
    pub rate_limit: Option<f64>,
    /// This is JSON.
    pub filter: Option<String>,
    pub version: Option<String>,
    pub signature: Option<String>,
}

/// A tenant's id need not be UTF-8 in a database whose encoding is SQL_ASCII, and as text it would fail the whole claim.
fn text_from_hex<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let bytes =
        hex::decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
