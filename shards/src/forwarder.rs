//! The Forwarder moves one shard's messages to the home, in their order and each exactly once.
//!
//! No transaction spans two databases, so a batch takes these steps:
//!
//! 1. The shard locks out other Forwarders, and reads its oldest messages.
//! 2. The home stores them, with a receipt that lists their ids. It skips those that a receipt has already.
//! 3. The shard deletes them, which fails if it has lost its lock meanwhile.
//! 4. The home commits, and then the shard does.
//! 5. The home deletes the receipt.
//!
//! After a crash between the two commits, the batch is read again, and the receipt keeps it from being stored twice.
//!
//! If the home cannot store a batch's values, ever smaller batches find the message at fault, which becomes a dead letter.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Context, Handler, Recipient};
use graphpg_events_capture::{CaptureSettings, Layouts};
use graphpg_events_outbox::messages::Wake;
use graphpg_events_outbox::{Heartbeat, LastRound, PeriodicWork};
use graphpg_events_pg::{Database, DatabaseError, Session, Workload};
use postgres_types::Json;
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};
use uuid::Uuid;

use crate::dead_letters::{bury, follow_erasures};

const MESSAGES_PER_BATCH: i32 = 500;
const BYTES_PER_BATCH: i64 = 4 << 20;
/// The longest time between two looks, however long `poll` is. Another instance's Forwarder may have had the lock.
const LONGEST_POLL: Duration = Duration::from_secs(1);
/// How often layouts and erasures are looked at, besides.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(10);

pub struct Forwarder {
    name: String,
    shard: Database,
    /// Layouts are read while a batch holds a connection to the shard, which may be all that forwarding gets.
    shard_for_layouts: Database,
    home: Database,
    layouts: Layouts,
    batch_size: i32,
    /// The layouts as the home was last given them.
    copied: HashMap<String, Layout>,
    last_upkeep: Option<Instant>,
    /// Without this, a round forwards what there is and waits for nothing.
    waking: Option<(Arc<Notify>, Duration)>,
}

/// What the home must know of a shard's table: how to shape its rows, and how to tell them apart.
#[derive(PartialEq)]
struct Layout {
    columns: Value,
    keys: Option<Value>,
}

/// What came of one batch.
enum Step {
    /// No message waits, or another Forwarder is at work.
    Nothing,
    /// The messages up to this position have left the line.
    Reached(i64),
    /// The home cannot store one of this many messages.
    HasBadMessage { among: i32 },
}

/// Passes the Listener's news on to the Claimer and to the Forwarder.
pub struct WakeBoth {
    pub claimer: Recipient<Wake>,
    pub forwarder: Arc<Notify>,
}

impl Actor for WakeBoth {
    type Context = Context<Self>;
}

impl Handler<Wake> for WakeBoth {
    type Result = ();

    fn handle(&mut self, _: Wake, _: &mut Context<Self>) {
        self.claimer.do_send(Wake);
        self.forwarder.notify_one();
    }
}

impl Forwarder {
    pub fn new(
        name: &str,
        shard: &Database,
        home: &Database,
        capture: Arc<CaptureSettings>,
    ) -> Self {
        let shard_for_layouts = shard.for_workload(Workload::Delivery);
        Self {
            name: name.into(),
            shard: shard.for_workload(Workload::Forwarding),
            home: home.for_workload(Workload::Forwarding),
            layouts: Layouts::new(shard_for_layouts.clone(), capture),
            shard_for_layouts,
            batch_size: MESSAGES_PER_BATCH,
            copied: HashMap::new(),
            last_upkeep: None,
            waking: None,
        }
    }

    /// Makes a round that finds nothing end with a wait, until it is woken or `poll` has passed.
    pub fn woken_by(self, wake: Arc<Notify>, poll: Duration) -> Self {
        Self { waking: Some((wake, poll.min(LONGEST_POLL))), ..self }
    }

    /// Forwards what waits now, and returns whether there was any. What comes meanwhile is for the next round.
    async fn forward_waiting(&mut self, heartbeat: &Heartbeat) -> Result<bool, DatabaseError> {
        let sql = "SELECT @schema@.newest_outbound() AS newest";
        let newest: Option<i64> =
            heartbeat.beat_during(self.shard.query_one(sql, &[])).await?.try_get("newest")?;
        let mut reached = None;
        while reached < newest {
            match heartbeat.beat_during(self.forward_batch()).await {
                Ok(Step::Nothing) => break,
                Ok(Step::Reached(position)) => {
                    self.batch_size = (self.batch_size * 2).min(MESSAGES_PER_BATCH);
                    reached = Some(position);
                }
                Ok(Step::HasBadMessage { among }) => self.batch_size = among / 2,
                Err(error) => {
                    // A batch may have failed because its messages have too many endpoints to be stored in time.
                    self.batch_size = (self.batch_size / 4).max(1);
                    return Err(error);
                }
            }
        }
        Ok(reached.is_some())
    }

