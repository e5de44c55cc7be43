//! This is the form that counts what an endpoint has not had, and then asks whether to send it.

use chrono::SecondsFormat;
use graphpg_events_admin::text::{count, number};
use graphpg_events_admin::{self as admin, Admin, OneTenant, Recovered, Recovery, Unreceived};
use graphpg_events_outbox::EndpointId;
use maud::{Markup, html};

use crate::fields::{Fields, Mistake};
use crate::parts::form::{Forms, Inputs, hidden, submit};
use crate::parts::text::{sentence, time};

/// The form, and whether it shows a mistake. With a `refusal`, nothing is counted.
pub(crate) async fn form(
    admin: &Admin<impl OneTenant>,
    id: &EndpointId,
    forms: &Forms,
    typed: &Fields,
    refusal: Option<Mistake>,
    cancel: &str,
) -> Result<(Markup, bool), admin::Error> {
    let (counted, mistake) = match (refusal, typed.time("since")) {
        (Some(mistake), _) | (None, Err(mistake)) => (html! {}, Some(mistake)),
        (None, Ok(since)) => {
            let recovery = Recovery { since, ..Recovery::default() };
            // A transaction gives the count as much time as the recovery itself gets.
            let found =
                admin.in_transaction(async |admin| admin.unreceived(id, recovery).await).await?;
            let counted = html! {
                @if typed.get("counted").is_some() && typed.get("count").is_none() {
                    p.notice.warning role="alert" { "Nothing was sent yet. You changed the time, so this is a new count." }
                }
                (summary(&found, recovery))
                @if let Some(note) = admin.beyond_retention(since) { p.muted { (sentence(&note)) } }
                @if found.total() > 0 { (confirmation(&found, recovery, typed, cancel)) }
            };
            (counted, None)
        }
    };
    let inputs = Inputs { typed, mistake: mistake.as_ref() };
    let hint = "A time ago such as 2h, or a time such as 2026-12-01 09:00.";
    // The time and both buttons are one form, so that a time that was typed is never ignored.
    let form = forms.post(html! {
        p { "Send now what has failed, what waits for a retry, and what this endpoint missed while it was disabled." }
        (inputs.other_mistake(&["since"]))
        div.search {
            div.wide { (inputs.time("Since", "since", "The beginning", hint)) }
            div.submit { button name="count" value="true" { "Count" } }
        }
        (counted)
    });
    Ok((form, mistake.is_some()))
}

fn summary(found: &Unreceived, recovery: Recovery) -> Markup {
    html! {
        @if found.total() == 0 {
            h2 { "There is nothing to recover" }
        } @else {
            h2 { (count(found.total(), "message")) " can be recovered" }
            p {
                (number(found.failed)) " failed, " (number(found.waiting)) " waiting for a retry and "
                (number(found.missed)) " missed"
                @if let Some(since) = recovery.since { " since " (time(since)) } "."
            }
        }
        @for messages in found.left_out.describe() { p { "This leaves out " (messages) "." } }
    }
}

/// It names both ends of the time, so that what is sent is what was counted.
fn confirmation(found: &Unreceived, recovery: Recovery, typed: &Fields, cancel: &str) -> Markup {
    let [from, until] = [recovery.since, Some(found.counted_at)].map(|time| {
        time.map(|time| time.to_rfc3339_opts(SecondsFormat::Micros, true)).unwrap_or_default()
    });
    html! {
        (hidden(&[
            ("counted", &found.total().to_string()),
            ("counted_since", typed.get("since").unwrap_or_default()),
            ("from", &from),
            ("until", &until),
        ]))
        (submit(&format!("Send {}", count(found.total(), "message")), false, cancel))
    }
}

/// What a posted form has agreed to. There is nothing if it asks for a count, or needs a new one.
pub(crate) fn confirmed(typed: &Fields) -> Option<Recovery> {
    if typed.get("count").is_some() || typed.get("since") != typed.get("counted_since") {
        return None;
    }
    let (since, until) = (typed.time("from").ok()?, typed.time("until").ok()??);
    Some(Recovery { since, until: Some(until), with_superseded: false })
}

pub(crate) fn receipt(done: &Recovered, typed: &Fields) -> String {
    let mut receipt = format!("Queued {}.", count(done.queued, "message"));
    if let Some(counted) = typed.number("counted").filter(|counted| *counted != done.queued) {
        receipt += &format!(" The count was {}, but attempts have gone on since.", number(counted));
    }
    for messages in done.left_out.describe() {
        receipt += &format!(" This leaves out {messages}.");
    }
    receipt
}
