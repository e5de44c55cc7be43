//! A visit is one signed-in request. It also carries an action's result to the next page: a form
//! says in `back` where it was, and the redirect there adds `did` and `count`.

use graphpg_events_admin::{Admin, Operator, Tenant};

use super::action::Action;
use super::error::Error;
use super::session::Session;
use crate::fields::{Fields, link};
use crate::parts::form::Inputs;

pub(super) struct Visit<'a> {
    pub admin: &'a Admin<Operator>,
    pub session: Session,
    pub path: &'a str,
    pub fields: Fields,
}

impl Visit<'_> {
    pub(super) fn required(&self, name: &'static str) -> Result<&str, Error> {
        self.fields.get(name).ok_or(Error::MissingField(name))
    }

    pub(super) fn inputs(&self) -> Inputs<'_> {
        Inputs { typed: &self.fields, mistake: None }
    }

    /// The scope of the tenant that the request names, if it names one.
    pub(super) fn tenant(&self) -> Option<Admin<Tenant>> {
        Some(self.admin.for_tenant(self.fields.get("tenant")?.into()))
    }

    /// The address of this page, to which an action that is taken on it returns.
    pub(super) fn here(&self) -> String {
        let mut fields = self.fields.all();
        fields.retain(|(name, _)| !["did", "count"].contains(name));
        link(self.path, &fields)
    }

    /// Where to go once this request's action has changed `count` things.
    pub(super) fn address_after(&self, action: Action, count: u64) -> String {
        let back = match self.fields.get("back") {
            Some(back) if back.starts_with("/console") => back,
            _ => "/console",
        };
        let separator = if back.contains('?') { '&' } else { '?' };
        format!("{back}{separator}did={}&count={count}", action.name())
    }

    /// What the action that led to this page did.
    pub(super) fn confirmation(&self) -> Option<String> {
        let action = Action::named(self.fields.get("did")?)?;
        Some(action.confirmation(self.fields.get("count")?.parse().ok()?))
    }
}
