//! This page shows one event, or one message with all its events.

use graphpg_events_admin::{EventDetail, Subject};
use maud::{Markup, html};

use crate::console::action::Action;
use crate::console::error::Error;
use crate::console::layout::{Page, button, id_link};
use crate::console::visit::Visit;
use crate::fields::Field;
use crate::parts::event::{attempts, body, facts};

pub(in crate::console) async fn detail(visit: &Visit<'_>, id: &str) -> Result<Page, Error> {
    let detail = visit.admin.detail(&id.parse()?).await?;
    let body = html! { h2 { "Body" } (body(&detail)) };
    Ok(match &detail.subject {
        Subject::Event(event) => {
            Page::titled("Event", html! { (event_section(visit, event)) (body) })
        }
        Subject::Message { message, events } => {
            let content = html! {
                (facts(&message.facts(), id_link))
                @for event in events {
                    h2 { "Delivery to " (event.event.destination()) }
                    (event_section(visit, event))
                }
                (body)
            };
            Page::titled("Message", content)
        }
    })
}

fn event_section(visit: &Visit<'_>, EventDetail { event, history }: &EventDetail) -> Markup {
    let id = event.id.to_string();
    html! {
        (facts(&event.facts(), id_link))
        div.actions { (button(visit, Action::Replay, "Replay", &[Field::new("id", &id)])) }
        (attempts(history))
    }
}
