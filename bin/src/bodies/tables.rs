//! These are the layouts of the tables that one destination's events came from.

use std::sync::Arc;

use graphpg_events_capture::Layouts;
use graphpg_events_outbox::{Destination, EventKind};
use graphpg_events_pg::DatabaseError;
use graphpg_events_shape::body::Table;

/// There is rarely more than one, so a list is quick to search.
#[derive(Clone, Default)]
pub(super) struct Tables(Vec<FetchedTable>);

/// The trigger that captured a row change, and the table that changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Origin<'a> {
    trigger: &'a str,
    source: &'a str,
}

#[derive(Clone)]
pub(super) struct FetchedTable {
    trigger: String,
    source: String,
    /// The table, or why its columns cannot be read. That delays only its own events.
    layout: Result<Arc<Table>, String>,
}

impl<'a> Origin<'a> {
    /// Only an event that holds a row change has an origin.
    pub(super) fn of(kind: &'a EventKind, destination: &'a Destination) -> Option<Self> {
        match kind {
            EventKind::RowChange { source } => Some(Self { trigger: destination.key(), source }),
            EventKind::RowMessage { trigger, source, .. } => Some(Self { trigger, source }),
            _ => None,
        }
    }

    /// Fetches the table's current layout. Only an outage is an error here.
    pub(super) async fn fetch(
        self,
        layouts: &Layouts,
        version: Option<i32>,
    ) -> Result<FetchedTable, DatabaseError> {
        let Self { trigger, source } = self;
        let layout = match layouts.current_at(trigger, source, version).await {
            Ok(table) => Ok(table),
            Err(error) if error.is_outage() => return Err(error),
            Err(error) => Err(format!("cannot read the columns of {source}: {error}")),
        };
        Ok(FetchedTable { trigger: trigger.into(), source: source.into(), layout })
    }
}

impl FetchedTable {
    fn origin(&self) -> Origin<'_> {
        Origin { trigger: &self.trigger, source: &self.source }
    }
}

impl Tables {
    pub(super) fn replace(&mut self, fetched: FetchedTable) {
        self.0.retain(|table| table.origin() != fetched.origin());
        self.0.push(fetched);
    }

    pub(super) fn layout(&self, origin: Origin<'_>) -> Option<Result<&Table, &String>> {
        self.0.iter().find(|table| table.origin() == origin).map(|table| table.layout.as_deref())
    }
}
