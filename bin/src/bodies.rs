//! Choosing an event's body: a row change, a scheduled event or a tenant's message.

use std::cell::RefCell;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use futures_util::future::LocalBoxFuture;
use graphpg_events_capture::Layouts;
use graphpg_events_outbox::{Bodies, BodyError, ClaimedEvent, DatabaseError, Destination};
use graphpg_events_shape::body::{self, Table};
use uuid::Uuid;

use crate::config::Config;

/// What a body is made from.
pub(crate) struct Stored<'a> {
    pub id: Uuid,
    pub created_at: DateTime<Utc>,
    pub trigger_name: &'a str,
    pub scheduled_for: Option<DateTime<Utc>>,
    pub event_type: Option<&'a str>,
    pub content: Option<&'a str>,
    /// For a row change.
    pub table: Option<&'a Table>,
}

impl Stored<'_> {
    pub(crate) fn body(&self, config: &Config) -> Result<String, BodyError> {
        let Self { id, created_at, trigger_name, .. } = *self;
        let unshapable = |error: body::MalformedChange| BodyError::Unshapable(error.to_string());
        let content = self.content.ok_or(BodyError::TooLarge);
        match (self.event_type, self.table, self.scheduled_for) {
            (Some(r#type), Some(table), _) => {
                Ok(body::message(r#type, created_at, &table.data(content?).map_err(unshapable)?))
            }
            (Some(r#type), None, _) => Ok(body::message(r#type, created_at, content?)),
            (None, Some(table), _) => table.change(id, created_at, content?).map_err(unshapable),
            (None, None, Some(at)) => {
                let payload =
                    self.content.or(config.payloads.get(trigger_name).map(String::as_str));
                Ok(body::scheduled(id, created_at, trigger_name, at, payload.unwrap_or("null")))
            }
            (None, None, None) => Err(BodyError::Unshapable("its message no longer exists".into())),
        }
    }
}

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
        Some((
            event.shaped_by.as_deref().unwrap_or(self.destination.key()),
            event.source.as_deref()?,
        ))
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
        let stored = Stored {
            id: event.receipt.id,
            created_at: event.created_at,
            trigger_name: self.destination.trigger_name(),
            scheduled_for: event.scheduled_for,
            event_type: event.event_type.as_deref(),
            content: event.content.as_deref(),
            table: table.transpose()?,
        };
        stored.body(&self.config).map(String::into_bytes)
    }
}
