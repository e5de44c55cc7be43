//! Dropping what an upgrade has retired, once no transaction can be running the code that names it.

use std::time::{Duration, Instant};

use graphpg_events_pg::{Database, DatabaseError};

use crate::locks::Tries;

/// Writers queue briefly behind a try that cannot get its locks.
const PAUSE_BETWEEN_TRIES: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Retired {
    /// The transactions that were open at the first try, which include all from before the upgrade.
    older: Option<Vec<String>>,
    last_try: Option<Instant>,
}

impl Retired {
    /// This is one try, which waits for no transaction.
    pub(crate) async fn try_to_drop(&mut self, database: &Database) -> Result<(), DatabaseError> {
        if self.last_try.is_some_and(|at| at.elapsed() < PAUSE_BETWEEN_TRIES) {
            return Ok(());
        }
        self.last_try = Some(Instant::now());
        if self.older.is_none() {
            let row = database.query_one("SELECT @schema@.open_transactions()", &[]).await?;
            self.older = Some(row.try_get("open_transactions")?);
        }
        let mut session = Tries::default().begin(database, &[]).await?;
        session.query("SELECT @schema@.drop_retired_after($1, '0')", &[&self.older]).await?;
        session.commit().await
    }
}
