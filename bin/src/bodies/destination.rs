//! This is the [`Bodies`] that the engine uses.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use graphpg_events_bodies::BodyMaker;
use graphpg_events_capture::{Layouts, Role};
use graphpg_events_config::Config;
use graphpg_events_debouncer::{Debouncer, Judged, Message};
use graphpg_events_dispatcher::MakeBodies;
use graphpg_events_outbox::{
    Bodies, BodyError, ClaimedEvent, Destination, Endpoint, EventKind, Merged, Transformed,
};
use graphpg_events_pg::{Database, DatabaseError, Workload};
use graphpg_events_shape::{Format, StoredEvent};
use graphpg_events_shards::Directory;

use super::choices::Choices;
use super::tables::{Origin, Tables};

/// The function that makes each destination's bodies, for the events in `database`.
pub(crate) fn make_bodies(
    config: &Arc<Config>,
    database: &Database,
    home: &Database,
) -> MakeBodies {
    let sources = Arc::new(BodySources::new(config.clone(), database, home));
    Box::new(move |destination| Box::new(DestinationBodies::new(destination, sources.clone())))
}

/// What the bodies of all destinations are made with.
struct BodySources {
    config: Arc<Config>,
    layouts: Layouts,
    maker: BodyMaker,
    debouncer: Debouncer,
}

impl BodySources {
    /// Layouts are read through `database`. Transforms run on the same server, or for a
    /// worker of Citus on the `home`.
    fn new(config: Arc<Config>, database: &Database, home: &Database) -> Self {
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

/// One destination's bodies. Another batch may be prepared while a transform runs, so nothing stays borrowed meanwhile.
struct DestinationBodies {
    destination: Destination,
    shared: Arc<BodySources>,
    tables: RefCell<Tables>,
    choices: RefCell<Rc<Choices>>,
}

impl DestinationBodies {
    fn new(destination: &Destination, shared: Arc<BodySources>) -> Self {
        Self {
            destination: destination.clone(),
            shared,
            tables: RefCell::default(),
            choices: RefCell::default(),
        }
    }

    /// Fetches the layouts for events of these kinds, each of which may come with its table's version.
    async fn fetch_tables<'a>(
        &'a self,
        kinds: impl Iterator<Item = (&'a EventKind, Option<i32>)>,
    ) -> Result<(), DatabaseError> {
        let mut origins: Vec<(Origin<'_>, Option<i32>)> = Vec::new();
        for (kind, version) in kinds {
            let Some(origin) = Origin::of(kind, &self.destination) else { continue };
            match origins.iter_mut().find(|(known, _)| *known == origin) {
                Some((_, known)) => *known = known.or(version),
                None => origins.push((origin, version)),
            }
        }
        for (origin, version) in origins {
            let fetched = origin.fetch(&self.shared.layouts, version).await?;
            self.tables.borrow_mut().replace(fetched);
        }
        Ok(())
    }

    fn stored<'a>(&'a self, event: &'a ClaimedEvent, tables: &'a Tables) -> StoredEvent<'a> {
        StoredEvent {
            id: event.receipt.id,
            created_at: event.created_at,
            attempts: event.receipt.attempts,
            traceparent: event.traceparent,
            ..self.stored_data(&event.kind, event.content.as_deref(), tables)
        }
    }

    /// This is enough to make a message's `data`, but not its body.
    fn stored_data<'a>(
        &'a self,
        kind: &'a EventKind,
        content: Option<&'a str>,
        tables: &'a Tables,
    ) -> StoredEvent<'a> {
        let trigger_name = self.destination.trigger_name();
        StoredEvent {
            id: Default::default(),
            created_at: Default::default(),
            attempts: 0,
            traceparent: None,
            trigger_name,
            kind,
            content,
            table: Origin::of(kind, &self.destination).and_then(|origin| tables.layout(origin)),
            settings: &self.shared.config.bodies[trigger_name],
        }
    }

    async fn judge(
        &self,
        choices: &Choices,
        messages: &[Message],
    ) -> Result<Vec<Judged>, DatabaseError> {
        self.fetch_tables(messages.iter().map(|message| (&message.kind, None))).await?;
        let tables = self.tables.borrow().clone();
        let stored = messages
            .iter()
            .map(|message| self.stored_data(&message.kind, Some(&message.content), &tables));
        choices.judge(&self.shared.maker, &Vec::from_iter(stored)).await
    }
}

impl Bodies for DestinationBodies {
    fn follow(&self, endpoint: &Endpoint) -> bool {
        let has_changed = !self.choices.borrow().are_those_of(endpoint);
        if has_changed {
            self.choices.replace(Rc::new(Choices::new(endpoint, &self.shared.config)));
        }
        has_changed
    }

    fn merge<'a>(
        &'a self,
        events: &'a [ClaimedEvent],
    ) -> LocalBoxFuture<'a, Result<Merged, DatabaseError>> {
        Box::pin(async move {
            let Some(first) = events.first() else { return Ok(Merged::default()) };
            let heads = Vec::from_iter(events.iter().map(|event| event.receipt.id));
            let choices = self.choices.borrow().clone();
            let judge = async |messages: &[Message]| self.judge(&choices, messages).await;
            let queue = &first.receipt.lease.queue;
            self.shared.debouncer.merge(queue, &heads, choices.has_filter().then_some(judge)).await
        })
    }

    fn prepare<'a>(
        &'a self,
        events: &'a [ClaimedEvent],
    ) -> LocalBoxFuture<'a, Result<(), DatabaseError>> {
        Box::pin(self.fetch_tables(events.iter().map(|event| (&event.kind, event.table_version))))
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

    fn key(&self, event: &ClaimedEvent) -> Option<String> {
        let hash = event.receipt.order_key?;
        let tables = self.tables.borrow();
        let table = self.stored(event, &tables).table.and_then(Result::ok);
        let values = table.and_then(|table| table.key(event.content.as_deref()?));
        // The hash keeps the order where the values are not to be sent.
        Some(values.unwrap_or_else(|| format!("{hash:016x}")))
    }

    fn is_transformed(&self, event: &ClaimedEvent) -> bool {
        let choices = self.choices.borrow();
        choices.has_filter()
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
            let (tables, choices) = (self.tables.borrow().clone(), self.choices.borrow().clone());
            let stored = Vec::from_iter(events.iter().map(|event| self.stored(event, &tables)));
            choices.bodies(&self.shared.maker, events, &stored).await
        })
    }
}
