//! These refuse a filter that names something unknown, so that a typing mistake does not look like an empty result.

use graphpg_events_outbox::WEBHOOKS;
use graphpg_events_pg::DatabaseError;

use crate::error::Error;
use crate::filter::Filter;
use crate::handle::Admin;
use crate::input::Id;
use crate::scope::Trusted;

/// How many of the latest events and messages say which types and fields there are.
const LATEST: u32 = 20_000;

impl<S: Trusted> Admin<S> {
    /// Refuses a type or a column that seems not to exist. An old event may have one that nothing else
    /// knows of, so this is only for a search that has found nothing.
    pub async fn check_type_and_columns(&self, filter: &Filter) -> Result<(), Error> {
        let messages =
            format!("(SELECT * FROM @schema@.message ORDER BY id DESC LIMIT {LATEST}) m");
        if let Some(name) = &filter.event_type {
            let sql = format!(
                "SELECT FROM @schema@.event_type WHERE name = $1 UNION ALL SELECT FROM {messages} WHERE event_type = $1 LIMIT 1"
            );
            if !self.exists(&sql, &[name]).await? {
                return Err(Error::UnknownType(name.clone()));
            }
        }
        let spellings = self.spellings(filter).await?;
        for key in filter.keys.iter().filter(|key| !spellings.has_column(&key.name)) {
            let sql = format!(
                "SELECT FROM (
                    SELECT payload::text FROM {messages}
                    UNION ALL (SELECT content FROM @schema@.event ORDER BY id DESC LIMIT {LATEST})) latest (content)
                WHERE strpos(lower(content COLLATE \"C\"), lower(to_json($1)::text COLLATE \"C\") || ':') > 0 LIMIT 1"
            );
            if !self.exists(&sql, &[&key.name]).await? {
                return Err(Error::UnknownColumn(key.name.clone()));
            }
        }
        Ok(())
    }

    /// This reads only tables, so that the level `read` is enough.
    pub(crate) async fn has_tenant(&self, id: &str) -> Result<bool, DatabaseError> {
        let sql = "SELECT FROM @schema@.tenant WHERE id = $1 UNION ALL SELECT FROM @schema@.endpoint WHERE tenant_id = $1
            UNION ALL SELECT FROM @schema@.message WHERE tenant_id = $1 LIMIT 1";
        self.exists(sql, &[&id]).await
    }

    /// Refuses a name or an id that nothing in the scope has, as an empty result would hide the
    /// mistake.
    pub async fn check_filter(&self, filter: &Filter) -> Result<(), Error> {
        if let Some(name) = &filter.trigger {
            let known = self.known_names().await?;
            if !known.contains(name) && name != WEBHOOKS {
                return Err(Error::UnknownName { name: name.clone(), known });
            }
        }
        if let Some(tenant) = &filter.tenant {
            let is_in_scope = self.scope.tenant().is_none_or(|own| own == tenant);
            if !is_in_scope || !self.has_tenant(tenant.as_str()).await? {
                return Err(Error::UnknownTenant(tenant.clone()));
            }
        }
        if let Some(id) = &filter.endpoint {
            // An endpoint that was deleted still counts while it has events.
            let sql = format!(
                "SELECT FROM @schema@.endpoint WHERE id = $1 AND {}
                 UNION ALL
                 SELECT FROM (SELECT message_id FROM @schema@.event WHERE endpoint_id = $1 LIMIT 1) e WHERE {}",
                self.row_in_scope(),
                self.event_in_scope()
            );
            if !self.exists(&sql, &[id]).await? {
                return Err(Error::UnknownEndpoint(id.clone()));
            }
        }
        if let Some(id) = &filter.message {
            let sql =
                format!("SELECT FROM @schema@.message WHERE id = $1 AND {}", self.row_in_scope());
            if !self.exists(&sql, &[id]).await? {
                return Err(Error::UnknownId(Id::Message(id.clone())));
            }
        }
        Ok(())
    }
}
