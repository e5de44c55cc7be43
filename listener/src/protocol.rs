//! This is the protocol by which writers wake the engine.
//!
//! NOTIFY makes PostgreSQL commit one transaction at a time, so writers send it only to an engine
//! that sleeps. Each writer tries to share an advisory lock until it commits, and notifies only if
//! it cannot. An instance that wants to sleep tries the same lock:
//!
//! - It gets it alone. Every silent writer has committed, so it wakes the Claimer once more and
//!   sleeps. It passes each notification on, which costs the database no statement. When writers turn
//!   busy it unlocks, and tells the other instances that writers are silent again.
//! - It could only share it. A silent writer is still open, so it keeps waking the Claimer, ever
//!   more slowly.
//! - It gets neither. Another instance holds it, so it wakes the Claimer once more and sleeps, and
//!   tries again each second in case that instance has died.
//!
//! Writers are busy if two notify at once, or if notifications come quickly. An instance then stays awake
//! for a while, and wakes the Claimer at short intervals.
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
use graphpg_events_pg::{Database, DatabaseError, PRIMARY_PROBE};

use crate::session::{KEEP_ALIVE, Lock, Notification, Session};

/// How often to wake the Claimer while writers are busy, and so are silent.
const AWAKE_INTERVAL: Duration = Duration::from_millis(18);
/// An instance stays awake for one interval at first, and twice as long each time that writers are busy again at once.
const MAX_AWAKE_INTERVALS: u32 = 16;
/// Writers are busy if this many notifications come within this time.
const BUSY_NOTIFICATIONS: u32 = 6;
const BUSY_WITHIN: Duration = Duration::from_millis(130);
/// While a silent writer is open, the pause between two wakes grows from the first of these to the second.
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
                has_arrived = session.notification_within(POLL_INTERVAL).await.is_some();
            }
            self.claimer.do_send(Wake);
        }
        session.run(&format!("UNLISTEN {probe}")).await?;
        Ok(has_arrived.then_some(session))
    }

    /// Follows the protocol until the session fails.
    pub(crate) async fn listen(&self, mut session: Session) -> Result<Infallible, DatabaseError> {
        session.listen_to_writers().await?;
        let mut intervals = 1;
        loop {
            let since = Instant::now();
            self.wait_for_busy_writers(&mut session).await?;
            intervals = if since.elapsed() < BUSY_WITHIN {
                (2 * intervals).min(MAX_AWAKE_INTERVALS)
            } else {
                1
            };
            for _ in 1..intervals {
                self.wake_after(AWAKE_INTERVAL).await;
            }
            self.heartbeat.beat_during(sleep(AWAKE_INTERVAL)).await;
            // The wake that follows the next try at the lock covers these.
            session.discard_notifications();
        }
    }

    /// Tries the lock again and again, and returns without it once writers are busy.
    async fn wait_for_busy_writers(&self, session: &mut Session) -> Result<(), DatabaseError> {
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
                    while !self.pass_notifications_on(session, KEEP_ALIVE).await {
                        // This fails if the server has gone away, or stops being the primary.
                        session.run(PRIMARY_PROBE).await?;
                    }
                    return session.unlock_and_notify().await;
                }
                Lock::Shared => {
                    pause = (pause * 5 / 4).min(LONGEST_PAUSE);
                    pause
                }
                Lock::Taken => RETRY_INTERVAL,
            };
            if self.pass_notifications_on(session, patience).await {
                return Ok(());
            }
        }
    }

    /// Wakes the Claimer at each notification for this long, unless writers turn busy. Returns whether they did.
    async fn pass_notifications_on(&self, session: &mut Session, time: Duration) -> bool {
        let end = Instant::now() + time;
        let (mut count, mut counted_since) = (0, Instant::now());
        while let Some(notification) = session.notification_within(end - Instant::now()).await {
            self.claimer.do_send(Wake);
            if counted_since.elapsed() > BUSY_WITHIN {
                (count, counted_since) = (0, Instant::now());
            }
            count += 1;
            if notification == Notification::Busy || count >= BUSY_NOTIFICATIONS {
                return true;
            }
        }
        false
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
