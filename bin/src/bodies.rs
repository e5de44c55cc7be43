//! Choosing an event's body: a row change, a scheduled event or a tenant's message.

use std::cell::RefCell;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use graphpg_events_capture::Layouts;
use graphpg_events_outbox::{Bodies, BodyError, ClaimedEvent, Destination, EventKind};
use graphpg_events_pg::DatabaseError;
use graphpg_events_shape::StoredEvent;
use graphpg_events_shape::body::Table;

use graphpg_events_config::Config;

/// A table, or why its columns cannot be read, which then costs only its own events an attempt.
type Layout = Result<Arc<Table>, String>;

/// One destination's bodies.
pub(crate) struct DestinationBodies {
    destination: Destination,
    config: Arc<Config>,
    layouts: Arc<Layouts>,
    /// By trigger and source. Rarely more than one.
    tables: RefCell<Vec<(String, String, Layout)>>,
}

impl DestinationBodies {
    pub(crate) fn new(
        destination: &Destination,
        config: Arc<Config>,
        layouts: Arc<Layouts>,
    ) -> Self {
        Self { destination: destination.clone(), config, layouts, tables: RefCell::default() }
    }

    /// The trigger and table of a row change.
    fn origin<'a>(&'a self, event: &'a ClaimedEvent) -> Option<(&'a str, &'a str)> {
        match &event.kind {
            EventKind::RowChange { source } => Some((self.destination.key(), source)),
            EventKind::RowMessage { trigger, source, .. } => Some((trigger, source)),
            _ => None,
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
            origins.dedup();
            origins.sort_unstable();
            origins.dedup();
            for (trigger, source) in origins {
                let table = self.layouts.current(trigger, source).await;
                let mut tables = self.tables.borrow_mut();
                match table {
                    Err(error) if error.is_outage() => return Err(error),
                    table => {
                        tables.retain(|known| (&*known.0, &*known.1) != (trigger, source));
                        tables.push((
                            trigger.into(),
                            source.into(),
                            table.map_err(|error| error.to_string()),
                        ));
                    }
                }
            }
            Ok(())
        })
    }

    fn render(&self, event: &ClaimedEvent) -> Result<Vec<u8>, BodyError> {
        let tables = self.tables.borrow();
        let table = self.origin(event).map(|origin| {
            let known = tables.iter().find(|known| (&*known.0, &*known.1) == origin);
            let layout = known.map_or(Err("its table is not known"), |known| {
                known.2.as_deref().map_err(String::as_str)
            });
            layout.map_err(|cause| BodyError::Unshapable(cause.into()))
        });
        let stored = StoredEvent {
            id: event.receipt.id,
            created_at: event.created_at,
            trigger_name: self.destination.trigger_name(),
            kind: &event.kind,
            configured_payload: self
                .config
                .payloads
                .get(self.destination.key())
                .map(String::as_str),
            content: event.content.as_deref(),
            table: table.transpose()?,
        };
        stored.body().map(String::into_bytes)
    }
}
