//! This file gives a Dispatcher its bodies. It fetches the layouts of the tables that a batch of
//! events came from, and then has the `shape` crate turn each event into a body.

use std::cell::RefCell;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use graphpg_events_capture::Layouts;
use graphpg_events_config::Config;
use graphpg_events_outbox::{Bodies, BodyError, ClaimedEvent, Destination, EventKind};
use graphpg_events_pg::DatabaseError;
use graphpg_events_shape::StoredEvent;
use graphpg_events_shape::body::Table;

/// One destination's bodies.
pub(crate) struct DestinationBodies {
    destination: Destination,
    config: Arc<Config>,
    layouts: Arc<Layouts>,
    /// There is rarely more than one, so a list is quick to search.
    tables: RefCell<Vec<FetchedTable>>,
}

/// The trigger that captured a row change, and the table that changed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Origin<'a> {
    trigger: &'a str,
    source: &'a str,
}

struct FetchedTable {
    trigger: String,
    source: String,
    /// The table, or why its columns cannot be read. That costs only its own events an attempt.
    layout: Result<Arc<Table>, String>,
}

impl FetchedTable {
    fn origin(&self) -> Origin<'_> {
        Origin { trigger: &self.trigger, source: &self.source }
    }
}

impl DestinationBodies {
    pub(crate) fn new(
        destination: &Destination,
        config: Arc<Config>,
        layouts: Arc<Layouts>,
    ) -> Self {
        Self { destination: destination.clone(), config, layouts, tables: RefCell::default() }
    }

    /// Only an event that holds a row change has an origin.
    fn origin<'a>(&'a self, event: &'a ClaimedEvent) -> Option<Origin<'a>> {
        match &event.kind {
            EventKind::RowChange { source } => {
                Some(Origin { trigger: self.destination.key(), source })
            }
            EventKind::RowMessage { trigger, source, .. } => Some(Origin { trigger, source }),
            _ => None,
        }
    }

    /// Fetches a table's current layout. Only an outage is an error here.
    async fn fetch(&self, origin: Origin<'_>) -> Result<(), DatabaseError> {
        let Origin { trigger, source } = origin;
        let layout = match self.layouts.current(trigger, source).await {
            Ok(table) => Ok(table),
            Err(error) if error.is_outage() => return Err(error),
            Err(error) => Err(error.to_string()),
        };
        let mut tables = self.tables.borrow_mut();
        tables.retain(|table| table.origin() != origin);
        tables.push(FetchedTable { trigger: trigger.into(), source: source.into(), layout });
        Ok(())
    }
}

impl Bodies for DestinationBodies {
    fn prepare<'a>(
        &'a self,
        events: &'a [ClaimedEvent],
    ) -> LocalBoxFuture<'a, Result<(), DatabaseError>> {
        Box::pin(async move {
            let mut origins: Vec<_> =
                events.iter().filter_map(|event| self.origin(event)).collect();
            // Most batches have a single origin, and then the first pass leaves nothing to sort.
            origins.dedup();
            origins.sort_unstable();
            origins.dedup();
            for origin in origins {
                self.fetch(origin).await?;
            }
            Ok(())
        })
    }

    fn render(&self, event: &ClaimedEvent) -> Result<Vec<u8>, BodyError> {
        let tables = self.tables.borrow();
        let table = match self.origin(event) {
            Some(origin) => Some(find_table(&tables, origin)?),
            None => None,
        };
        let configured_payload = self.config.payloads.get(self.destination.key());
        let stored = StoredEvent {
            id: event.receipt.id,
            created_at: event.created_at,
            trigger_name: self.destination.trigger_name(),
            kind: &event.kind,
            configured_payload: configured_payload.map(String::as_str),
            content: event.content.as_deref(),
            table,
        };
        stored.body().map(String::into_bytes)
    }
}

fn find_table<'a>(tables: &'a [FetchedTable], origin: Origin<'_>) -> Result<&'a Table, BodyError> {
    let Some(table) = tables.iter().find(|table| table.origin() == origin) else {
        return Err(BodyError::Unshapable("its table is not known".into()));
    };
    table.layout.as_deref().map_err(|cause| BodyError::Unshapable(cause.clone()))
}
