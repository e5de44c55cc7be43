//! This file gives a Dispatcher its bodies. It fetches the layouts of the tables that a batch of
//! events came from, and then has the `shape` crate turn each event into a body. If there is a
//! transform, it runs that on the result.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use graphpg_events_capture::{Layouts, Role};
use graphpg_events_config::Config;
use graphpg_events_outbox::{Bodies, BodyError, ClaimedEvent, Destination, EventKind, Transformed};
use graphpg_events_pg::{Database, DatabaseError};
use graphpg_events_shape::body::Table;
use graphpg_events_shape::{Format, StoredEvent};
use graphpg_events_shards::Directory;
use graphpg_events_transform::Transformer;
use parking_lot::Mutex;

/// What the bodies of all destinations are made with.
pub(crate) struct BodySources {
    config: Arc<Config>,
    layouts: Layouts,
    /// The pool of the transforms, and through it those of the shards that forwarded messages came from.
    pool: Database,
    directory: Directory,
    transformers: Mutex<BTreeMap<NameAndShard, Arc<Transformer>>>,
}

/// The name of a trigger or schedule, and that of a shard unless it is this database.
type NameAndShard = (String, Option<String>);

impl BodySources {
    /// Layouts are read through `database`. Transforms get a pool of their own on the same server, or for a
    /// worker of Citus on the `home`.
    pub(crate) fn new(config: Arc<Config>, database: &Database, home: &Database) -> Self {
        let connections = config.transforms.len().max(1) * Transformer::MOST_CONNECTIONS;
        let server = if config.capture.role == Role::Worker { home } else { database };
        let pool = Database::new(server.target().clone(), database.schema(), connections);
        let directory = Directory::new(&pool, config.shards.as_ref(), connections);
        let layouts = Layouts::new(database.clone(), Arc::new(config.capture.clone()));
        Self { config, layouts, pool, directory, transformers: Mutex::default() }
    }

    fn transformer(&self, name: &str, shard: Option<(&str, &Database)>) -> Arc<Transformer> {
        let (shard, database) = shard.unzip();
        let new = || {
            let (transform, database) =
                (self.config.transforms[name].clone(), database.unwrap_or(&self.pool).clone());
            Arc::new(Transformer::new(transform, database, self.config.dispatcher.max_body))
        };
        self.transformers
            .lock()
            .entry((name.into(), shard.map(String::from)))
            .or_insert_with(new)
            .clone()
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
    async fn fetch(&self, origin: Origin<'_>) -> Result<(), DatabaseError> {
        let Origin { trigger, source } = origin;
        let layout = match self.shared.layouts.current(trigger, source).await {
            Ok(table) => Ok(table),
            Err(error) if error.is_outage() => return Err(error),
            Err(error) => Err(error.to_string()),
        };
        let mut tables = self.tables.borrow_mut();
        tables.retain(|table| table.origin() != origin);
        tables.push(FetchedTable { trigger: trigger.into(), source: source.into(), layout });
        Ok(())
    }

    /// Calls `shape` with all that an event's body is made from.
    fn with_stored(
        &self,
        event: &ClaimedEvent,
        shape: impl FnOnce(&StoredEvent<'_>) -> Result<String, BodyError>,
    ) -> Result<String, BodyError> {
        let tables = self.tables.borrow();
        let table = match self.origin(event) {
            Some(origin) => Some(find_table(&tables, origin)?),
            None => None,
        };
        let trigger_name = self.destination.trigger_name();
        shape(&StoredEvent {
            id: event.receipt.id,
            created_at: event.created_at,
            attempts: event.receipt.attempts,
            trigger_name,
            kind: &event.kind,
            content: event.content.as_deref(),
            table,
            settings: &self.shared.config.bodies[trigger_name],
        })
    }

    /// Turns a transform's result into the whole body.
    fn body_from(&self, event: &ClaimedEvent, transformed: Transformed) -> Transformed {
        let Transformed::Result(result) = transformed else { return transformed };
        self.with_stored(event, |stored| Ok(stored.body_from_transform(&result)))
            .map_or_else(failed, Transformed::Result)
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
        self.with_stored(event, |stored| stored.body()).map(String::into_bytes)
    }

    fn content_type<'a>(&self, event: &'a ClaimedEvent) -> Option<&'a str> {
        let EventKind::RawMessage { content_type, .. } = &event.kind else { return None };
        let format = self.shared.config.bodies[self.destination.trigger_name()].format;
        content_type.as_deref().filter(|_| format == Format::Bare)
    }

    fn transform_of<'a>(&'a self, event: &'a ClaimedEvent) -> Option<&'a str> {
        let name = event.kind.send_trigger().unwrap_or(self.destination.trigger_name());
        self.shared.config.transforms.contains_key(name).then_some(name)
    }

    fn transform<'a>(
        &'a self,
        events: &'a [ClaimedEvent],
    ) -> LocalBoxFuture<'a, Result<Vec<Transformed>, DatabaseError>> {
        Box::pin(async move {
            let Some(name) = events.first().and_then(|first| self.transform_of(first)) else {
                return Ok(Vec::new());
            };
            // An event that cannot be shaped has an error here, and no input.
            let mut errors = Vec::with_capacity(events.len());
            let mut inputs = Vec::with_capacity(events.len());
            let mut messages = Vec::new();
            for event in events {
                match self.with_stored(event, |stored| stored.transform_input()) {
                    Ok(input) => {
                        inputs.push(input);
                        if let EventKind::RowMessage { id, .. } = &event.kind {
                            messages.push(id);
                        }
                        errors.push(None);
                    }
                    Err(error) => errors.push(Some(error)),
                }
            }
            let transformer =
                |shard: Option<(&str, &Database)>| self.shared.transformer(name, shard);
            let results = if messages.is_empty() {
                transformer(None).run(&inputs).await?
            } else {
                self.shared.directory.transform(&messages, &inputs, transformer).await?
            };
            let mut results = results.into_iter();
            let bodies = events.iter().zip(errors).map(|(event, error)| match error {
                Some(error) => failed(error),
                None => self.body_from(event, results.next().unwrap_or(Transformed::Postponed)),
            });
            Ok(bodies.collect())
        })
    }
}

fn failed(error: BodyError) -> Transformed {
    Transformed::Failed { error, took: Duration::ZERO }
}

fn find_table<'a>(tables: &'a [FetchedTable], origin: Origin<'_>) -> Result<&'a Table, BodyError> {
    let Some(table) = tables.iter().find(|table| table.origin() == origin) else {
        return Err(BodyError::Unshapable("its table is not known".into()));
    };
    table.layout.as_deref().map_err(|cause| {
        BodyError::Unavailable(format!("cannot read the columns of {}: {cause}", table.source))
    })
}
