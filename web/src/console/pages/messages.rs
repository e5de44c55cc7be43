//! This page searches the messages of all tenants.

use graphpg_events_admin::text::shortened;
use graphpg_events_admin::{Id, MessageSummary};
use maud::{Markup, html};

use super::events::if_empty;
use crate::console::addresses::{self, id_link, tenant_link};
use crate::console::error::Error;
use crate::console::layout;
use crate::console::visit::Visit;
use crate::fields::ROWS_PER_PAGE;
use crate::parts::frame::Page;
use crate::parts::message::{labels, state};
use crate::parts::table::{Pager, table};
use crate::parts::text::{excerpt, time};
use crate::parts::{badge, form};

pub(in crate::console) async fn search(visit: &Visit<'_>) -> Result<Page, Error> {
    let (results, mistake) = match results(visit).await {
        Ok(results) => (results, None),
        Err(error) => (html! {}, Some(error.into_mistake()?)),
    };
    let inputs = visit.inputs(mistake.as_ref());
    let form = html! {
        (inputs.text("Column or field", "key", "invoiceId=in_9", ""))
        (inputs.text("Contains", "contains", "Text, key or id", ""))
        (inputs.text("Tenant", "tenant", "", ""))
        (inputs.text("Event type", "type", "", ""))
        (inputs.text("Tag", "tag", "", ""))
        (inputs.period())
    };
    Ok(Page::new(
        layout::MESSAGES,
        layout::MESSAGES,
        html! { (form::search(form, "Search")) (results) },
    )
    .refusing(mistake.is_some()))
}

async fn results(visit: &Visit<'_>) -> Result<Markup, Error> {
    let (admin, filter, paging) = (visit.admin, visit.filter().await?, visit.fields.paging());
    let page = admin.messages(&filter, &paging).await?;
    let if_empty = if_empty(visit, &filter, &page, "messages").await?;
    let pager = Pager {
        fields: &visit.fields,
        total: page.total(&paging, admin.count_all_messages(&filter).await?, "message"),
        next: page.next.as_deref(),
        is_short: page.items.len() < ROWS_PER_PAGE as usize,
    };
    Ok(html! {
        (message_table(visit, &page.items, &if_empty).await?)
        (pager.at(addresses::MESSAGES))
    })
}

pub(super) async fn message_table(
    visit: &Visit<'_>,
    messages: &[MessageSummary],
    if_empty: &str,
) -> Result<Markup, Error> {
    let excerpts = visit.admin.message_excerpts(messages.iter().map(|message| &message.id)).await?;
    let rows = messages.iter().map(|message| {
        [
            html! {
                span.wrap { (message.event_type) (badge::test(message.is_test)) (state(&message.options)) }
                (id_link(&Id::Message(message.id.clone())))
                (labels(&message.options, addresses::MESSAGES))
            },
            excerpt(excerpts.get(&message.id)),
            html! { span.wrap { (tenant_link(&message.tenant_id)) } },
            html! { @if let Some(key) = &message.idempotency_key { code.wrap { (shortened(key, 60)) } } },
            time(message.created_at),
        ]
    });
    Ok(table(["Message", "Payload", "Tenant", "Idempotency key", "Created"], rows, if_empty))
}