    async fn forward_batch(&mut self) -> Result<Step, DatabaseError> {
        let mut shard = self.shard.session().await?;
        shard.begin().await?;
        let sql = "SELECT * FROM @schema@.take_outbound($1, $2)";
        let Some(batch) = shard.query(sql, &[&self.batch_size, &BYTES_PER_BATCH]).await?.pop()
        else {
            shard.commit().await?;
            return Ok(Step::Nothing);
        };
        let positions: Vec<i64> = batch.try_get("positions")?;
        let last = positions.iter().copied().max().ok_or(DatabaseError::NoRow)?;

        // The home shapes a row by the layout, which must know every column that the row can have.
        let Json::<Vec<(String, String)>>(origins) = batch.try_get("origins")?;
        for (trigger, source) in &origins {
            self.layouts.current(trigger, source).await?;
        }
        if !origins.is_empty() {
            self.copy_layouts().await?;
        }

        let mut home = self.home.session().await?;
        home.begin().await?;
        let receipt = match self.hand_over(&mut shard, &mut home, &positions).await {
            Err(cause) if cause.is_bad_data() => {
                home.rollback().await?;
                shard.rollback().await?;
                if positions.len() > 1 {
                    return Ok(Step::HasBadMessage { among: positions.len() as i32 });
                }
                bury(&mut shard, last, &cause).await?;
                return Ok(Step::Reached(last));
            }
            receipt => receipt?,
        };
        // Neither commit may be undone by a crash, whatever the servers' defaults are.
        for session in [&mut home, &mut shard] {
            session.query("SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'", &[]).await?;
            session.commit().await?;
        }
        home.query("DELETE FROM @schema@.accepted WHERE id = $1", &[&receipt]).await?;
        Ok(Step::Reached(last))
    }

    /// Stores messages at the home and deletes them on the shard, and commits neither. Returns the home's receipt.
    async fn hand_over(
        &self,
        shard: &mut Session,
        home: &mut Session,
        positions: &Vec<i64>,
    ) -> Result<Uuid, DatabaseError> {
        let row =
            shard.query_one("SELECT @schema@.outbound_json($1) AS messages", &[positions]).await?;
        let messages: &str = row.try_get("messages")?;
        let sql = "SELECT @schema@.accept_messages($1, $2::json) AS receipt";
        let receipt = home.query_one(sql, &[&self.name, &messages]).await?.try_get("receipt")?;
        shard
            .query("DELETE FROM @schema@.outbound WHERE position = ANY ($1)", &[positions])
            .await?;
        Ok(receipt)
    }

    /// Gives the home the layouts that have changed, of the tables that it does not have itself.
    async fn copy_layouts(&mut self) -> Result<(), DatabaseError> {
        let sql =
            "SELECT source, columns, @schema@.unique_keys(source) AS keys FROM @schema@.layout";
        for row in self.shard_for_layouts.query(sql, &[]).await? {
            let source: String = row.try_get("source")?;
            let layout = Layout { columns: row.try_get("columns")?, keys: row.try_get("keys")? };
            if self.copied.get(&source) != Some(&layout) {
                self.home
                    .query(
                        include_str!("copy_layout.sql"),
                        &[&source, &layout.columns, &layout.keys],
                    )
                    .await?;
                self.copied.insert(source, layout);
            }
        }
        Ok(())
    }
}

impl PeriodicWork for Forwarder {
    const ACTOR: &'static str = "Forwarder";
    const TASK: &'static str = "forward messages to the home";

    type Error = DatabaseError;

    async fn round(&mut self, heartbeat: &Heartbeat) -> Result<(), DatabaseError> {
        if self.last_upkeep.is_none_or(|at| at.elapsed() > UPKEEP_INTERVAL) {
            heartbeat.beat_during(self.copy_layouts()).await?;
            heartbeat.beat_during(follow_erasures(&self.shard, &self.home)).await?;
            self.last_upkeep = Some(Instant::now());
        }
        let has_forwarded = self.forward_waiting(heartbeat).await?;
        if let Some((wake, poll)) = self.waking.as_ref().filter(|_| !has_forwarded) {
            heartbeat.beat_during(timeout(*poll, wake.notified())).await.ok();
        }
        Ok(())
    }

    fn pause(&self, last: LastRound) -> Duration {
        last.backoff.unwrap_or_default()
    }
}
