//! This file gives a Dispatcher its bodies. It fetches the layouts of the tables that a batch of
//! events came from, and hands both to the `bodies` crate, with the endpoint's filter and version.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use graphpg_events_bodies::BodyMaker;
use graphpg_events_capture::{Layouts, Role};
use graphpg_events_config::Config;
use graphpg_events_debouncer::{Debouncer, Judgement, Message};
use graphpg_events_filter::{Filter, FilterError};
use graphpg_events_outbox::{
    Bodies, BodyError, ClaimedEvent, Destination, Endpoint, EventKind, Merged, SkipReason,
    Transformed,
};
use graphpg_events_pg::{Database, DatabaseError, Workload};
use graphpg_events_shape::body::Table;
use graphpg_events_shape::{Format, StoredEvent};
use graphpg_events_shards::Directory;

/// What the bodies of all destinations are made with.
pub(crate) struct BodySources {
    config: Arc<Config>,
    layouts: Layouts,
    maker: BodyMaker,
    debouncer: Debouncer,
}

impl BodySources {
    /// Layouts are read through `database`. Transforms run on the same server, or for a
    /// worker of Citus on the `home`.
    pub(crate) fn new(config: Arc<Config>, database: &Database, home: &Database) -> Self {
        let server = if config.capture.role == Role::Worker { home } else { database };
        let pool = server.for_workload(Workload::Transforms);
        let directory = Directory::of(&pool, config.shards.as_ref());
        let layouts = Layouts::new(database.clone(), Arc::new(config.capture.clone()));
        let debouncer = Debouncer::new(
            database.for_workload(Workload::Transforms),
            config.claimer.largest_content,
        );
        Self { maker: BodyMaker::new(config.clone(), pool, directory), config, layouts, debouncer }
    }
}

/// One destination's bodies.
pub(crate) struct DestinationBodies {
    destination: Destination,
    shared: Arc<BodySources>,
    /// There is rarely more than one, so a list is quick to search.
    tables: RefCell<Vec<FetchedTable>>,
    choices: RefCell<Rc<Choices>>,
}

/// What an endpoint has chosen to get.
#[derive(Default)]
struct Choices {
    filter_text: Option<String>,
    /// Only an UPDATE by hand can have stored a filter that is invalid.
    filter: Option<Result<Filter, FilterError>>,
    version: Option<String>,
    is_version_transformed: bool,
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
        Self {
            destination: destination.clone(),
            shared,
            tables: RefCell::default(),
            choices: RefCell::default(),
        }
    }

    /// Only an event that holds a row change has an origin.
    fn origin<'a>(&'a self, kind: &'a EventKind) -> Option<Origin<'a>> {
        match kind {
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
        StoredEvent {
            id: event.receipt.id,
            created_at: event.created_at,
            attempts: event.receipt.attempts,
            ..self.stored_data(&event.kind, event.content.as_deref(), tables)
        }
    }

    /// This is enough to make a message's `data`, but not its body.
    fn stored_data<'a>(
        &'a self,
        kind: &'a EventKind,
        content: Option<&'a str>,
        tables: &'a [FetchedTable],
    ) -> StoredEvent<'a> {
        let origin = self.origin(kind);
        let table = tables.iter().find(|table| Some(table.origin()) == origin);
        let trigger_name = self.destination.trigger_name();
        StoredEvent {
            id: Default::default(),
            created_at: Default::default(),
            attempts: 0,
            trigger_name,
            kind,
            content,
            table: table.map(|table| table.layout.as_deref()),
            settings: &self.shared.config.bodies[trigger_name],
        }
    }

    fn origins<'a>(&'a self, kinds: impl Iterator<Item = &'a EventKind>) -> Vec<Origin<'a>> {
        let mut origins: Vec<_> = kinds.filter_map(|kind| self.origin(kind)).collect();
        // Most batches have a single origin, and then the first pass leaves nothing to sort.
        origins.dedup();
        origins.sort_unstable();
        origins.dedup();
        origins
    }

    /// Applies a filter to the messages that a debounced group may hold.
    async fn judge(
        &self,
        filter: &Filter,
        messages: &[Message],
    ) -> Result<Vec<Judgement>, DatabaseError> {
        for origin in self.origins(messages.iter().map(|message| &message.kind)) {
            self.fetch(origin, None).await?;
        }
        let tables = self.tables.borrow().clone();
        let stored = Vec::from_iter(
            messages
                .iter()
                .map(|message| self.stored_data(&message.kind, Some(&message.content), &tables)),
        );
        let mut judgements = Vec::with_capacity(stored.len());
        // A transform returns only so much at a time.
        while judgements.len() < stored.len() {
            let results = self.shared.maker.data(&stored[judgements.len()..]).await?;
            let made = results.iter().position(|result| matches!(result, Transformed::Postponed));
            judgements.extend(results.iter().take(made.unwrap_or(usize::MAX).max(1)).map(
                |result| match result {
                    Transformed::Result(data) if filter.matches(data) => Judgement::Passes,
                    Transformed::Result(_) => Judgement::Skipped(SkipReason::Filtered),
                    Transformed::Skipped(reason) => Judgement::Skipped(*reason),
                    Transformed::Failed { .. } | Transformed::Postponed => Judgement::Unknown,
                },
            ));
        }
        Ok(judgements)
    }
}

