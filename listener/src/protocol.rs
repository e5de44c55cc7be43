//! This is the protocol by which writers wake the engine.
//!
//! NOTIFY makes PostgreSQL commit one transaction at a time, so writers send it only to an engine
//! that sleeps. Each writer tries to share an advisory lock until it commits, and notifies only if
//! it cannot. An instance that wants to sleep tries the same lock:
//!
//! - It gets it alone. Every silent writer has committed, so it wakes the Claimer once more and
//!   sleeps. When a notification comes it unlocks, and tells the other instances that writers are
//!   silent again.
//! - It could only share it. A silent writer is still open, so it keeps waking the Claimer, ever
//!   more slowly.
//! - It gets neither. Another instance holds it, so it wakes the Claimer once more and sleeps, and
//!   tries again each second in case that instance has died.
//!
//! PostgreSQL refuses to prepare a transaction that has notified. So on a server that allows two-phase
//! commit no instance takes the lock, and each acts as if a silent writer were always open.

use std::convert::Infallible;
use std::rc::Rc;
use std::time::{Duration, Instant};

use actix::Recipient;
use actix_rt::time::sleep;
use graphpg_events_outbox::Heartbeat;
use graphpg_events_outbox::messages::Wake;
use graphpg_events_pg::connect::Target;
use graphpg_events_pg::{Database, DatabaseError};

use crate::session::{Lock, Session};

/// How long to stay awake after a notification, so that a stream of writers stays silent.
const STAY_AWAKE: Duration = Duration::from_millis(20);
/// While writers are silent, the pause between two wakes grows from the first of these to the second.
const SHORTEST_PAUSE: Duration = Duration::from_millis(3);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
/// How often to try a lock that another instance holds.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// How often to wake the Claimer when no notification can reach us.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// How many of those intervals the test notification has to arrive in.
const POLLS_PER_PROBE: u32 = 4;
/// How many of those intervals pass before notifications are tested again.
const POLLS_BETWEEN_PROBES: u32 = 600;

pub(crate) struct Protocol {
    pub database: Database,
    pub target: Target,
    pub claimer: Recipient<Wake>,
    pub heartbeat: Rc<Heartbeat>,
}

impl Protocol {
    /// Opens a session, and returns it if a notification from another connection reaches it. Only
    /// that test tells a transaction pooler from a server, and through a pooler the lock would leak.
    pub(crate) async fn connect(&self) -> Result<Option<Session>, DatabaseError> {
        let mut session =
            Session::open(&self.target, self.database.schema(), self.heartbeat.clone()).await?;
        let probe = format!("graphpg_probe_{:x}", rand::random::<u64>());
        session.run(&format!("LISTEN {probe}")).await?;
        self.heartbeat
            .beat_during(self.database.query("SELECT pg_notify($1, '')", &[&probe]))
            .await?;
        let mut has_arrived = false;
        for _ in 0..POLLS_PER_PROBE {
            if !has_arrived {
                has_arrived = session.is_notified_within(POLL_INTERVAL).await;
            }
            self.claimer.do_send(Wake);
        }
        session.run(&format!("UNLISTEN {probe}")).await?;
        Ok(has_arrived.then_some(session))
    }

    /// Follows the protocol until the session fails.
    pub(crate) async fn listen(&self, mut session: Session) -> Result<Infallible, DatabaseError> {
        session.listen_to_writers().await?;
        loop {
            self.wait_for_notification(&mut session).await?;
            let since = Instant::now();
            while since.elapsed() < STAY_AWAKE {
                self.wake_after(SHORTEST_PAUSE).await;
            }
            // The wake that follows the next try at the lock covers these.
            session.discard_notifications();
        }
    }

    /// Tries the lock again and again, and returns without it once a notification has woken the Claimer.
    async fn wait_for_notification(&self, session: &mut Session) -> Result<(), DatabaseError> {
        let mut pause = SHORTEST_PAUSE;
        let mut previous = None;
        loop {
            let lock = session.try_lock().await?;
            // For as long as another instance holds the lock, every writer notifies.
            let is_still_taken = lock == Lock::Taken && previous == Some(Lock::Taken);
            if !is_still_taken {
                self.claimer.do_send(Wake);
            }
            previous = Some(lock);

            let patience = match lock {
                Lock::Alone => {
                    session.sleep_until_notified().await?;
                    self.claimer.do_send(Wake);
                    return session.unlock_and_notify().await;
                }
                Lock::Shared => {
                    pause = (pause * 5 / 4).min(LONGEST_PAUSE);
                    pause
                }
                Lock::Taken => RETRY_INTERVAL,
            };
            if session.is_notified_within(patience).await {
                self.claimer.do_send(Wake);
                return Ok(());
            }
        }
    }

    /// Stands in for notifications until it is time to test them again.
    pub(crate) async fn poll_for_a_while(&self) {
        for _ in 0..POLLS_BETWEEN_PROBES {
            self.wake_after(POLL_INTERVAL).await;
        }
    }

    pub(crate) async fn wake_after(&self, wait: Duration) {
        self.heartbeat.beat_during(sleep(wait)).await;
        self.claimer.do_send(Wake);
    }
}
