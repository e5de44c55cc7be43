//! This page lists the latest messages, of one tenant or of all.

use graphpg_events_admin::text::time;
use graphpg_events_admin::{Id, MessageSummary};
use maud::{Markup, html};

use crate::console::error::Error;
use crate::console::layout::id_link;
use crate::console::visit::Visit;
use crate::fields::ROWS_PER_PAGE;
use crate::parts::form::search;
use crate::parts::frame::Page;
use crate::parts::table::table;

const TITLES: [&str; 4] = ["Message", "Tenant", "Type", "Created"];

pub(in crate::console) async fn messages(visit: &Visit<'_>) -> Result<Page, Error> {
    let messages = match visit.tenant() {
        Some(tenant) => tenant.messages(ROWS_PER_PAGE).await?,
        None => visit.admin.messages(ROWS_PER_PAGE).await?,
    };
    let content = html! {
        (search(visit.inputs().text("Tenant", "tenant", "", ""), "Search"))
        (table(TITLES, messages.iter().map(row), "No messages match."))
    };
    Ok(Page::new("Messages", "Messages", content))
}

fn row(message: &MessageSummary) -> [Markup; 4] {
    [
        id_link(&Id::Message(message.id.clone())),
        html! { span.wrap { (message.tenant_id) } },
        html! { span.wrap { (message.event_type) } },
        html! { (time(message.created_at)) },
    ]
}
