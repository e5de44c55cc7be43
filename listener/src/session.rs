//! The Listener has a connection of its own, on which it holds the advisory lock and receives
//! notifications. This file has the statements that it runs there.

use std::rc::Rc;
use std::time::Duration;

use actix_rt::time::timeout;
use graphpg_events_outbox::Heartbeat;
use graphpg_events_pg::DatabaseError;
use graphpg_events_pg::connect::{Connection, Target};
use graphpg_events_pg::sql::{fill, identifier, literal};
use tokio_postgres::SimpleQueryMessage;

const DEADLINE: Duration = Duration::from_secs(10);
/// How often a sleeping instance shows the server that it is still there.
pub(crate) const KEEP_ALIVE: Duration = Duration::from_secs(10);
/// An instance that freezes or is cut off in its sleep would keep writers notifying for hours. So
/// the server ends a session that has missed its keep-alive, either for being idle or for not
/// taking its notifications.
const END_WHEN_SILENT: &str = "SET idle_session_timeout = '15s'; SET tcp_user_timeout = '15s'";

/// What came of a try at the advisory lock.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lock {
    /// This session now holds the lock alone, so writers notify.
    Alone,
    /// Writers share the lock or may be prepared, and they will commit without notifying.
    Shared,
    /// Another instance holds the lock alone, so writers notify.
    Taken,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Notification {
    /// A writer has committed.
    Commit,
    /// Writers are busy, or the connection has closed, which the next statement reports.
    Busy,
}

/// Every wait on a session has an end, and beats the Listener's heartbeat.
pub(crate) struct Session {
    connection: Connection,
    /// The schema's name is also that of the writers' channel, and is part of the lock's key.
    schema: String,
    heartbeat: Rc<Heartbeat>,
}

impl Session {
    pub(crate) async fn open(
        target: &Target,
        schema: &str,
        heartbeat: Rc<Heartbeat>,
    ) -> Result<Self, DatabaseError> {
        let connection = heartbeat.beat_during(target.connect()).await?;
        Ok(Self { connection, schema: schema.into(), heartbeat })
    }

    pub(crate) async fn listen_to_writers(&self) -> Result<(), DatabaseError> {
        self.run(END_WHEN_SILENT).await?;
        self.run(&format!("LISTEN {}", identifier(&self.schema))).await?;
        Ok(())
    }

    pub(crate) async fn try_lock(&self) -> Result<Lock, DatabaseError> {
        let sql = fill(include_str!("try_lock.sql"), &[("name", &literal(&self.schema))]);
        for reply in self.run(&sql).await? {
            if let SimpleQueryMessage::Row(row) = reply {
                return Ok(match row.try_get("lock")? {
                    Some("alone") => Lock::Alone,
                    Some("taken") => Lock::Taken,
                    _ => Lock::Shared,
                });
            }
        }
        Err(DatabaseError::NoRow)
    }

    /// Lets go of the lock, and tells the other instances that writers are silent again.
    pub(crate) async fn unlock_and_notify(&self) -> Result<(), DatabaseError> {
        let channel = literal(&self.schema);
        let sql = format!(
            "SELECT pg_advisory_unlock_all(); SET LOCAL synchronous_commit = off; SELECT pg_notify({channel}, 'busy')"
        );
        self.run(&sql).await?;
        Ok(())
    }

    pub(crate) async fn notification_within(&mut self, patience: Duration) -> Option<Notification> {
        let next = timeout(patience, self.connection.notifications.recv());
        Some(match self.heartbeat.beat_during(next).await.ok()? {
            Some(notification) if notification.payload().is_empty() => Notification::Commit,
            _ => Notification::Busy,
        })
    }

    pub(crate) fn discard_notifications(&mut self) {
        while self.connection.notifications.try_recv().is_ok() {}
    }

    pub(crate) async fn run(&self, sql: &str) -> Result<Vec<SimpleQueryMessage>, DatabaseError> {
        let replies = timeout(DEADLINE, self.connection.client.simple_query(sql));
        match self.heartbeat.beat_during(replies).await {
            Ok(replies) => Ok(replies?),
            Err(_) => Err(DatabaseError::Silent(DEADLINE)),
        }
    }
}
