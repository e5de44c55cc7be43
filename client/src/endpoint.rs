//! These types describe an endpoint: one that exists, one to create, and the changes to make to
//! one. Their `Debug` shows no URL, header or secret.

use std::collections::BTreeMap;
use std::fmt;

use chrono::{DateTime, Utc};
use postgres_types::Json;
use serde_json::{Map, Value, json};
use tokio_postgres::{Error, Row};

/// Stands for a secret or a header's value that the engine has sealed. A patch keeps a header that has this value,
/// and every other call refuses it.
pub const SEALED: &str = "\0sealed";

/// A URL of a tenant's that receives messages.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct Endpoint {
    /// Its id, which starts with `ep_`.
    pub id: String,
    /// The tenant that owns it.
    pub tenant_id: String,
    /// Where requests go, with `***` in place of any user and password.
    pub url: String,
    /// The event types that it gets. With neither these nor patterns, it gets all of them.
    pub event_types: Option<Vec<String>>,
    /// What the tenant verifies requests with, or [`SEALED`]. A call that makes a secret always returns it.
    pub secret: String,
    /// A note for people to read.
    pub description: Option<String>,
    /// These headers are sent with every request. A value may be [`SEALED`].
    pub headers: BTreeMap<String, String>,
    /// Anything that the application keeps with it.
    pub metadata: Value,
    /// Whether it gets messages.
    pub enabled: bool,
    /// Why it was disabled.
    pub disabled_reason: Option<String>,
    /// Since when every attempt has failed.
    pub failing_since: Option<DateTime<Utc>>,
    /// The maximum number of requests that it gets per second, across all instances.
    pub rate_limit: Option<f64>,
    /// When it was made.
    pub created_at: DateTime<Utc>,
}

impl Endpoint {
    pub(crate) fn read(row: &Row) -> Result<Self, Error> {
        let or_sealed = |value: Option<String>| value.unwrap_or_else(|| SEALED.into());
        let Json::<BTreeMap<String, _>>(headers) = row.try_get("headers")?;
        Ok(Self {
            id: row.try_get("id")?,
            tenant_id: row.try_get("tenant_id")?,
            url: row.try_get("url")?,
            event_types: row.try_get("event_types")?,
            secret: or_sealed(row.try_get("secret")?),
            description: row.try_get("description")?,
            headers: headers.into_iter().map(|(name, value)| (name, or_sealed(value))).collect(),
            metadata: row.try_get("metadata")?,
            enabled: row.try_get("enabled")?,
            disabled_reason: row.try_get("disabled_reason")?,
            failing_since: row.try_get("failing_since")?,
            rate_limit: row.try_get("rate_limit")?,
            created_at: row.try_get("created_at")?,
        })
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("Endpoint");
        shown
            .field("id", &self.id)
            .field("tenant_id", &self.tenant_id)
            .field("enabled", &self.enabled)
            .finish_non_exhaustive()
    }
}

/// An endpoint to create.
#[derive(Clone)]
#[must_use]
pub struct NewEndpoint {
    pub(crate) url: String,
    pub(crate) event_types: Option<Vec<String>>,
    pub(crate) event_patterns: Option<Vec<String>>,
    pub(crate) channels: Option<Vec<String>>,
    pub(crate) secret: Option<String>,
    pub(crate) description: Option<String>,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) metadata: Value,
    pub(crate) filter: Option<String>,
    pub(crate) version: Option<String>,
    pub(crate) signature: Option<String>,
}

