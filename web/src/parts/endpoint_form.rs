//! These are the inputs for an endpoint's settings. `endpoint_edit` reads them.

use graphpg_events_admin::{Admin, EndpointSummary, EventType, SelfService};
use graphpg_events_config::Config;
use maud::{Markup, html};

use crate::endpoint_edit::{self, FETCH, SEND, TRY};
use crate::fields::{Fields, Mistake, SHOWN};
use crate::parts::form::{Inputs, hidden};
use crate::parts::{event_types, filter};
use crate::public::Error;

const FIELDS: [&str; 9] = [
    "url",
    "description",
    "eventTypes",
    "eventPatterns",
    "channels",
    "headers",
    "throttleRate",
    "filter",
    "signature",
];

const DELIVERIES: [(&str, &str, &str); 2] = [
    (SEND, "Send to a URL.", "It must be reachable from the internet."),
    (FETCH, "Let a program fetch.", "It needs no open port, so it works behind a firewall."),
];

/// Why the form is shown.
pub(crate) enum Draft<'a> {
    Opened,
    /// It was posted to try its filter, and stores nothing.
    Tried(&'a Fields),
    Refused(&'a Fields, Mistake),
}

/// The inputs, and whether they show a mistake. With no `endpoint`, they are for a new one.
pub(crate) async fn endpoint_inputs(
    admin: &Admin<SelfService>,
    endpoint: Option<&EndpointSummary>,
    draft: Draft<'_>,
) -> Result<(Markup, bool), Error> {
    let config = admin.config();
    let first = endpoint.map_or_else(|| endpoint_edit::defaults(config), endpoint_edit::fields_of);
    let (typed, (trial, mistake)) = match draft {
        Draft::Opened => (&first, (html! {}, None)),
        Draft::Tried(typed) => {
            (typed, filter::trial(admin, typed, &endpoint_edit::subscription(typed)).await?)
        }
        Draft::Refused(typed, mistake) => (typed, (html! {}, Some(mistake))),
    };
    let header_names = match endpoint {
        Some(endpoint) => admin.header_names(&endpoint.id).await?,
        None => Vec::new(),
    };
    let inputs = &Inputs { typed, mistake: mistake.as_ref() };
    let version = version(inputs, config);
    let marked =
        Vec::from_iter(FIELDS.into_iter().chain(version.as_ref().map(|_| "payloadVersion")));
    let content = html! {
        // The Enter key presses a form's first button, which must save and not try the filter.
        button.unseen tabindex="-1" aria-hidden="true" {}
        (inputs.other_mistake(&marked))
        (hidden(&Vec::from_iter(typed.all().into_iter().filter(|(name, _)| name.starts_with(SHOWN)))))
        (basics(inputs, &admin.catalogue().await?, &header_names))
        @if let Some(version) = version { (version) }
        div {
            details open[inputs.is_used("filter") || !trial.0.is_empty()] {
                summary { "Filter messages by their data" }
                div.stack.folded {
                    (filter::input(inputs))
                    div.actions { button name=(TRY) value="true" { "Try it on recent messages" } }
                    (trial)
                }
            }
            details open[inputs.is_used("signature")] {
                summary { "Sign requests in another way too" }
                div.folded { (signature(inputs, config)) }
            }
        }
    };
    Ok((content, mistake.is_some()))
}

fn basics(inputs: &Inputs<'_>, catalogue: &[EventType], header_names: &[String]) -> Markup {
    html! {
        (inputs.radios("Delivery", "delivery", &DELIVERIES))
        div.for-sending[!inputs.is_wrong("url")] {
            (inputs.text("URL", "url", "https://example.com/webhooks", "Each message is sent here as a POST."))
        }
        (inputs.lines("Description", "description", "", ""))
        (event_types::checkboxes(inputs, catalogue))
        (inputs.lines("Event patterns", "eventPatterns", "invoice.*",
            "One to a line, with * for any text. With no types and no patterns, the endpoint gets every type."))
        div.columns {
            (inputs.lines("Channels", "channels", "", "One to a line. With none, it gets the messages of every channel."))
            (inputs.text("Rate limit", "throttleRate", "No limit", "The maximum number of requests that it gets in a second."))
        }
        (inputs.lines("Headers to add", "headers", "Authorization: Bearer …",
            "One to a line. A value is never shown again. To change one, add its header again."))
        @if !header_names.is_empty() { (inputs.checkboxes("Headers to remove", "removeHeaders", header_names)) }
    }
}

/// There is no input unless there is a version to choose, or one to leave.
fn version(inputs: &Inputs<'_>, config: &Config) -> Option<Markup> {
    let offered = &config.claimer.versions;
    let is_needed = !offered.is_empty() || shown(inputs, "payloadVersion").is_some();
    let hint = "The layout of the bodies that it gets. It stays the same until it is changed here.";
    is_needed.then(|| choice(inputs, "Payload version", "payloadVersion", offered, hint))
}

fn signature(inputs: &Inputs<'_>, config: &Config) -> Markup {
    let hint = "It is sent beside the Standard Webhooks signature, for a server that already checks this scheme.";
    choice(inputs, "Signature scheme", "signature", &config.claimer.signatures, hint)
}

/// A name that the endpoint has and the file lacks needs an option too, or saving would replace it.
fn choice(inputs: &Inputs<'_>, label: &str, name: &str, offered: &[String], hint: &str) -> Markup {
    let withdrawn = shown(inputs, name).filter(|shown| !offered.iter().any(|one| one == shown));
    let withdrawn = withdrawn.map(|value| (value, format!("{value} (no longer offered)")));
    let mut choices = vec![("", "None")];
    choices.extend(offered.iter().map(|one| (one.as_str(), one.as_str())));
    choices.extend(withdrawn.iter().map(|(value, label)| (*value, label.as_str())));
    inputs.select_with_hint(label, name, &choices, hint)
}

fn shown<'a>(inputs: &Inputs<'a>, name: &str) -> Option<&'a str> {
    inputs.typed.exact(&format!("{SHOWN}{name}"))
}
