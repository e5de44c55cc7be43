//! The actor that wakes the Claimer when writers commit.
//!
//! NOTIFY makes PostgreSQL commit one transaction at a time, so writers send it only to an engine
//! that sleeps. Each writer tries to share an advisory lock until it commits, and notifies only if
//! it cannot. An instance that wants to sleep tries the same lock:
//!
//! - It gets it alone. Every silent writer has committed, so it looks once more and sleeps. When a
//!   notification comes it unlocks, and tells the other instances that writers are silent again.
//! - It could only share it. A silent writer is still open, so it keeps looking, ever more slowly.
//! - It gets neither. Another instance holds it, so it looks once more and sleeps, and tries again
//!   each second in case that one has died.

use std::time::{Duration, Instant};

use actix::{Actor, AsyncContext, Context, Recipient, WrapFuture};
use actix_rt::time::{sleep, timeout};
use graphpg_events_outbox::Outage;
use graphpg_events_outbox::messages::Wake;
use graphpg_events_pg::connect::{Connection, Target};
use graphpg_events_pg::sql::{fill, identifier, literal};
use graphpg_events_pg::{Database, DatabaseError, PRIMARY_PROBE};
use tokio_postgres::SimpleQueryMessage;

const TASK: &str = "listen for new events";
/// How long to stay awake after a notification, so that a stream of writers stays silent.
const LINGER: Duration = Duration::from_millis(20);
const QUICKEST_LOOK: Duration = Duration::from_millis(3);
const SLOWEST_LOOK: Duration = Duration::from_millis(100);
/// How often to look when nothing can notify us.
const DEAF_LOOK: Duration = Duration::from_millis(500);
const HEARTBEAT: Duration = Duration::from_secs(5);
const DEADLINE: Duration = Duration::from_secs(10);
/// An instance that freezes or is cut off in its sleep would keep writers notifying for hours, so
/// the server ends its session after three heartbeats: as idle, or as not taking its notifications.
const END_WHEN_SILENT: &str = "SET idle_session_timeout = '15s'; SET tcp_user_timeout = '15s'";

#[derive(Clone)]
pub struct Listener {
    database: Database,
    target: Target,
    claimer: Recipient<Wake>,
}

impl Actor for Listener {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.spawn(self.clone().run().into_actor(self));
    }
}

impl Listener {
    /// Listens at `target`, which is the database's own unless that is behind a pooler.
    pub fn new(database: Database, target: Target, claimer: Recipient<Wake>) -> Self {
        Self { database, target, claimer }
    }

    async fn run(self) {
        let mut outage = Outage::default();
        let mut was_deaf = false;
        loop {
            let result = match self.connect().await {
                Ok(Some(mut connection)) => {
                    outage.ended(TASK);
                    self.listen(&mut connection).await
                }
                Ok(None) => {
                    if !std::mem::replace(&mut was_deaf, true) {
                        tracing::warn!(
                            "notifications do not arrive, as behind a pooler in transaction mode, so polling twice a second: \
                             set delivery.listen_url to a direct connection for immediate delivery"
                        );
                    }
                    for _ in 0..600 {
                        self.look_after(DEAF_LOOK).await;
                    }
                    Ok(())
                }
                Err(error) => Err(error),
            };
            if let Err(error) = result {
                self.look_after(outage.failed(TASK, &error)).await;
            }
        }
    }

    async fn look_after(&self, wait: Duration) {
        sleep(wait).await;
        self.claimer.do_send(Wake);
    }

    /// A listening connection, if a notification from another one reaches it. Nothing else tells a
    /// transaction pooler from a server, and through one the lock would leak.
    async fn connect(&self) -> Result<Option<Connection>, DatabaseError> {
        let mut connection = self.target.connect().await?;
        let probe = format!("graphpg_probe_{:x}", rand::random::<u64>());
        call(&connection, &format!("LISTEN {probe}")).await?;
        self.database.query("SELECT pg_notify($1, '')", &[&probe]).await?;
        let mut arrived = false;
        for _ in 0..4 {
            arrived = arrived || timeout(DEAF_LOOK, connection.notifications.recv()).await.is_ok();
            self.claimer.do_send(Wake);
        }
        call(&connection, &format!("UNLISTEN {probe}")).await?;
        Ok(arrived.then_some(connection))
    }

    async fn listen(&self, connection: &mut Connection) -> Result<(), DatabaseError> {
        let schema = literal(self.database.schema());
        let try_lock = fill(include_str!("try_lock.sql"), &[("name", &schema)]);
        let hand_off = format!(
            "SELECT pg_advisory_unlock_all(); SET LOCAL synchronous_commit = off; SELECT pg_notify({schema}, '')"
        );
        call(connection, END_WHEN_SILENT).await?;
        call(connection, &format!("LISTEN {}", identifier(self.database.schema()))).await?;
        let mut pause = QUICKEST_LOOK;
        let mut is_covered = false;
        loop {
            let lock = call(connection, &try_lock).await?;
            let was_covered = std::mem::replace(&mut is_covered, lock == "taken");
            if !(is_covered && was_covered) {
                self.claimer.do_send(Wake);
            }
            let is_notified = match lock.as_str() {
                "alone" => {
                    while !notified(connection, HEARTBEAT).await {
                        call(connection, PRIMARY_PROBE).await?;
                    }
                    self.claimer.do_send(Wake);
                    call(connection, &hand_off).await?;
                    true
                }
                "taken" => notified(connection, Duration::from_secs(1)).await,
                _ => {
                    pause = (pause * 5 / 4).min(SLOWEST_LOOK);
                    notified(connection, pause).await
                }
            };
            if is_notified {
                self.linger(connection, lock != "alone").await;
                (pause, is_covered) = (QUICKEST_LOOK, false);
            }
        }
    }

    async fn linger(&self, connection: &mut Connection, wakes_at_once: bool) {
        if wakes_at_once {
            self.claimer.do_send(Wake);
        }
        let since = Instant::now();
        while since.elapsed() < LINGER {
            self.look_after(QUICKEST_LOOK).await;
        }
        // The look after the next try at the lock covers these.
        while connection.notifications.try_recv().is_ok() {}
    }
}

/// Also true when the connection has closed, which the next call reports.
async fn notified(connection: &mut Connection, patience: Duration) -> bool {
    timeout(patience, connection.notifications.recv()).await.is_ok()
}

/// Runs statements, and returns the first value of their first row.
async fn call(connection: &Connection, sql: &str) -> Result<String, DatabaseError> {
    let reply = timeout(DEADLINE, connection.client.simple_query(sql))
        .await
        .or(Err(DatabaseError::Silent(DEADLINE)))??;
    let first = reply.iter().find_map(|message| match message {
        SimpleQueryMessage::Row(row) => row.try_get(0).ok()?,
        _ => None,
    });
    Ok(first.unwrap_or_default().into())
}
