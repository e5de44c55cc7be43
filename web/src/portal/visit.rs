//! A visit is one request of a tenant that has a valid session.

use graphpg_events_admin::{Admin, Tenant};
use graphpg_events_outbox::{EndpointId, MessageId};

use crate::fields::{Fields, Mistake};
use crate::parts::form::{Forms, Inputs};
use crate::public::Error;

pub(super) struct Visit<'a> {
    pub admin: &'a Admin<Tenant>,
    /// The path of the session, which is that of its first page too.
    pub root: &'a str,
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

    /// Runs a test, a resend or a recovery, which count towards the tenant's limit.
    pub(super) async fn counted<T>(
        &self,
        action: impl AsyncFnOnce(&Admin<Tenant>) -> Result<T, graphpg_events_admin::Error>,
    ) -> Result<T, Error> {
        let count_and_run = async |admin: &Admin<Tenant>| {
            admin.count_action().await?;
            Ok(action(admin).await?)
        };
        self.admin.in_transaction(count_and_run).await
    }
}
