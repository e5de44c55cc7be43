//! These parts are for writing an endpoint's filter: its input, its help, and a trial on recent messages.

use graphpg_events_admin::text::{count, shortened};
use graphpg_events_admin::{Admin, SelfService, Subscription, TriedMessage};
use maud::{Markup, html};

use crate::endpoint_edit;
use crate::fields::{Fields, Mistake};
use crate::parts::badge::{Tone, badge};
use crate::parts::form::Inputs;
use crate::parts::json::json;
use crate::parts::text::time;
use crate::public::Error;

/// A trial shows this many characters of each message's data.
const LONGEST_DATA: usize = 4000;

const OPERATORS: [(&str, &str); 8] = [
    (r#"{"paid": true, "plan": "pro"}"#, "A plain value means equal. All fields must hold."),
    (
        r#"{"customer": {"country": "DE"}}"#,
        "A field inside another. An array matches if any item does.",
    ),
    (
        r#"{"total": {"$gte": 1000}}"#,
        "Also $gt, $lt, $lte, $eq and $neq. A string that holds a number counts as that number.",
    ),
    (r#"{"country": {"$in": ["DE", "FR"]}}"#, "One of these. $nin is none of them."),
    (r#"{"email": {"$endsWith": ".org"}}"#, "Also $startsWith."),
    (
        r#"{"coupon": {"$exist": true}}"#,
        "The field is there. A missing one fails every comparison but $neq and $nin.",
    ),
    (r#"{"$or": [{"paid": true}, {"trial": true}]}"#, "Any of these filters. $and is all of them."),
    (r#"{"$not": {"plan": "free"}}"#, "The opposite of a filter."),
];

pub(crate) fn input(inputs: &Inputs<'_>) -> Markup {
    html! {
        (inputs.code("Filter", "filter", r#"{"total": {"$gte": 1000}}"#,
            "JSON that a message’s data must match. The other messages are not sent. With no filter, all are."))
        details {
            summary { "How to write a filter" }
            dl.help { @for (example, meaning) in OPERATORS { dt { code { (example) } } dd { (meaning) } } }
        }
    }
}

/// Tries the filter that was typed. Returns what to show under it, or else the mistake that prevents that.
pub(crate) async fn trial(
    admin: &Admin<SelfService>,
    typed: &Fields,
    subscription: &Subscription<'_>,
) -> Result<(Markup, Option<Mistake>), Error> {
    let tried = async {
        let filter = endpoint_edit::filter(typed)?;
        let size = typed.get("filter").map_or(0, str::len);
        Ok::<_, Error>(admin.try_filter(&filter, size, subscription).await?)
    };
    match tried.await {
        Ok(tried) => Ok((results(&tried), None)),
        Err(error) => Ok((html! {}, Some(error.into_mistake()?))),
    }
}

fn results(tried: &[TriedMessage]) -> Markup {
    let matches = tried.iter().filter(|one| one.is_match == Some(true)).count();
    html! {
        // The focus brings it into view on the page that answers the button.
        section.trial tabindex="-1" autofocus aria-labelledby="trial" {
            p #trial {
                strong {
                    @if tried.is_empty() {
                        "There is no recent message of these event types and channels to try it on."
                    } @else {
                        "It matches " (matches) " of " (count(tried.len() as u64, "recent message")) "."
                    }
                }
                " Nothing was saved."
            }
            @for one in tried { (result(one)) }
        }
    }
}

/// The data is shown in place, because following a link would lose what was typed.
fn result(TriedMessage { message, is_match }: &TriedMessage) -> Markup {
    let verdict = match is_match {
        Some(true) => badge(Tone::Good, "matches"),
        Some(false) => badge(Tone::Neutral, "no match"),
        None => badge(Tone::Warning, "not tried"),
    };
    html! {
        details {
            summary { (verdict) " " (shortened(&message.event_type, 60)) " " (time(message.created_at)) }
            p { small.id { (message.id) } }
            @if let Some(data) = &message.payload {
                @if is_match.is_none() { p.muted { "It is too large to try here with so long a filter." } }
                (json(&shortened(data.get(), LONGEST_DATA)))
            } @else {
                p.muted { "Its data is not available." }
            }
        }
    }
}
