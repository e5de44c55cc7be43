//! This page shows one event, or one message with all its events.

use graphpg_events_admin::{EventDetail, Subject};
use maud::{Markup, html};

use crate::console::action::Action;
use crate::console::error::Error;
use crate::console::layout::{button, id_link};
use crate::console::visit::Visit;
use crate::parts::event::{attempts, body, facts};
use crate::parts::frame::Page;

pub(in crate::console) async fn detail(visit: &Visit<'_>, id: &str) -> Result<Page, Error> {
    let detail = visit.admin.detail(&id.parse()?).await?;
    let body = body(&detail.body);
    Ok(match &detail.subject {
        Subject::Event(event) => {
            Page::new("Events", "Event", html! { (event_section(visit, event)) (body) })
        }
        Subject::Message { message, events, .. } => {
            let content = html! {
                (facts(&message.facts(), id_link))
                @for event in events {
                    h2 { "Delivery to " (event.event.destination()) }
                    (event_section(visit, event))
                }
                (body)
            };
            Page::new("Messages", "Message", content)
        }
    })
}

fn event_section(visit: &Visit<'_>, EventDetail { event, history }: &EventDetail) -> Markup {
    let id = event.id.to_string();
    html! {
        (facts(&event.facts(), id_link))
        div.actions { (button(visit, Action::Replay, "Replay", &[("id", &id)])) }
        (attempts(history))
    }
}
