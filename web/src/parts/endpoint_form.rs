//! These are the inputs for an endpoint's settings. `endpoint_edit` reads them.

use std::collections::BTreeMap;

use graphpg_events_admin::EventType;
use maud::{Markup, html};

use crate::endpoint_edit::SHOWN;
use crate::parts::form::{Inputs, hidden};

const FIELDS: [&str; 7] =
    ["url", "description", "eventTypes", "eventPatterns", "channels", "headers", "throttleRate"];

pub(crate) fn endpoint_inputs(
    inputs: &Inputs<'_>,
    catalogue: &[EventType],
    header_names: &[String],
) -> Markup {
    // A type that it has and the catalogue lacks needs a box too, or saving would drop it.
    let mut types: BTreeMap<_, _> =
        inputs.typed.every("eventTypes").map(|name| (name, "")).collect();
    types.extend(catalogue.iter().map(|one| (one.name.as_str(), one.description.as_str())));
    let headers = Vec::from_iter(header_names.iter().map(|name| (name.as_str(), "")));
    html! {
        (inputs.other_mistake(&FIELDS))
        (hidden(&Vec::from_iter(inputs.typed.all().into_iter().filter(|(name, _)| name.starts_with(SHOWN)))))
        (inputs.text("URL", "url", "https://example.com/webhooks", "Each message is sent here as a POST."))
        (inputs.lines("Description", "description", "", ""))
        @if !types.is_empty() {
            (inputs.checkboxes("Event types", "eventTypes", &Vec::from_iter(types), ""))
        }
        (inputs.lines("Event patterns", "eventPatterns", "invoice.*",
            "One to a line, with * for any text. With no types and no patterns, the endpoint gets every type."))
        div.columns {
            (inputs.lines("Channels", "channels", "", "One to a line. With none, it gets the messages of every channel."))
            (inputs.text("Rate limit", "throttleRate", "No limit", "The maximum number of requests that it gets in a second."))
        }
        (inputs.lines("Headers to add", "headers", "Authorization: Bearer …",
            "One to a line. A value is never shown again. To change one, add its header again."))
        @if !headers.is_empty() { (inputs.checkboxes("Headers to remove", "removeHeaders", &headers, "")) }
    }
}
