//! This finds the names under which the outbox files events.

use graphpg_events_outbox::WEBHOOKS;
use graphpg_events_pg::DatabaseError;
use graphpg_events_pg::sql::text_array;

use crate::handle::Admin;
use crate::scope::Scope;

impl<S: Scope> Admin<S> {
    /// Every trigger and schedule that the file, an instance or an event names. Those are the
    /// operator's, so a tenant learns only the one name that all its events have.
    pub(crate) async fn known_names(&self) -> Result<Vec<String>, DatabaseError> {
        if self.scope.tenant().is_some() {
            return Ok(vec![WEBHOOKS.into()]);
        }
        let capture = &self.config.capture;
        let triggers = capture.triggers.iter().map(|trigger| &trigger.name);
        let configured = text_array(capture.names.iter().chain(triggers));
        let sql = include_str!("sql/names.sql").replace("@configured@", &configured);

        let mut session = self.begin_with_indexes().await?;
        let rows = session.query(&sql, &[]).await?;
        session.commit().await?;
        rows.iter().map(|row| Ok(row.try_get("name")?)).collect()
    }

    /// The names that events have, but that neither the file nor any instance of the last day has. Without a
    /// file, nothing can be said to have been removed from it.
    pub(crate) async fn removed_names(&self) -> Result<Vec<String>, DatabaseError> {
        let configured = &self.config.capture.names;
        if configured.is_empty() {
            return Ok(Vec::new());
        }
        let mut names = self.known_names().await?;
        names.retain(|name| !configured.contains(name) && name != WEBHOOKS);
        let sql = "SELECT ARRAY(SELECT unnest($1) EXCEPT SELECT name FROM @schema@.capture
            EXCEPT SELECT unnest(names) FROM @schema@.instance) AS names";
        Ok(self.database.query_one(sql, &[&names]).await?.try_get("names")?)
    }
}
