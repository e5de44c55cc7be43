//! This finds the names under which the outbox files events.

use std::collections::BTreeSet;

use graphpg_events_outbox::WEBHOOKS;
use graphpg_events_pg::DatabaseError;
use graphpg_events_pg::sql::text_array;

use crate::error::Error;
use crate::handle::Admin;
use crate::scope::Scope;

impl<S: Scope> Admin<S> {
    /// Every trigger and schedule that the file, an instance or an event names. Those are the
    /// operator's, so a tenant learns only the one name that all its events have.
    pub(crate) async fn known_names(&self) -> Result<Vec<String>, Error> {
        if self.scope.tenant().is_some() {
            return Ok(vec![WEBHOOKS.into()]);
        }
        let names = self.on_each(Self::names_in_database).await?;
        Ok(BTreeSet::from_iter(names.into_iter().flatten()).into_iter().collect())
    }

    async fn names_in_database(&self) -> Result<Vec<String>, Error> {
        let capture = &self.config.capture;
        let triggers = capture.triggers.iter().map(|trigger| &trigger.name);
        let configured = text_array(capture.names.iter().chain(triggers));
        let sql = include_str!("sql/names.sql").replace("@configured@", &configured);

        let mut session = self.begin_with_indexes().await?;
        let rows = session.query(&sql, &[]).await?;
        session.commit().await?;
        rows.iter().map(|row| Ok(row.try_get("name")?)).collect()
    }

    /// The names that the file or any instance of the last day has. Without a file, nothing can be said to
    /// have been removed from it, and so there is no list.
    pub(crate) async fn deliverable_names(&self) -> Result<Option<Vec<String>>, DatabaseError> {
        let capture = &self.config.capture;
        if capture.names.is_empty() {
            return Ok(None);
        }
        let configured = Vec::from_iter(
            capture.names.iter().chain(capture.triggers.iter().map(|trigger| &trigger.name)),
        );
        let sql = "SELECT $1 || ARRAY(SELECT '_webhooks' UNION SELECT name FROM @schema@.capture
            UNION SELECT unnest(names) FROM @schema@.instance UNION SELECT jsonb_object_keys(triggers) FROM @schema@.instance) AS names";
        Ok(self.database.query_one(sql, &[&configured]).await?.try_get("names")?)
    }
}