impl Bodies for DestinationBodies {
    fn follow(&self, Endpoint { filter, version, .. }: &Endpoint) -> bool {
        let mut choices = self.choices.borrow_mut();
        if (&choices.filter_text, &choices.version) == (filter, version) {
            return false;
        }
        let transform =
            version.as_ref().and_then(|version| self.shared.config.version_transform(version));
        *choices = Rc::new(Choices {
            filter_text: filter.clone(),
            filter: filter.as_deref().map(str::parse),
            version: version.clone(),
            is_version_transformed: transform.is_some(),
        });
        true
    }

    fn merge<'a>(
        &'a self,
        events: &'a [ClaimedEvent],
    ) -> LocalBoxFuture<'a, Result<Merged, DatabaseError>> {
        Box::pin(async move {
            let Some(first) = events.first() else { return Ok(Merged::default()) };
            let heads = Vec::from_iter(events.iter().map(|event| event.receipt.id));
            let choices = self.choices.borrow().clone();
            let judge = choices.filter.as_ref().map(|filter| {
                async move |messages: &[Message]| match filter {
                    Ok(filter) => self.judge(filter, messages).await,
                    Err(_) => Ok(vec![Judgement::Unknown; messages.len()]),
                }
            });
            self.shared.debouncer.merge(&first.receipt.lease.queue, &heads, judge).await
        })
    }

    fn prepare<'a>(
        &'a self,
        events: &'a [ClaimedEvent],
    ) -> LocalBoxFuture<'a, Result<(), DatabaseError>> {
        Box::pin(async move {
            for origin in self.origins(events.iter().map(|event| &event.kind)) {
                let mut own =
                    events.iter().filter(|event| self.origin(&event.kind) == Some(origin));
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
        content_type
            .as_deref()
            .filter(|_| format == Format::Bare && !self.choices.borrow().is_version_transformed)
    }

    fn is_transformed(&self, event: &ClaimedEvent) -> bool {
        let choices = self.choices.borrow();
        choices.filter.is_some()
            || choices.is_version_transformed
            || self
                .shared
                .config
                .transform_of(&event.kind, self.destination.trigger_name())
                .is_some()
    }

    fn transform<'a>(
        &'a self,
        events: &'a [ClaimedEvent],
    ) -> LocalBoxFuture<'a, Result<Vec<Transformed>, DatabaseError>> {
        Box::pin(async move {
            // Another batch may be prepared while the transform runs, so the list cannot stay borrowed.
            let tables = self.tables.borrow().clone();
            let stored = Vec::from_iter(events.iter().map(|event| self.stored(event, &tables)));
            let (maker, choices) = (&self.shared.maker, self.choices.borrow().clone());
            let mut bodies = match &choices.filter {
                None => maker.bodies(&stored).await?,
                Some(Ok(filter)) => {
                    maker
                        .filtered_bodies(&stored, |index, data| {
                            events[index].skips_filter || filter.matches(data)
                        })
                        .await?
                }
                Some(Err(error)) => {
                    let error = || BodyError::Unavailable(format!("its endpoint's {error}"));
                    events
                        .iter()
                        .map(|_| Transformed::Failed { error: error(), took: Duration::ZERO })
                        .collect()
                }
            };
            if let Some(version) = &choices.version {
                maker.in_version(version, &mut bodies).await?;
            }
            Ok(bodies)
        })
    }
}
