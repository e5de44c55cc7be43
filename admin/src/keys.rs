//! This tells how far the endpoints are sealed, and takes the sealing off.

use std::fmt;

use graphpg_events_capture::INSTANCE_TIMEOUT;
use graphpg_events_sealer::move_endpoints;
use graphpg_events_sealing::{Keys, OpenError};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::Error;
use crate::handle::Admin;
use crate::scope::{Operator, Scope};
use crate::text::count;

#[derive(Debug, Serialize, Deserialize)]
pub struct Sealing {
    /// The key that everything is to be sealed with. That is the file's first, even if no instance has read it yet.
    pub key_id: String,
    /// The endpoints that have a value in the clear, or under another key.
    pub endpoints_left: u64,
    /// The key seals nothing while there are any.
    pub instances_without_key: u64,
}

impl fmt::Display for Sealing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let left = count(self.endpoints_left, "endpoint");
        write!(f, "{left} left to seal with the key {}", self.key_id)?;
        if self.instances_without_key > 0 {
            write!(
                f,
                ", which waits for {} to have it",
                count(self.instances_without_key, "instance")
            )?;
        }
        Ok(())
    }
}

impl<S: Scope> Admin<S> {
    pub(crate) fn keys(&self) -> Result<&Keys, Error> {
        self.config.keys.as_ref().ok_or(Error::KeysUnset)
    }
}

impl Admin<Operator> {
    /// There is nothing to tell if no instance and no file has a key, and nothing is sealed.
    pub(crate) async fn sealing(&self) -> Result<Option<Sealing>, Error> {
        let own_key = self.config.claimer.key_ids.first().cloned();
        let sql = include_str!("sql/sealing.sql");
        Ok(self.rows(sql, &[&INSTANCE_TIMEOUT.as_secs_f64(), &own_key]).await?.pop())
    }

    /// Stores everything in the clear again, and returns how many endpoints that has changed.
    pub async fn unseal(&self) -> Result<u64, Error> {
        let keys = self.keys()?;
        let sql = "SELECT FROM @schema@.live_keys($1) WHERE key_ids <> '{}'";
        let instances = self.query(sql, &[&INSTANCE_TIMEOUT.as_secs_f64()]).await?.len();
        if instances > 0 {
            return Err(Error::StillSealing(instances as u64));
        }
        if let Some(id) = self.keys_in_use().await?.into_iter().find(|id| keys.get(id).is_err()) {
            return Err(OpenError::MissingKey(id).into());
        }
        // The work takes many transactions, and must be in the trail even if it is cut short.
        self.note("database.unseal", None, json!({})).await?;
        let moved = move_endpoints(&self.database, &keys.ids(), |one| one.unseal(keys)).await?;
        if let Some((id, _)) = moved.first_failure {
            return Err(Error::Damaged(id));
        } else if !self.keys_in_use().await?.is_empty() {
            return Err(Error::StillSealed);
        }
        self.query("DELETE FROM @schema@.sealing_key", &[]).await?;
        Ok(moved.endpoints)
    }

    async fn keys_in_use(&self) -> Result<Vec<String>, Error> {
        let sql = "SELECT ARRAY(SELECT DISTINCT key FROM @schema@.endpoint, unnest(key_ids) key WHERE key <> 'clear') AS ids";
        Ok(self.database.query_one(sql, &[]).await?.try_get("ids")?)
    }
}
