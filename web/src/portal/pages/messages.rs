//! This page finds a tenant's messages.

use graphpg_events_admin::{self as admin, Finding, FoundMessage, MessageSearch, TenantMessage};
use graphpg_events_outbox::{MessageId, SkipReason, Status};
use maud::{Markup, html};

use crate::fields::{Fields, Mistake, ROWS_PER_PAGE};
use crate::parts::badge::{self, Tone, badge};
use crate::parts::endpoint::short_url;
use crate::parts::form::{hidden, search};
use crate::parts::frame::{Page, live};
use crate::parts::message::labels;
use crate::parts::table::{Pager, table};
use crate::parts::text::{excerpt, time};
use crate::portal::layout::MESSAGES;
use crate::portal::visit::Visit;
use crate::public::Error;

/// A tenant's word for a status.
fn word(status: Status) -> &'static str {
    if status == Status::Dead { "failed" } else { status.as_str() }
}

/// What has become of a message at one endpoint.
pub(super) fn outcome(status: Status, skip_reason: Option<SkipReason>) -> Markup {
    match (skip_reason, status) {
        (Some(reason), _) => badge::skipped(reason),
        (None, Status::Pending) => badge(Tone::Neutral, word(status)),
        (None, _) => badge(Tone::of(status), word(status)),
    }
}

/// Leads from a merged message to the one that went in its place.
pub(super) fn replacement(visit: &Visit<'_>, id: Option<&MessageId>) -> Markup {
    html! { @if let Some(id) = id { small.wrap { a href=(visit.message_path(id)) { "See its replacement" } } } }
}

pub(super) fn message_cell(visit: &Visit<'_>, message: &TenantMessage, is_test: bool) -> Markup {
    html! {
        div.line { a.wrap href=(visit.message_path(&message.id)) { (message.event_type) } (badge::test(is_test)) }
        small.id { (message.id) }
        (labels(&message.options, &visit.path("/messages")))
    }
}

pub(in crate::portal) async fn list(visit: &Visit<'_>) -> Result<Page, Error> {
    let fields = &visit.fields;
    let mut title = MESSAGES.to_owned();
    let mut endpoint = None;
    if let Some(id) = fields.get("endpoint") {
        let found = visit.admin.endpoint(id).await?;
        title = format!("Messages to {}", short_url(&found.url));
        endpoint = Some(found.id);
    }
    let (results, mistake) = match read_search(fields) {
        Ok(finding) => (results(visit, &Finding { endpoint, ..finding }).await?, None),
        Err(mistake) => (html! {}, Some(mistake)),
    };

    let inputs = visit.inputs(mistake.as_ref());
    let statuses =
        [&[("", "Any")], &Status::ALL.map(|status| (word(status), word(status)))[..]].concat();
    let form = html! {
        @if let Some(id) = fields.get("endpoint") { (hidden(&[("endpoint", id)])) }
        div.wide { (inputs.text("Content", "content", "Any text in the payload", "")) }
        div.wide { (inputs.text("Id or idempotency key", "id", "msg_…", "")) }
        (inputs.text("Event type", "type", "Any", ""))
        (inputs.text("Tag", "tag", "Any", ""))
        (inputs.select("Status", "status", &statuses))
        (inputs.period())
    };
    Ok(Page::new(MESSAGES, title, html! { (search(form, "Search")) (results) })
        .refusing(mistake.is_some()))
}

fn read_search(fields: &Fields) -> Result<Finding, Mistake> {
    let status = fields.get("status").map(|typed| {
        let status = Status::ALL.into_iter().find(|status| word(*status) == typed);
        status.ok_or_else(|| Mistake::new("status", "choose one from the list"))
    });
    Ok(Finding {
        messages: MessageSearch {
            since: fields.time("since")?,
            before: fields.time("until")?,
            channel: None,
            tag: fields.exact("tag").map(String::from),
            event_types: Vec::from_iter(fields.get("type").map(String::from)),
        },
        id_or_key: fields.exact("id").map(String::from),
        endpoint: None,
        status: status.transpose()?,
        content: fields.get("content").map(String::from),
    })
}

async fn results(visit: &Visit<'_>, finding: &Finding) -> Result<Markup, admin::Error> {
    let page = visit.admin.find_messages(finding, &visit.fields.paging()).await?;
    let total =
        page.total(&visit.fields.paging(), visit.admin.count_messages(finding).await?, "message");
    let is_short = page.items.len() < ROWS_PER_PAGE as usize;
    let if_empty = match (&page.next, visit.fields.all().is_empty()) {
        (Some(_), _) => "No match so far.",
        (None, true) => "No messages yet.",
        (None, false) => "No messages match.",
    };
    let pager = Pager { fields: &visit.fields, total, next: page.next.as_deref(), is_short };
    let tests =
        visit.admin.tests_among(page.items.iter().map(|one| &one.message.id).collect()).await?;
    let merges = visit.admin.merged_into(&page.items, finding.endpoint.as_ref()).await?;
    let excerpts =
        visit.admin.message_excerpts(page.items.iter().map(|one| &one.message.id)).await?;
    let rows = page.items.iter().map(|found| {
        let id = &found.message.id;
        row(visit, found, tests.contains(id), merges.get(id), excerpts.get(id))
    });
    Ok(live(
        page.items.iter().any(|found| found.pending > 0),
        html! {
            (table(["Message", "Payload", "Status", "Created"], rows, if_empty))
            (pager.at(&visit.path("/messages")))
        },
    ))
}

fn row(
    visit: &Visit<'_>,
    found: &FoundMessage,
    is_test: bool,
    merged_into: Option<&MessageId>,
    payload: Option<&String>,
) -> [Markup; 4] {
    let message = &found.message;
    let counts = [
        (found.dead, Tone::Bad, word(Status::Dead)),
        (found.missed, Tone::Warning, "missed"),
        (found.pending, Tone::Neutral, word(Status::Pending)),
        (found.delivered, Tone::Good, word(Status::Delivered)),
        (found.filtered, Tone::Neutral, "filtered"),
        (found.merged, Tone::Neutral, "merged"),
        (found.skipped, Tone::Neutral, "skipped"),
    ];
    let endpoints: u64 = counts.iter().map(|(count, ..)| count).sum();
    [
        message_cell(visit, message, is_test),
        excerpt(payload),
        html! {
            span.wrap {
                @if message.options.is_cancelled {
                    (badge(Tone::Neutral, "cancelled")) " "
                } @else if endpoints == 0 {
                    span.muted { "no delivery on record" }
                }
                @for (count, tone, word) in counts.into_iter().filter(|(count, ..)| *count > 0) {
                    @if endpoints == 1 { (badge(tone, word)) } @else { (badge(tone, &format!("{count} {word}"))) " " }
                }
            }
            (replacement(visit, merged_into))
        },
        time(message.created_at),
    ]
}
