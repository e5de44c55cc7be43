//! These inputs choose from the catalogue, which can have hundreds of types. The script adds a search to each.

use std::collections::{BTreeMap, HashSet};

use graphpg_events_admin::EventType;
use maud::{Markup, html};

use crate::parts::badge::{Tone, badge};
use crate::parts::form::Inputs;

/// A shorter list is read at a glance, and needs neither groups nor a search.
pub(crate) const SHORT_LIST: usize = 8;
const OTHER: &str = "Other";

/// A type with no group of its own goes by the start of its name, unless it would be alone there.
fn groups<'a>(types: &[&'a EventType]) -> Vec<(&'a str, Vec<&'a EventType>)> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &one in types {
        let start = one.name.split(['.', '_', ':', '/']).next().unwrap_or_default();
        groups
            .entry(one.group_name.as_deref().filter(|name| !name.is_empty()).unwrap_or(start))
            .or_default()
            .push(one);
    }
    let is_alone = |name: &&str, members: &mut Vec<&EventType>| {
        *name == OTHER || matches!(members[..], [only] if only.group_name.is_none())
    };
    let others = Vec::from_iter(groups.extract_if(.., is_alone).flat_map(|(_, members)| members));
    groups.into_iter().chain((!others.is_empty()).then_some((OTHER, others))).collect()
}

/// The field `eventTypes`, with a box for each type.
pub(crate) fn checkboxes(inputs: &Inputs<'_>, catalogue: &[EventType]) -> Markup {
    let ticked = HashSet::<_>::from_iter(inputs.typed.every("eventTypes"));
    // A type that it has and the catalogue lacks needs a box too, or saving would drop it.
    let known = HashSet::<_>::from_iter(catalogue.iter().map(|one| one.name.as_str()));
    let unknown = ticked
        .difference(&known)
        .map(|name| EventType { name: (*name).into(), ..EventType::default() });
    let unknown = Vec::from_iter(unknown);
    let mut types = Vec::from_iter(catalogue.iter().chain(&unknown));
    types.sort_by_key(|one| &one.name);
    let boxes = |types: &[&EventType]| {
        html! {
            @for one in types {
                label {
                    input type="checkbox" name="eventTypes" value=(one.name) checked[ticked.contains(one.name.as_str())];
                    span {
                        code { (one.name) } " "
                        @if one.deprecated { (badge(Tone::Warning, "deprecated")) " " }
                        span.muted { (one.description) }
                    }
                }
            }
        }
    };
    html! {
        @if !types.is_empty() {
            (inputs.fieldset("Event types", "eventTypes", html! {
                @if types.len() <= SHORT_LIST { div.choices { (boxes(&types)) } } @else {
                    div.choices.grouped {
                        @for (name, members) in groups(&types) { fieldset { legend { (name) } (boxes(&members)) } }
                    }
                }
            }))
        }
    }
}

/// The field `eventType`. The types that the endpoint has chosen come first.
pub(crate) fn select(
    inputs: &Inputs<'_>,
    catalogue: &[EventType],
    subscribed: &[EventType],
) -> Markup {
    let subscribed = HashSet::<_>::from_iter(subscribed.iter().map(|one| &one.name));
    let (own, others): (Vec<_>, Vec<_>) =
        catalogue.iter().partition(|one| subscribed.contains(&one.name));
    let options = |types: &[&EventType]| html! { @for one in types { (inputs.option("eventType", &one.name, &one.name)) } };
    let options = html! {
        @if catalogue.len() <= SHORT_LIST { (options(&own)) (options(&others)) } @else {
            @if !own.is_empty() { optgroup label="Subscribed" { (options(&own)) } }
            @for (name, members) in groups(&others) { optgroup label=(name) { (options(&members)) } }
        }
    };
    inputs.select_of("Event type", "eventType", "", options)
}
