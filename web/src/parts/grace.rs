//! After a rotation, the old secret signs too for a while. These parts say until when, and offer to end that.

use graphpg_events_admin::{self as admin, Admin, OneTenant};
use graphpg_events_outbox::EndpointId;
use maud::{Markup, html};

use crate::parts::form::{Forms, submit};
use crate::parts::frame::Outcome;
use crate::parts::text::time;

/// `end_at` is the address of the [`question`], if the visitor may answer that.
pub(crate) async fn notice(
    admin: &Admin<impl OneTenant>,
    id: &EndpointId,
    end_at: Option<String>,
) -> Result<Markup, admin::Error> {
    let Some(ends) = admin.grace_ends(id).await? else { return Ok(html! {}) };
    Ok(html! {
        div.notice.warning {
            p { "The secret was rotated, and the old one signs too until " (time(ends)) "." }
            @if let Some(address) = end_at { a.button href=(address) { "End that now" } }
        }
    })
}

pub(crate) fn question(forms: &Forms, cancel: &str) -> Markup {
    forms.post(html! {
        h2 { "Retire the old secret now?" }
        p { "A server that has only the old secret can then no longer verify a request, or fetch one. This cannot be undone." }
        (submit("Retire old secret", true, cancel))
    })
}

pub(crate) async fn end(
    admin: &Admin<impl OneTenant>,
    id: &EndpointId,
    go_to: String,
) -> Result<Outcome, admin::Error> {
    let receipt = if admin.end_grace(id).await? {
        "Only the new secret signs now."
    } else {
        "The old secret had stopped signing already."
    };
    Ok(Outcome::Done { go_to, receipt: receipt.into() })
}
