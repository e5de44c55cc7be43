//! Taking locks on tables that the application writes to.
//!
//! Writers queue behind a lock that we wait for, so each try waits only briefly. Between tries the
//! table is left to them.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use graphpg_events_pg::sql::literal;
use graphpg_events_pg::{Database, DatabaseError, Session};

const SHORTEST_WAIT: Duration = Duration::from_millis(200);
/// This is less than PostgreSQL's `deadlock_timeout`, so in a deadlock we give up before a writer does.
const LONGEST_WAIT: Duration = Duration::from_millis(800);
/// The wait for locks that no writer queues behind. It is longer than `deadlock_timeout`, after
/// which autovacuum gives way.
const HARMLESS_WAIT: Duration = Duration::from_secs(5);
const PAUSE_BETWEEN_TRIES: Duration = Duration::from_secs(1);
/// A migration may have to change many rows.
const DEADLINE: Duration = Duration::from_secs(600);

/// What has been learnt from the failed tries at one piece of work.
#[derive(Debug, Clone)]
pub(crate) struct Tries {
    wait: Duration,
    last_failure: Option<Instant>,
    /// The transactions that held the tables after the last failure.
    holders: BTreeSet<String>,
}

impl Default for Tries {
    fn default() -> Self {
        Self { wait: SHORTEST_WAIT, last_failure: None, holders: BTreeSet::new() }
    }
}

impl Tries {
    pub(crate) fn last_failure(&self) -> Option<Instant> {
        self.last_failure
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.last_failure.is_some()
    }

    /// How long it is until the next try may start.
    pub(crate) fn pause_left(&self) -> Duration {
        self.last_failure
            .map_or(Duration::ZERO, |at| PAUSE_BETWEEN_TRIES.saturating_sub(at.elapsed()))
    }

    /// Starts a transaction in which no other instance installs, and which may lock `tables`.
    pub(crate) async fn begin(
        &self,
        database: &Database,
        tables: &[u32],
    ) -> Result<Session, DatabaseError> {
        let mut session = database.session().await?;
        session.begin().await?;
        session.set_deadline(DEADLINE);
        let key = literal(database.schema());
        let mut harmless = format!("SELECT pg_advisory_xact_lock(1735421544, hashtext({key}));");
        if self.has_failed() {
            // Autovacuum never gives way to a wait as short as ours, and can run for hours.
            let row = session
                .query_one(include_str!("sql/hold_off_vacuum.sql"), &[&tables.to_vec()])
                .await?;
            harmless += row.try_get("statements")?;
        }
        let (long, short) = (HARMLESS_WAIT.as_millis(), self.wait.as_millis());
        session
            .run_script(&format!(
                "SET LOCAL lock_timeout = {long}; {harmless} SET LOCAL lock_timeout = {short}"
            ))
            .await?;
        Ok(session)
    }

    /// Notes that a try has failed.
    pub(crate) async fn failed(
        &mut self,
        database: &Database,
        tables: &[u32],
    ) -> Result<(), DatabaseError> {
        self.last_failure = Some(Instant::now());
        let row =
            database.query_one(include_str!("sql/lock_holders.sql"), &[&tables.to_vec()]).await?;
        self.adjust_wait(row.try_get::<_, Vec<String>>("holders")?.into_iter().collect());
        Ok(())
    }

    /// A longer wait outlasts transactions that come and go. It is no use against one that stays.
    fn adjust_wait(&mut self, holders: BTreeSet<String>) {
        if !self.holders.is_disjoint(&holders) {
            self.wait = SHORTEST_WAIT;
        } else if !self.holders.is_empty() {
            self.wait = (self.wait * 2).min(LONGEST_WAIT);
        }
        self.holders = holders;
    }
}

/// Whether a trigger has gone while pg_restore is at work. That creates a table before it loads the rows, each of
/// which would raise an event if the trigger came back in between.
pub(crate) async fn is_being_restored(
    session: &mut Session,
    trigger: &str,
) -> Result<bool, DatabaseError> {
    let sql = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'pg_restore'
        AND (@schema@.capture_state($1)).problem = 'dropped'";
    Ok(!session.query(sql, &[&trigger]).await?.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_grows_only_while_the_holders_keep_changing() {
        let mut tries = Tries::default();
        let waits = ["a", "ab", "c", "d", "e", "ef"].map(|holders| {
            tries.adjust_wait(holders.chars().map(String::from).collect());
            tries.wait.as_millis()
        });
        assert_eq!(waits, [200, 200, 400, 800, 800, 200]);
    }
}
