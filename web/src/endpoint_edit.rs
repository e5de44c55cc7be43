//! This reads the form of an endpoint's settings, and stores it. Its fields have the API's names, so that
//! an error finds its field.
//!
//! The form also carries what it first showed. Only what differs from that is stored, so saving it does not
//! undo a change that was made elsewhere in the meantime.

use std::collections::{BTreeMap, BTreeSet};

use graphpg_events_admin::{Admin, EndpointSummary, OneTenant, SelfService, is_invisible, trimmed};
use graphpg_events_client::{EndpointPatch, NewEndpoint};
use graphpg_events_outbox::EndpointId;

use crate::fields::Fields;
use crate::public::{Error, changed_url, check_address};

/// Under its name with this before it, each field has the value that the form first showed.
pub(crate) const SHOWN: &str = "shown.";

/// What the form holds before anything is typed.
pub(crate) fn fields_of(endpoint: &EndpointSummary) -> Fields {
    let mut fields = Fields::default();
    let mut push = |name: &str, value: &str| {
        // A browser would change these line breaks, which would then look like an edit.
        let value = value.replace("\r\n", "\n").replace('\r', "\n");
        fields.push(name, &value);
        fields.push(&format!("{SHOWN}{name}"), value);
    };
    push("url", &endpoint.url);
    push("description", endpoint.description.as_deref().unwrap_or_default());
    for name in endpoint.event_types.iter().flatten() {
        push("eventTypes", name);
    }
    push("eventPatterns", &endpoint.event_patterns.as_deref().unwrap_or_default().join("\n"));
    push("channels", &endpoint.channels.as_deref().unwrap_or_default().join("\n"));
    if let Some(rate) = endpoint.rate_limit {
        push("throttleRate", &rate.to_string());
    }
    fields
}

pub(crate) async fn create(
    admin: &Admin<SelfService>,
    fields: &Fields,
) -> Result<EndpointId, Error> {
    let (url, patch, headers) = (url(fields)?, patch(fields, None)?, header_changes(fields)?);
    check_address(admin.config(), &url)?;
    let store = async |admin: &Admin<SelfService>| {
        let id = admin.create_endpoint(&NewEndpoint::new(&url)).await?.id.as_str().into();
        admin.update_endpoint(&id, &patch).await?;
        admin.change_headers(&id, headers).await?;
        Ok(id)
    };
    admin.in_transaction(store).await
}

pub(crate) async fn update<S: OneTenant>(
    admin: &Admin<S>,
    endpoint: &EndpointSummary,
    fields: &Fields,
) -> Result<(), Error> {
    let headers = header_changes(fields)?;
    let typed_url = if is_edited(fields, "url") { url(fields)? } else { endpoint.url.clone() };
    let new_url = changed_url(endpoint, &typed_url)?;
    if let Some(url) = new_url {
        check_address(admin.config(), url)?;
    }
    let store = async |admin: &Admin<S>| {
        // This locks the endpoint, so its lists stay as they are read here.
        admin.change_headers(&endpoint.id, headers).await?;
        let mut patch = patch(fields, Some(&admin.endpoint(endpoint.id.as_str()).await?))?;
        if let Some(url) = new_url {
            patch = patch.url(url);
        }
        Ok(admin.update_endpoint(&endpoint.id, &patch).await?)
    };
    admin.in_transaction(store).await
}

fn is_edited(fields: &Fields, name: &str) -> bool {
    fields.exact(name) != fields.exact(&format!("{SHOWN}{name}"))
}

fn url(fields: &Fields) -> Result<String, Error> {
    match fields.get("url") {
        Some(url) => Ok(url.replace(is_invisible, "")),
        None => Err(Error::invalid("url", "is needed: say where to send messages")),
    }
}

/// The edits to all but the URL and the headers.
fn patch(fields: &Fields, stored: Option<&EndpointSummary>) -> Result<EndpointPatch, Error> {
    let mut patch = EndpointPatch::default();
    if is_edited(fields, "description") {
        patch = patch.description(fields.get("description"));
    }
    if is_edited(fields, "throttleRate") {
        patch = patch.rate_limit(rate(fields)?);
    }
    if let Some(edit) = ListEdit::of_boxes(fields, "eventTypes") {
        patch = patch.event_types(edit.apply(stored.and_then(|one| one.event_types.as_deref())));
    }
    if let Some(edit) = ListEdit::of_lines(fields, "eventPatterns") {
        patch =
            patch.event_patterns(edit.apply(stored.and_then(|one| one.event_patterns.as_deref())));
    }
    if let Some(edit) = ListEdit::of_lines(fields, "channels") {
        patch = patch.channels(edit.apply(stored.and_then(|one| one.channels.as_deref())));
    }
    Ok(patch)
}

fn rate(fields: &Fields) -> Result<Option<f64>, Error> {
    match fields.get("throttleRate").map(str::parse::<f64>) {
        None => Ok(None),
        Some(Ok(rate)) if rate.is_finite() => Ok(Some(rate)),
        Some(_) => Err(Error::invalid("throttleRate", "is not a number: write it as 10 or 0.5")),
    }
}

/// A list as the form showed it, and as it came back.
struct ListEdit<'a> {
    shown: BTreeSet<&'a str>,
    typed: BTreeSet<&'a str>,
}

impl<'a> ListEdit<'a> {
    fn of_boxes(fields: &'a Fields, name: &str) -> Option<Self> {
        let shown = fields.every(&format!("{SHOWN}{name}")).collect();
        Self::if_changed(shown, fields.every(name).collect())
    }

    /// A new line is cleaned, and split at commas. One that was shown stays exactly as it is.
    fn of_lines(fields: &'a Fields, name: &str) -> Option<Self> {
        let shown = fields.exact(&format!("{SHOWN}{name}")).unwrap_or_default();
        let (shown, mut typed) = (BTreeSet::from_iter(shown.lines()), BTreeSet::new());
        for line in fields.exact(name).unwrap_or_default().lines() {
            if shown.contains(line) {
                typed.insert(line);
            } else {
                typed.extend(line.split(',').map(trimmed).filter(|entry| !entry.is_empty()));
            }
        }
        Self::if_changed(shown, typed)
    }

    fn if_changed(shown: BTreeSet<&'a str>, typed: BTreeSet<&'a str>) -> Option<Self> {
        (shown != typed).then_some(Self { shown, typed })
    }

    /// Makes the same additions and removals in the list as it is stored now.
    fn apply(self, stored: Option<&'a [String]>) -> Option<Vec<String>> {
        let mut list = BTreeSet::from_iter(stored.into_iter().flatten().map(String::as_str));
        list.retain(|entry| self.typed.contains(entry) || !self.shown.contains(entry));
        list.extend(self.typed.difference(&self.shown));
        // An empty list subscribes to everything, which two removals must not add up to.
        if list.is_empty() {
            list = self.typed;
        }
        (!list.is_empty()).then(|| list.into_iter().map(String::from).collect())
    }
}

/// The headers to set, and with no value those to remove.
fn header_changes(fields: &Fields) -> Result<BTreeMap<String, Option<String>>, Error> {
    let mut changes: BTreeMap<_, _> =
        fields.every("removeHeaders").map(|name| (name.to_owned(), None)).collect();
    for line in fields.lines("headers") {
        let Some((name, value)) = line.split_once(':') else {
            return Err(Error::invalid(
                "headers",
                "has a line with no colon: write each as Name: value",
            ));
        };
        changes.insert(trimmed(name).into(), Some(trimmed(value).into()));
    }
    Ok(changes)
}
