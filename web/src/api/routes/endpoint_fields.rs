//! This is an endpoint as requests give it and as answers show it. What an answer shows can be sent back, and
//! then changes nothing.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use graphpg_events_admin::{Admin, EndpointSummary, SelfService};
use graphpg_events_client::{EndpointPatch, NewEndpoint};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::api::call::Call;
use crate::api::input::{Change, Time, change, check_fits_path};
use crate::api::reply::{Answer, Reply};
use crate::api::secret::GivenSecret;
use crate::public::{Error, changed_url, check_address};

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct EndpointIn {
    /// Only a PATCH may leave it out.
    url: Option<String>,
    #[serde(default, deserialize_with = "change")]
    pub uid: Option<Option<String>>,
    #[serde(default, deserialize_with = "change")]
    description: Option<Option<String>>,
    /// With neither these nor patterns, it gets every type.
    #[serde(default, deserialize_with = "change")]
    event_types: Option<Option<Vec<String>>>,
    /// The older name of `eventTypes`.
    #[serde(default, deserialize_with = "change")]
    filter_types: Option<Option<Vec<String>>>,
    /// In these, `*` is any run of characters. They stay if a PUT leaves them out.
    #[serde(default, deserialize_with = "change")]
    event_patterns: Option<Option<Vec<String>>>,
    #[serde(default, deserialize_with = "change")]
    channels: Option<Option<Vec<String>>>,
    /// The most requests that it gets in a second.
    #[serde(default, deserialize_with = "change")]
    throttle_rate: Option<Option<f64>>,
    /// The older name of `throttleRate`.
    #[serde(default, deserialize_with = "change")]
    rate_limit: Option<Option<f64>>,
    #[serde(default, deserialize_with = "change")]
    metadata: Option<Option<BTreeMap<String, String>>>,
    #[serde(default, deserialize_with = "change")]
    disabled: Option<Option<bool>>,
    /// They stay if a PUT leaves them out.
    headers: Option<BTreeMap<String, String>>,
    /// It is base64, with or without `whsec_` before it. Only a new endpoint takes it.
    secret: Option<String>,
    /// It tells whether the request was made from the endpoint as it is now.
    #[schema(ignore)]
    updated_at: Option<Time>,
}

/// What becomes of a field that a request leaves out.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Absent {
    Stays,
    IsCleared,
}

impl Absent {
    fn read<T: Clone>(self, field: &Change<T>) -> Change<T> {
        field.clone().or((self == Self::IsCleared).then_some(None))
    }
}

/// Reads a field that has two names. An answer has both, so where they differ, the one that was edited counts.
/// That is known only if `shown` is: a repeat of the request would otherwise undo the edit.
fn either<T: Clone + PartialEq>(
    field: &str,
    newer: &Change<T>,
    older: &Change<T>,
    shown: Change<T>,
) -> Result<Change<T>, Error> {
    if older.is_none() || older == newer {
        Ok(newer.clone())
    } else if newer.is_none() || *newer == shown {
        Ok(older.clone())
    } else if *older == shown {
        Ok(newer.clone())
    } else {
        Err(Error::invalid(
            field,
            "is given under its older name too, with another value: give one of them",
        ))
    }
}

/// The SDKs hold a rate in a whole number, and Java's in 16 bits with a sign.
fn shown_rate(endpoint: &EndpointSummary) -> Option<u16> {
    endpoint.rate_limit.map(|rate| rate.ceil().min(i16::MAX.into()) as u16)
}

impl EndpointIn {
    pub(super) async fn read(call: &Call, absent: Absent) -> Result<Self, Error> {
        let given: Self = call.body().await?;
        if given.url.is_none() && absent == Absent::IsCleared {
            return Err(Error::invalid("url", "is missing"));
        }
        Ok(given)
    }

