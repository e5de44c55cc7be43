//! This is an endpoint as requests give it. What an answer shows can be sent back, and
//! then changes nothing.

use std::collections::BTreeMap;

use graphpg_events_admin::{Admin, EndpointSummary, SelfService};
use graphpg_events_client::{EndpointPatch, NewEndpoint};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::endpoint_out::{EndpointOut, shown_rate};
use crate::api::call::Call;
use crate::api::input::{Change, Time, change, check_fits_path, is_object};
use crate::api::reply::{Answer, Reply};
use crate::api::secret::GivenSecret;
use crate::public::{Error, check_address};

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
    /// It gets only the messages whose data matches this. It stays if a PUT leaves it out.
    #[serde(default, deserialize_with = "change")]
    #[schema(value_type = Option<Object>)]
    filter: Option<Option<Box<RawValue>>>,
    /// The version of the bodies. A new endpoint without one gets the default. It stays if a PUT leaves it out.
    #[serde(default, deserialize_with = "change")]
    payload_version: Option<Option<String>>,
    /// The scheme that signs its requests beside Standard Webhooks, such as `stripe`. It stays if a PUT leaves it out.
    #[serde(default, deserialize_with = "change")]
    signature: Option<Option<String>>,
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
    /// It is base64, with or without `whsec_` before it. With a `signature`, it is any text of 1 to 256 bytes.
    /// Only a new endpoint takes it.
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

/// A filter stays text, so that its numbers stay exact.
fn filter_json(filter: &RawValue) -> Result<&str, Error> {
    if !is_object(filter) {
        return Err(Error::invalid(
            "filter",
            r#"is not a JSON object: write it as {"status": "paid"}"#,
        ));
    }
    Ok(filter.get())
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
        if let Some(url) = self.url.as_ref().filter(|url| **url != endpoint.url) {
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
        // Nor do they know these three, and a customer's code depends on each.
        if let Some(filter) = &self.filter {
            patch = patch.filter(filter.as_deref().map(filter_json).transpose()?);
        }
        if let Some(version) = &self.payload_version {
            patch = patch.version(version.as_deref());
        }
        if let Some(scheme) = &self.signature {
            patch = patch.signature(scheme.as_deref());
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
        let updated = admin.update_endpoint(&endpoint.id, &self.patch(endpoint, absent)?).await;
        // Only a filter is left for PostgreSQL to parse, so a value that it cannot store is in that.
        let blamed = if self.filter.is_some() { "filter" } else { "" };
        updated.map_err(|error| Error::from(error).renaming("", blamed))?;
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
        if let Some(version) = self.payload_version.take().flatten() {
            new = new.version(version);
        }
        // The scheme decides which secrets are allowed.
        if let Some(Some(scheme)) = &self.signature {
            new = new.signature(scheme);
        }
        let has_signature = matches!(self.signature, Some(Some(_)));
        let secret =
            self.secret.take().map(|given| GivenSecret::read(given, has_signature)).transpose()?;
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
