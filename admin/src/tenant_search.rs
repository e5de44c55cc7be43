//! This finds the tenant that somebody means.

use graphpg_events_outbox::TenantId;

use crate::error::Error;
use crate::filter::Filter;
use crate::handle::Admin;
use crate::input::{BadInput, trimmed};
use crate::scope::Operator;

const BY_NAME: &str = "SELECT id FROM @schema@.tenant WHERE lower($1) IN (lower(name), lower(id COLLATE \"default\"))
    UNION SELECT tenant_id FROM @schema@.endpoint WHERE lower(tenant_id COLLATE \"default\") = lower($1) ORDER BY 1 LIMIT 10";

impl Admin<Operator> {
    /// A filter as somebody typed it, with its tenant found and its other names checked.
    pub async fn checked_filter(&self, mut filter: Filter) -> Result<Filter, Error> {
        if let Some(typed) = &filter.tenant {
            filter.tenant = Some(self.find_tenant(typed.as_str()).await?);
        }
        self.check_filter(&filter).await?;
        Ok(filter)
    }

    /// The tenant with exactly this id. If there is none, the text may have gained a space, be in another
    /// case, or be the tenant's name.
    pub async fn find_tenant(&self, typed: &str) -> Result<TenantId, Error> {
        for id in [typed, trimmed(typed)] {
            if self.has_tenant(id).await? {
                return Ok(id.into());
            }
        }
        let typed = trimmed(typed);
        let rows = self.query(BY_NAME, &[&typed]).await?;
        let ids: Vec<String> =
            rows.iter().map(|row| row.try_get("id")).collect::<Result<_, _>>()?;
        match ids.as_slice() {
            [] => Err(Error::UnknownTenant(typed.into())),
            [only] => Ok(only.as_str().into()),
            _ => Err(BadInput::SeveralTenants { name: typed.into(), ids }.into()),
        }
    }
}
