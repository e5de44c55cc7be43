//! A [`Fetcher`] is a caller that has shown a secret of an endpoint.

use std::sync::Arc;

use graphpg_events_outbox::{Endpoint, EndpointId, POLL, TenantId};
use graphpg_events_pg::Workload;
use graphpg_events_sealing::is_short_secret;
use postgres_types::Json;
use subtle::ConstantTimeEq;

use crate::error::FetchError;
use crate::line::Line;
use crate::service::Fetching;

pub struct Fetcher<'a> {
    pub id: EndpointId,
    /// Whether its endpoint was made to last only for as long as it is fetched from.
    pub is_temporary: bool,
    pub(crate) service: &'a Fetching,
    /// These are its settings when it showed the secret.
    pub(crate) endpoint: Endpoint,
    pub(crate) secret: &'a str,
    pub(crate) line: Arc<Line>,
    is_enabled: bool,
}

impl Fetching {
    pub async fn admit<'a>(&'a self, id: &str, secret: &'a str) -> Result<Fetcher<'a>, FetchError> {
        // Other text might not fit the database's encoding.
        if secret.is_empty() || !id.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(FetchError::WrongSecret);
        }
        let sql = "SELECT * FROM @schema@.find_fetcher($1)";
        let rows = self.database.for_workload(Workload::Strangers).query(sql, &[&id]).await?;
        let row = rows.first().ok_or(FetchError::WrongSecret)?;
        let Json(endpoint) = row.try_get("settings")?;
        self.check_secret(&endpoint, secret)?;
        Ok(Fetcher {
            id: id.into(),
            is_temporary: row.try_get("is_temporary")?,
            is_enabled: row.try_get("is_enabled")?,
            line: self.board.line(&id.into()),
            service: self,
            endpoint,
            secret,
        })
    }

    /// A secret counts for as long as it signs. An endpoint can have had a short one before it began to fetch.
    pub(crate) fn check_secret(&self, endpoint: &Endpoint, given: &str) -> Result<(), FetchError> {
        let opened = endpoint.credentials.clone().open(&endpoint.url, &self.handout.policy.keys);
        let opened = opened.map_err(|_| FetchError::Unavailable)?;
        let is_given = |secret: &str| bool::from(secret.trim().as_bytes().ct_eq(given.as_bytes()));
        let mut secrets = opened.secrets.iter().zip(&opened.secrets_as_given);
        if secrets.any(|(stored, spelt)| {
            !is_short_secret(stored) && (is_given(stored) || is_given(spelt))
        }) {
            Ok(())
        } else {
            Err(FetchError::WrongSecret)
        }
    }
}

impl Fetcher<'_> {
    pub fn tenant(&self) -> TenantId {
        self.endpoint.tenant_id.as_str().into()
    }

    /// Says why it can get no more events, if it cannot. It may still report on those that it has.
    pub fn check_may_fetch(&self) -> Result<(), FetchError> {
        if self.endpoint.url != POLL {
            Err(FetchError::HasUrl)
        } else if !self.is_enabled {
            Err(FetchError::Disabled)
        } else {
            Ok(())
        }
    }
}
