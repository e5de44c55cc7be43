//! This page lists the latest messages, of one tenant or of all.

use graphpg_events_admin::text::time;
use graphpg_events_admin::{Id, MessageSummary};
use maud::{Markup, html};

use crate::console::error::Error;
use crate::console::layout::{Page, Section, id_link};
use crate::console::visit::Visit;
use crate::parts::form::{search, text_field};
use crate::parts::table::{MOST_ROWS, limit_note, table};

const TITLES: [&str; 4] = ["Message", "Tenant", "Type", "Created"];

pub(in crate::console) async fn messages(visit: &Visit<'_>) -> Result<Page, Error> {
    let messages = match visit.tenant() {
        Some(tenant) => tenant.messages(MOST_ROWS).await?,
        None => visit.admin.messages(MOST_ROWS).await?,
    };
    let content = html! {
        (search(text_field(&visit.fields, "Tenant", "tenant", "")))
        (table(TITLES, messages.iter().map(row), "No messages match."))
        (limit_note(messages.len()))
    };
    Ok(Page::of_section(Section::Messages, content))
}

fn row(message: &MessageSummary) -> [Markup; 4] {
    [
        id_link(&Id::Message(message.id.clone())),
        html! { span.wrap { (message.tenant_id) } },
        html! { span.wrap { (message.event_type) } },
        html! { (time(message.created_at)) },
    ]
}