    fn patch(&self, endpoint: &EndpointSummary, absent: Absent) -> Result<EndpointPatch, Error> {
        let unless_empty = |list: Option<Vec<String>>| list.filter(|list| !list.is_empty());
        let is_current = self.updated_at.is_some_and(|time| time.0 == endpoint.updated_at);
        let mut patch = EndpointPatch::default();
        if let Some(url) = changed_url(endpoint, self.url.as_deref().unwrap_or(&endpoint.url))? {
            patch = patch.url(url);
        }
        if let Some(description) = absent.read(&self.description)
            && description.as_deref().unwrap_or_default()
                != endpoint.description.as_deref().unwrap_or_default()
        {
            patch = patch.description(description.as_deref());
        }
        if let Some(types) = absent.read(&either(
            "eventTypes",
            &self.event_types,
            &self.filter_types,
            is_current.then(|| endpoint.event_types.clone()),
        )?) {
            patch = patch.event_types(unless_empty(types));
        }
        // The SDKs do not know patterns, so their PUT would otherwise subscribe the endpoint to everything.
        if let Some(patterns) = self.event_patterns.clone() {
            patch = patch.event_patterns(unless_empty(patterns));
        }
        if let Some(channels) = absent.read(&self.channels) {
            patch = patch.channels(channels);
        }
        // The rate and the metadata are not shown exactly, so what was shown must not replace them.
        let shown = shown_rate(endpoint).map(f64::from);
        if let Some(rate) = absent.read(&either(
            "throttleRate",
            &self.throttle_rate,
            &self.rate_limit,
            is_current.then_some(shown),
        )?) && (rate != shown || absent == Absent::Stays)
        {
            patch = patch.rate_limit(rate);
        }
        if let Some(metadata) = absent.read(&self.metadata).map(Option::unwrap_or_default)
            && metadata != endpoint.metadata
        {
            patch = patch.metadata(json!(metadata));
        }
        if let Some(disabled) = absent.read(&self.disabled) {
            patch = patch.enabled(disabled != Some(true));
        }
        if let Some(headers) = self.headers.clone() {
            patch = patch.headers(headers);
        }
        Ok(patch)
    }

    pub(super) async fn apply(
        &self,
        call: &Call,
        admin: &Admin<SelfService>,
        endpoint: &EndpointSummary,
        absent: Absent,
    ) -> Result<EndpointOut, Error> {
        if self.secret.is_some() {
            return Err(Error::invalid("secret", "cannot be changed here: rotate it"));
        }
        if let Some(url) = self.url.as_ref().filter(|url| **url != endpoint.url)
            && call.is_by_tenant()
        {
            check_address(admin.config(), url)?;
        }
        admin.update_endpoint(&endpoint.id, &self.patch(endpoint, absent)?).await?;
        if let Some(uid) = absent.read(&self.uid)
            && uid != endpoint.uid
        {
            check_fits_path("uid", uid.as_deref().unwrap_or_default())?;
            admin.set_endpoint_uid(&endpoint.id, uid.as_deref()).await?;
        }
        Ok(admin.endpoint(endpoint.id.as_str()).await?.into())
    }

    pub(super) async fn create(mut self, call: &Call, admin: &Admin<SelfService>) -> Answer {
        let url = self.url.take().unwrap_or_default();
        if call.is_by_tenant() {
            check_address(admin.config(), &url)?;
        } else if !admin.lock_tenant().await? {
            return Err(Error::NotFound);
        }
        let mut new = NewEndpoint::new(url);
        let secret = self.secret.take().map(GivenSecret::read).transpose()?;
        if let Some(secret) = &secret {
            new = new.secret(&secret.stored);
        }
        let created = admin.endpoint(&admin.create_endpoint(&new).await?.id).await?;
        if let Some(secret) = secret {
            secret.keep_spelling(admin, &created.id).await?;
        }
        Reply::stored(true, &self.apply(call, admin, &created, Absent::Stays).await?)
    }
}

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