impl NewEndpoint {
    /// Describes an endpoint that gets every event type, and has a generated secret.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            event_types: None,
            event_patterns: None,
            channels: None,
            secret: None,
            description: None,
            headers: BTreeMap::new(),
            metadata: json!({}),
            filter: None,
            version: None,
            signature: None,
        }
    }

    /// Limits it to these event types, which are matched exactly.
    pub fn event_types(self, types: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { event_types: Some(types.into_iter().map(Into::into).collect()), ..self }
    }

    /// Limits it to the types that fit these patterns, in which `*` is any run of characters, and to
    /// any that [`Self::event_types`] lists.
    pub fn event_patterns(self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { event_patterns: Some(patterns.into_iter().map(Into::into).collect()), ..self }
    }

    /// Limits it to the messages that share one of these channels.
    pub fn channels(self, channels: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { channels: Some(channels.into_iter().map(Into::into).collect()), ..self }
    }

    /// Sets a secret of your own, with a key of 24 to 75 bytes. With a [`Self::signature`], it may be any
    /// text of 1 to 256 bytes.
    pub fn secret(self, secret: impl Into<String>) -> Self {
        Self { secret: Some(secret.into()), ..self }
    }

    /// Sets a note for people to read.
    pub fn description(self, description: impl Into<String>) -> Self {
        Self { description: Some(description.into()), ..self }
    }

    /// Adds a header to every request.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    /// Sets anything that the application wants to keep with it.
    pub fn metadata(self, metadata: Value) -> Self {
        Self { metadata, ..self }
    }

    /// Limits it to the messages whose data matches a filter, such as `{"total": {"$gte": 1000}}`. The filter
    /// is JSON text, so that its numbers stay exact.
    pub fn filter(self, json: impl Into<String>) -> Self {
        Self { filter: Some(json.into()), ..self }
    }

    /// Pins it to one of `webhooks.versions`, in place of the default version.
    pub fn version(self, version: impl Into<String>) -> Self {
        Self { version: Some(version.into()), ..self }
    }

    /// Has its requests also signed by a scheme: `stripe`, `github`, `shopify`, `slack` or one of `webhooks.signatures`.
    pub fn signature(self, scheme: impl Into<String>) -> Self {
        Self { signature: Some(scheme.into()), ..self }
    }

    /// For the engine, which seals these: the URL, the secret and the headers. The last part says whether there is a scheme.
    #[doc(hidden)]
    pub fn credentials_mut(
        &mut self,
    ) -> (&mut String, &mut Option<String>, &mut BTreeMap<String, String>, bool) {
        (&mut self.url, &mut self.secret, &mut self.headers, self.signature.is_some())
    }
}

impl fmt::Debug for NewEndpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NewEndpoint")
            .field("event_types", &self.event_types)
            .finish_non_exhaustive()
    }
}

/// Changes to an endpoint. The default changes nothing.
#[derive(Clone, Default)]
#[must_use]
pub struct EndpointPatch {
    pub(crate) fields: Map<String, Value>,
    /// JSON text, since a `Value` would round the filter's numbers.
    pub(crate) filter: Option<String>,
}

impl EndpointPatch {
    /// Sets where requests go.
    pub fn url(self, url: &str) -> Self {
        self.set("url", json!(url))
    }

    /// Sets the event types that it gets. With neither these nor patterns, it gets all of them.
    pub fn event_types(self, types: Option<Vec<String>>) -> Self {
        self.set("event_types", json!(types))
    }

    /// Sets or removes the patterns of the further types that it gets.
    pub fn event_patterns(self, patterns: Option<Vec<String>>) -> Self {
        self.set("event_patterns", json!(patterns))
    }

    /// Sets or removes the channels that it is limited to.
    pub fn channels(self, channels: Option<Vec<String>>) -> Self {
        self.set("channels", json!(channels))
    }

    /// Sets or removes the description.
    pub fn description(self, description: Option<&str>) -> Self {
        self.set("description", json!(description))
    }

    /// Replaces all its headers. One whose value is [`SEALED`] keeps the value that it has.
    pub fn headers(self, headers: BTreeMap<String, String>) -> Self {
        let headers =
            headers.into_iter().map(|(name, value)| (name, (value != SEALED).then_some(value)));
        self.set("headers", headers.collect())
    }

    /// Replaces the metadata.
    pub fn metadata(self, metadata: Value) -> Self {
        self.set("metadata", metadata)
    }

    /// Enables or disables it. Disabling it ends the events that wait for it.
    pub fn enabled(self, enabled: bool) -> Self {
        self.set("enabled", json!(enabled))
    }

    /// Sets or removes the limit, in requests per second.
    pub fn rate_limit(self, per_second: Option<f64>) -> Self {
        self.set("rate_limit", json!(per_second))
    }

    /// Sets or removes the filter, which is JSON text.
    pub fn filter(self, json: Option<&str>) -> Self {
        Self { filter: Some(json.unwrap_or("null").into()), ..self }
    }

    /// Pins it to a version. With none, it gets the body as it is.
    pub fn version(self, version: Option<&str>) -> Self {
        self.set("version", json!(version))
    }

    /// Sets or removes the scheme that signs its requests beside Standard Webhooks.
    pub fn signature(self, scheme: Option<&str>) -> Self {
        self.set("signature", json!(scheme))
    }

    /// For the engine, which seals some of these.
    #[doc(hidden)]
    pub fn fields_mut(&mut self) -> &mut Map<String, Value> {
        &mut self.fields
    }

    fn set(mut self, key: &str, value: Value) -> Self {
        self.fields.insert(key.into(), value);
        self
    }
}

impl fmt::Debug for EndpointPatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut keys = Vec::from_iter(self.fields.keys().map(String::as_str));
        keys.extend(self.filter.as_ref().map(|_| "filter"));
        f.debug_tuple("EndpointPatch").field(&keys).finish()
    }
}
