//! This is an endpoint as answers show it.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use graphpg_events_admin::EndpointSummary;
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

#[derive(Clone, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct EndpointOut {
    id: String,
    uid: Option<String>,
    /// Any user and password in it are shown as `***`.
    url: String,
    description: String,
    event_types: Option<Vec<String>>,
    filter_types: Option<Vec<String>>,
    event_patterns: Option<Vec<String>>,
    channels: Option<Vec<String>>,
    #[schema(value_type = Option<Object>)]
    filter: Option<Box<RawValue>>,
    payload_version: Option<String>,
    signature: Option<String>,
    /// It is rounded up to a whole number, and shown as at most 32,767.
    throttle_rate: Option<u16>,
    rate_limit: Option<u16>,
    metadata: BTreeMap<String, String>,
    disabled: bool,
    /// It is always 1.
    version: u8,
    created_at: DateTime<Utc>,
    updated_at: DateTime<Utc>,
}

impl From<EndpointSummary> for EndpointOut {
    fn from(endpoint: EndpointSummary) -> Self {
        let rate = shown_rate(&endpoint);
        Self {
            id: endpoint.id.to_string(),
            uid: endpoint.uid,
            url: endpoint.url,
            description: endpoint.description.unwrap_or_default(),
            event_types: endpoint.event_types.clone(),
            filter_types: endpoint.event_types,
            event_patterns: endpoint.event_patterns,
            channels: endpoint.channels,
            filter: endpoint.filter,
            payload_version: endpoint.version,
            signature: endpoint.signature,
            throttle_rate: rate,
            rate_limit: rate,
            metadata: endpoint.metadata,
            disabled: !endpoint.enabled,
            version: 1,
            created_at: endpoint.created_at,
            updated_at: endpoint.updated_at,
        }
    }
}

/// The SDKs hold a rate in a whole number, and Java's in 16 bits with a sign.
pub(super) fn shown_rate(endpoint: &EndpointSummary) -> Option<u16> {
    endpoint.rate_limit.map(|rate| rate.ceil().min(i16::MAX.into()) as u16)
}
