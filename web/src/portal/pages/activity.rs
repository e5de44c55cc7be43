//! This page shows a tenant its own part of the audit trail.

use graphpg_events_admin::AuditEntry;
use maud::html;

use crate::parts::frame::Page;
use crate::parts::table::{Pager, table};
use crate::parts::text::time;
use crate::portal::layout::ACTIVITY;
use crate::portal::visit::Visit;
use crate::public::Error;

pub(in crate::portal) async fn list(visit: &Visit<'_>) -> Result<Page, Error> {
    let paging = visit.fields.paging();
    let page = visit.admin.own_activity(&paging).await?;
    let rows = page.items.iter().map(|entry| {
        [
            time(entry.at),
            html! { @if entry.is_by_tenant { span.wrap { (entry.actor) } } @else { span.muted { "Our side" } } },
            html! {
                (in_words(entry))
                @if let Some(target) = entry.target.as_ref().filter(|_| entry.action != "refusal") { small.id { (target) } }
            },
            html! { span.muted.wrap { (entry.detail_in_words()) } },
        ]
    });
    let total = page.total(&paging, None, "action");
    let pager = Pager { fields: &visit.fields, total, next: page.next.as_deref(), is_short: false };
    let content = html! {
        (table(["When", "Who", "What", "Details"], rows, "Nothing has been done yet."))
        (pager.at(&visit.path("/activity")))
    };
    Ok(Page::new(ACTIVITY, ACTIVITY, content))
}

fn in_words(entry: &AuditEntry) -> &str {
    match entry.action.as_str() {
        "sign_in" => "Opened the portal",
        "refusal" => "Was refused",
        "endpoint.create" => "Added an endpoint",
        "endpoint.update" => "Changed an endpoint",
        "endpoint.delete" => "Deleted an endpoint",
        "endpoint.recover" => "Recovered messages",
        "secret.reveal" => "Revealed a secret",
        "secret.rotate" => "Rotated a secret",
        "secret.end_grace" => "Retired an old secret",
        "message.resend" => "Sent a message again",
        "message.expunge" => "Deleted a message’s content",
        other => other,
    }
}
