//! This pauses and resumes destinations, which only the operator may do.

use graphpg_events_outbox::WEBHOOKS;

use crate::endpoints::EndpointSearch;
use crate::error::Error;
use crate::handle::Admin;
use crate::scope::Operator;

impl Admin<Operator> {
    /// Pauses a trigger, a schedule or an endpoint. Returns false if it was paused already.
    pub async fn pause(&self, name: &str) -> Result<bool, Error> {
        self.check_destination(name).await?;
        let row = self.database.query_one("SELECT @schema@.pause($1) AS changed", &[&name]).await?;
        Ok(row.try_get("changed")?)
    }

    /// Resumes a trigger, a schedule or an endpoint. Returns false if it was not paused.
    pub async fn resume(&self, name: &str) -> Result<bool, Error> {
        self.check_destination(name).await?;
        let row =
            self.database.query_one("SELECT @schema@.resume($1) AS changed", &[&name]).await?;
        Ok(row.try_get("changed")?)
    }

    /// Refuses a name that no destination has. A paused name passes, so that it can be resumed
    /// after its destination is gone.
    async fn check_destination(&self, name: &str) -> Result<(), Error> {
        let mut known = self.known_names().await?;
        known.retain(|name| name != WEBHOOKS);
        let paused = "SELECT FROM @schema@.paused WHERE name = $1";
        let is_paused = !self.database.query(paused, &[&name]).await?.is_empty();
        let search = EndpointSearch { id: Some(name.into()), ..Default::default() };
        let is_endpoint = !self.endpoints(&search).await?.is_empty();

        if is_paused || is_endpoint || known.iter().any(|known| known == name) {
            Ok(())
        } else {
            Err(Error::UnknownName { name: name.into(), known })
        }
    }
}
