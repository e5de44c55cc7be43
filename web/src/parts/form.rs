//! These are forms and their fields.

use graphpg_events_outbox::Status;
use maud::{Markup, html};

use crate::fields::{Field, Fields};

/// A form that asks for the same page again, with its inputs as the query string.
pub(crate) fn search(inputs: Markup) -> Markup {
    html! { form.search.card { (inputs) button.primary type="submit" { "Search" } } }
}

/// A text input that shows what the request sent for it.
pub(crate) fn text_field(sent: &Fields, label: &str, name: &str, hint: &str) -> Markup {
    html! { label { (label) input name=(name) value=[sent.get(name)] placeholder=(hint); } }
}

pub(crate) fn status_field(selected: Option<Status>) -> Markup {
    html! {
        label {
            "Status"
            select name="status" {
                option value="" { "any" }
                @for status in Status::ALL {
                    option selected[selected == Some(status)] { (status.as_str()) }
                }
            }
        }
    }
}

/// A button that posts hidden fields to a path.
pub(crate) fn post_button(path: &str, label: &str, hidden: &[Field<'_>]) -> Markup {
    html! {
        form.action method="post" action=(path) {
            @for field in hidden { input type="hidden" name=(field.name) value=(field.value); }
            button type="submit" { (label) }
        }
    }
}
