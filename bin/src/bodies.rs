//! This file gives a Dispatcher its bodies. It fetches the layouts of the tables that a batch of
//! events came from, and hands both to the `bodies` crate.

use std::cell::RefCell;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use graphpg_events_bodies::BodyMaker;
use graphpg_events_capture::{Layouts, Role};
use graphpg_events_config::Config;
use graphpg_events_outbox::{Bodies, BodyError, ClaimedEvent, Destination, EventKind, Transformed};
use graphpg_events_pg::{Database, DatabaseError, Workload};
use graphpg_events_shape::body::Table;
use graphpg_events_shape::{Format, StoredEvent};
use graphpg_events_shards::Directory;

/// What the bodies of all destinations are made with.
pub(crate) struct BodySources {
    config: Arc<Config>,
    layouts: Layouts,
    maker: BodyMaker,
}

impl BodySources {
    /// Layouts are read through `database`. Transforms run on the same server, or for a
    /// worker of Citus on the `home`.
    pub(crate) fn new(config: Arc<Config>, database: &Database, home: &Database) -> Self {
        let server = if config.capture.role == Role::Worker { home } else { database };
        let pool = server.for_workload(Workload::Transforms);
        let directory = Directory::of(&pool, config.shards.as_ref());
        let layouts = Layouts::new(database.clone(), Arc::new(config.capture.clone()));
        Self { maker: BodyMaker::new(config.clone(), pool, directory), config, layouts }
    }
}

/// One destination's bodies.
pub(crate) struct DestinationBodies {
    destination: Destination,
    shared: Arc<BodySources>,
    /// There is rarely more than one, so a list is quick to search.
    tables: RefCell<Vec<FetchedTable>>,
}

/// The trigger that captured a row change, and the table that changed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Origin<'a> {
    trigger: &'a str,
    source: &'a str,
}

#[derive(Clone)]
struct FetchedTable {
    trigger: String,
    source: String,
    /// The table, or why its columns cannot be read. That delays only its own events.
    layout: Result<Arc<Table>, String>,
}

impl FetchedTable {
    fn origin(&self) -> Origin<'_> {
        Origin { trigger: &self.trigger, source: &self.source }
    }
}

impl DestinationBodies {
    pub(crate) fn new(destination: &Destination, shared: Arc<BodySources>) -> Self {
        Self { destination: destination.clone(), shared, tables: RefCell::default() }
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
    async fn fetch(&self, origin: Origin<'_>, version: Option<i32>) -> Result<(), DatabaseError> {
        let Origin { trigger, source } = origin;
        let layout = match self.shared.layouts.current_at(trigger, source, version).await {
            Ok(table) => Ok(table),
            Err(error) if error.is_outage() => return Err(error),
            Err(error) => Err(format!("cannot read the columns of {source}: {error}")),
        };
        let mut tables = self.tables.borrow_mut();
        tables.retain(|table| table.origin() != origin);
        tables.push(FetchedTable { trigger: trigger.into(), source: source.into(), layout });
        Ok(())
    }

    fn stored<'a>(
        &'a self,
        event: &'a ClaimedEvent,
        tables: &'a [FetchedTable],
    ) -> StoredEvent<'a> {
        let origin = self.origin(event);
        let table = tables.iter().find(|table| Some(table.origin()) == origin);
        let trigger_name = self.destination.trigger_name();
        StoredEvent {
            id: event.receipt.id,
            created_at: event.created_at,
            attempts: event.receipt.attempts,
            trigger_name,
            kind: &event.kind,
            content: event.content.as_deref(),
            table: table.map(|table| table.layout.as_deref()),
            settings: &self.shared.config.bodies[trigger_name],
        }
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
                let mut own = events.iter().filter(|event| self.origin(event) == Some(origin));
                self.fetch(origin, own.find_map(|event| event.table_version)).await?;
            }
            Ok(())
        })
    }

    fn render(&self, event: &ClaimedEvent) -> Result<Vec<u8>, BodyError> {
        self.stored(event, &self.tables.borrow()).body().map(String::into_bytes)
    }

    fn content_type<'a>(&self, event: &'a ClaimedEvent) -> Option<&'a str> {
        let EventKind::RawMessage { content_type, .. } = &event.kind else { return None };
        let format = self.shared.config.bodies[self.destination.trigger_name()].format;
        content_type.as_deref().filter(|_| format == Format::Bare)
    }

    fn transform_of<'a>(&'a self, event: &'a ClaimedEvent) -> Option<&'a str> {
        self.shared.config.transform_of(&event.kind, self.destination.trigger_name())
    }

    fn transform<'a>(
        &'a self,
        events: &'a [ClaimedEvent],
    ) -> LocalBoxFuture<'a, Result<Vec<Transformed>, DatabaseError>> {
        Box::pin(async move {
            // Another batch may be prepared while the transform runs, so the list cannot stay borrowed.
            let tables = self.tables.borrow().clone();
            let stored = Vec::from_iter(events.iter().map(|event| self.stored(event, &tables)));
            self.shared.maker.bodies(&stored).await
        })
    }
}
