//! This lists events and messages in a time that does not depend on how many there are.
//!
//! The outbox has only the indexes that delivery needs. So a list reads a bounded number of
//! candidates from each index that could hold a match, and shows the newest of those. This file
//! chooses the indexes, and `candidates.rs` has the query for each.

use graphpg_events_outbox::{Status, WEBHOOKS};
use graphpg_events_pg::DatabaseError;

use crate::candidates::Candidates;
use crate::error::Error;
use crate::filter::Filter;
use crate::handle::Admin;
use crate::scope::Scope;
use crate::summary::{EventSummary, MessageSummary, SELECT_EVENTS, SELECT_MESSAGES};

impl<S: Scope> Admin<S> {
    /// The latest events that match the filter, newest first.
    pub async fn events(&self, filter: &Filter, limit: u32) -> Result<Vec<EventSummary>, Error> {
        let candidates = Candidates { filter, condition: self.event_condition(filter), limit };
        let tenant = self.scope.tenant().or(filter.tenant.as_ref());
        let excludes_tenants = filter.trigger.as_deref().is_some_and(|name| name != WEBHOOKS);

        let queries = if filter.message.is_some() {
            vec![candidates.of_message()]
        } else if excludes_tenants && (filter.endpoint.is_some() || tenant.is_some()) {
            return Ok(Vec::new());
        } else if let Some(endpoint) = &filter.endpoint {
            candidates.of_endpoint(endpoint)
        } else if let Some(tenant) = tenant {
            // The tenant's messages lead to the events of endpoints that it has deleted.
            let mut queries = candidates.of_tenants_endpoints(tenant);
            queries.push(candidates.of_tenants_messages(tenant));
            queries
        } else {
            return Ok(self.events_of_all_destinations(&candidates).await?);
        };
        Ok(self.newest_of(&queries, limit).await?)
    }

    /// Looks among the latest events first. If too few of those match, older ones with the status
    /// or the trigger may lie under them, and the indexes of each status find those.
    async fn events_of_all_destinations(
        &self,
        candidates: &Candidates<'_>,
    ) -> Result<Vec<EventSummary>, DatabaseError> {
        let Candidates { filter, limit, .. } = *candidates;
        let mut queries = vec![candidates.latest()];
        let found = self.newest_of(&queries, limit).await?;
        if found.len() == limit as usize || (filter.status.is_none() && filter.trigger.is_none()) {
            return Ok(found);
        }

        let names = match &filter.trigger {
            Some(name) => vec![name.clone()],
            None => self.known_names().await?,
        };
        for status in candidates.statuses() {
            if status == Status::Pending {
                queries.extend([
                    candidates.in_intake(),
                    candidates.ready(),
                    candidates.ordered(false),
                    candidates.ordered(true),
                    candidates.waiting(),
                ]);
            } else {
                queries.extend(candidates.ended(status, &names));
            }
        }
        self.newest_of(&queries, limit).await
    }

    /// Runs queries for events' ids as one statement, and returns the newest of those events.
    async fn newest_of(
        &self,
        queries: &[String],
        limit: u32,
    ) -> Result<Vec<EventSummary>, DatabaseError> {
        let union = queries.join(") UNION ALL (");
        let ids = format!("SELECT DISTINCT id FROM (({union})) c ORDER BY id DESC LIMIT {limit}");
        let sql = format!("{SELECT_EVENTS} WHERE e.id = ANY (ARRAY({ids})) ORDER BY e.id DESC");
        self.rows(&sql, &[]).await
    }

    /// The latest messages, newest first.
    pub async fn messages(&self, limit: u32) -> Result<Vec<MessageSummary>, Error> {
        // One tenant's are read from the index `message_of_tenant`, and everyone's from the
        // primary key.
        let order = if self.scope.tenant().is_some() { "created_at" } else { "id" };
        let in_scope = self.row_in_scope();
        let sql = format!("{SELECT_MESSAGES} WHERE {in_scope} ORDER BY {order} DESC LIMIT {limit}");
        Ok(self.rows(&sql, &[]).await?)
    }
}
