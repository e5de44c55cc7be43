//! A visit is one signed-in request.

use graphpg_events_admin::{Admin, Filter, Operator};
use graphpg_events_outbox::EVERYTHING;
use maud::Markup;

use super::addresses::OVERVIEW;
use super::error::Error;
use super::filter::filter;
use super::session::Session;
use crate::fields::{Fields, Mistake, link};
use crate::parts::form::{Forms, Inputs};
use crate::parts::frame::Outcome;

pub(super) struct Visit<'a> {
    pub admin: &'a Admin<Operator>,
    pub forms: &'a Forms,
    pub session: &'a Session,
    /// The address of the page that is shown, or of the one that a button was pressed on.
    pub here: String,
    /// Those of the posted form, or else of the query string.
    pub fields: Fields,
    /// The token of the portal link that was last made in this browser. Nothing has checked it.
    pub portal_token: Option<String>,
}

/// The page that a form says to go back to. It is never another site's.
pub(super) fn back(fields: &Fields) -> Option<&str> {
    fields.get("back").filter(|back| {
        back.starts_with(OVERVIEW) && back.bytes().all(|byte| byte.is_ascii_graphic())
    })
}

impl Visit<'_> {
    pub(super) fn required(&self, name: &'static str) -> Result<&str, Error> {
        self.fields.get(name).ok_or(Error::MissingField(name))
    }

    /// The filter in its fields, with each name in it checked.
    pub(super) async fn filter(&self) -> Result<Filter, Error> {
        Ok(self.admin.checked_filter(filter(&self.fields)?).await?)
    }

    pub(super) fn inputs<'a>(&'a self, mistake: Option<&'a Mistake>) -> Inputs<'a> {
        Inputs { typed: &self.fields, mistake }
    }

    /// A button that posts to a path, and then comes back to this page. A role that may not do that sees none.
    pub(super) fn button(&self, path: &str, label: &str, fields: &[(&str, &str)]) -> Markup {
        let fields = [fields, &[("back", &self.here)]].concat();
        maud::html! { @if self.session.may("POST", path) { (self.forms.button(path, label, &fields)) } }
    }

    /// A link that looks like a button. A role that may not follow it sees none.
    pub(super) fn link_button(&self, path: &str, label: &str, fields: &[(&str, &str)]) -> Markup {
        maud::html! { @if self.session.may("GET", path) { a.button href=(link(path, fields)) { (label) } } }
    }

    /// The button that pauses a name, or that resumes it if it is paused.
    pub(super) fn pause_button(&self, name: &str, is_paused: bool) -> Markup {
        let (path, label) =
            if is_paused { ("/console/resume", "Resume") } else { ("/console/pause", "Pause") };
        self.button(path, label, &[("name", name)])
    }

    /// Says that the pause of `_all` or `_webhooks` holds what the page is about, and offers to end it.
    pub(super) fn wider_pause(&self, name: &str) -> Markup {
        let (what, label) = if name == EVERYTHING {
            ("everything is paused", "Resume everything")
        } else {
            ("all endpoints are paused, under the name _webhooks", "Resume all endpoints")
        };
        maud::html! {
            div.notice.warning {
                p { "Nothing is sent, because " (what) "." }
                (self.button("/console/resume", label, &[("name", name)]))
            }
        }
    }

    /// A link to a page that asks before it acts, and then comes back to this one.
    pub(super) fn asking(&self, path: &str, label: &str, fields: &[(&str, &str)]) -> Markup {
        self.link_button(path, label, &[fields, &[("back", &self.here)]].concat())
    }

    /// Ends an action, and goes back to the page that it was asked for on.
    pub(super) fn done(&self, receipt: String) -> Outcome {
        Outcome::Done { go_to: back(&self.fields).unwrap_or(OVERVIEW).into(), receipt }
    }
}
