//! These pages cancel a message. They ask first.

use graphpg_events_admin::{Cancellation, Id, MessageSummary, Subject};
use maud::html;

use crate::console::addresses::{self, id_link, tenant_link};
use crate::console::error::Error;
use crate::console::layout;
use crate::console::visit::Visit;
use crate::parts::frame::{Outcome, Page};

async fn find(visit: &Visit<'_>, id: &str) -> Result<MessageSummary, Error> {
    match visit.admin.detail(&id.parse()?).await?.subject {
        Subject::Message { message, .. } => Ok(*message),
        Subject::Event(_) => Err(Error::NoPage),
    }
}

pub(in crate::console) async fn ask(visit: &Visit<'_>, id: &str) -> Result<Page, Error> {
    let message = find(visit, id).await?;
    let id = Id::Message(message.id);
    let form = visit.forms.post(html! {
        p { (id_link(&id)) " is a message of the type " (message.event_type) " to " (tenant_link(&message.tenant_id)) "." }
        p {
            "It is withdrawn from each endpoint for which no request can have started, and its other events go on. "
            "It can never be replayed, resent or recovered."
        }
        div.actions {
            button.danger { "Cancel message" }
            a.button href=(addresses::detail(&id)) { "Keep it" }
        }
    });
    Ok(Page::new(layout::MESSAGES, "Cancel this message?", form))
}

pub(in crate::console) async fn cancel(visit: &Visit<'_>, id: &str) -> Result<Outcome, Error> {
    let message = find(visit, id).await?;
    let tenant = visit.admin.for_tenant(message.tenant_id);
    let receipt = match tenant.cancel_message(&message.id).await? {
        Cancellation::Withdrawn => "The message is cancelled, and what waited is withdrawn.",
        Cancellation::NothingWaited => {
            "The message is cancelled, but it was too late to withdraw anything."
        }
        Cancellation::Forwarded => "The message is cancelled on its shard.",
    };
    Ok(Outcome::Done {
        go_to: addresses::detail(&Id::Message(message.id)),
        receipt: receipt.into(),
    })
}
