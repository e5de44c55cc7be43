//! A visit is one request of a tenant that has a valid session.

use graphpg_events_admin::{Admin, SelfService};
use graphpg_events_outbox::{EndpointId, MessageId};

use crate::fields::{Fields, Mistake};
use crate::parts::form::{Forms, Inputs};
use crate::public::Error;

pub(super) struct Visit<'a> {
    pub admin: &'a Admin<SelfService>,
    /// The path of the session, which is that of its first page too.
    pub root: &'a str,
    /// Where the tenant reaches this server, with no slash at the end.
    pub origin: String,
    /// The session's own token.
    pub token: &'a str,
    /// A read-only session has none.
    pub forms: Option<Forms>,
    /// Those of the posted form, or else of the query string.
    pub fields: Fields,
}

impl Visit<'_> {
    /// Refuses a read-only session.
    pub(super) fn forms(&self) -> Result<&Forms, Error> {
        self.forms.as_ref().ok_or(Error::Forbidden("is read-only"))
    }

    pub(super) fn inputs<'a>(&'a self, mistake: Option<&'a Mistake>) -> Inputs<'a> {
        Inputs { typed: &self.fields, mistake }
    }

    pub(super) fn path(&self, rest: &str) -> String {
        format!("{}{rest}", self.root)
    }

    pub(super) fn endpoint_path(&self, id: &EndpointId, rest: &str) -> String {
        format!("{}/endpoints/{id}{rest}", self.root)
    }

    pub(super) fn message_path(&self, id: &MessageId) -> String {
        format!("{}/messages/{id}", self.root)
    }
}
