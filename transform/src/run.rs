//! This file runs a transform for many events in one statement. When a statement fails, it narrows
//! the failure down to the events that cause it, so that no other event pays for them.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use graphpg_events_outbox::{BodyError, Transformed};
use graphpg_events_pg::{Database, DatabaseError, Param};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_postgres::Row;
use tokio_postgres::error::{DbError, SqlState};

use crate::columns::{Columns, ColumnsError};
use crate::query::{Policies, Transform};
use crate::row_security::is_about_policies;

/// One statement returns no more than this, apart from its last result.
const BYTES_PER_STATEMENT: i64 = 8 << 20;
/// Results count against no budget until they are returned, so a call that has this much starts no further statement.
const BYTES_PER_CALL: usize = 256 << 10;
/// The first statement has this many events, and each later one at most this many times as many.
const GROWTH: usize = 8;
const PROBE_INTERVAL: Duration = Duration::from_secs(5);
/// The SQLSTATEs that start so are the server's trouble and not the event's: a lost connection to another
/// server, a conflict with another transaction, a full disk, too many connections, a lock, and a shutdown.
const SERVER_TROUBLES: [&str; 7] = ["08", "40001", "40P01", "53100", "53300", "55P03", "57P"];

/// Each transform may use one connection, and one of them at a time a second. So a few that are slow leave some for the others.
static SECOND_CONNECTION: Semaphore = Semaphore::const_new(1);

/// A transform, and the connection that it may use.
pub struct Transformer {
    transform: Transform,
    /// These are asked for when the first event needs them.
    columns: OnceLock<Columns>,
    database: Database,
    connection: Semaphore,
    /// A result larger than this is not fetched.
    largest_result: i64,
    /// For how many events the results should fit in one statement, going by the latest.
    events_per_statement: AtomicUsize,
    /// Once row-level security is known to apply to the query, this is what PostgreSQL has said of it.
    under_policies: OnceLock<String>,
    /// When it was last found not to apply.
    probed_at: Mutex<Option<Instant>>,
}

impl Transformer {
    pub fn new(transform: Transform, database: Database, max_body: usize) -> Self {
        Self {
            transform,
            columns: OnceLock::new(),
            database,
            connection: Semaphore::new(1),
            // The text of `jsonb` has spaces, which are taken out before it is sent.
            largest_result: 2 * max_body as i64,
            events_per_statement: AtomicUsize::new(GROWTH),
            under_policies: OnceLock::new(),
            probed_at: Mutex::default(),
        }
    }

    /// Returns a result for each of these JSON texts, in their order. Only an outage is an error here.
    pub async fn run(&self, events: &[String]) -> Result<Vec<Transformed>, DatabaseError> {
        let mut results = Vec::with_capacity(events.len());
        // The part to run next is last.
        let mut parts = vec![events];
        let mut bytes = 0;
        while let Some(part) = parts.pop_if(|_| bytes < BYTES_PER_CALL) {
            // Each statement waits its turn, so one endpoint's slow events cannot keep the others out.
            let _connection = tokio::select! {
                biased;
                own = self.connection.acquire() => own,
                second = SECOND_CONNECTION.acquire() => second,
            };
            let (part, later) =
                part.split_at(part.len().min(self.events_per_statement.load(Relaxed)));
            parts.extend(Some(later).filter(|later| !later.is_empty()));
            let columns = match self.columns().await? {
                Ok(columns) => columns,
                Err(error) => {
                    results.extend(part.iter().map(|_| match &error {
                        ColumnsError::DoesNotPlan(error) => failure(error, Duration::ZERO),
                        _ => failed(BodyError::Transform(error.to_string())),
                    }));
                    continue;
                }
            };
            let under_policies = self.under_policies.get();
            if let Some(message) = under_policies {
                let hidden = self.transform.find_hidden_table(&self.database, message).await?;
                if let Some(table) = hidden {
                    results.extend(
                        part.iter().map(|_| failed(BodyError::Unavailable(table.to_string()))),
                    );
                    continue;
                }
            }
            let started = Instant::now();
            let texts: Vec<_> = part.iter().map(String::as_str).collect();
            match self.execute(columns, Policies::Apply, &texts).await? {
                Ok(rows) => {
                    let made: Vec<_> = rows
                        .iter()
                        .zip(part)
                        .map(|(row, event)| self.read(columns, row, event))
                        .collect::<Result<_, _>>()?;
                    if under_policies.is_none()
                        && self.meets_policies(columns, &texts, &made).await?
                    {
                        parts.push(part);
                    } else {
                        bytes += self.note_sizes(&rows)?;
                        results.extend(made);
                    }
                }
                Err(error) if part.len() == 1 => results.push(failure(&error, started.elapsed())),
                // Each halving could take another whole timeout, so these go one by one at once.
                Err(error) if *error.code() == SqlState::QUERY_CANCELED => {
                    parts.extend(part.chunks(1).rev());
                }
                Err(_) => parts.extend(part.chunks(part.len().div_ceil(2)).rev()),
            }
        }
        results.resize_with(events.len(), || Transformed::Postponed);
        Ok(results)
    }

    async fn columns(&self) -> Result<Result<&Columns, ColumnsError>, DatabaseError> {
        if let Some(known) = self.columns.get() {
            return Ok(Ok(known));
        }
        let found = self.transform.columns(&self.database).await?;
        Ok(found.map(|columns| self.columns.get_or_init(|| columns)))
    }

    /// Sizes the next statement by these results, and returns how many bytes they have.
    fn note_sizes(&self, rows: &[Row]) -> Result<usize, DatabaseError> {
        let mut bytes = 0;
        for row in rows {
            bytes += row.try_get::<_, i64>("size")?.unsigned_abs() as usize;
        }
        let fitting = BYTES_PER_STATEMENT as usize * rows.len() / bytes.max(1);
        let grown = self.events_per_statement.load(Relaxed).max(rows.len() * GROWTH);
        self.events_per_statement.store(fitting.min(grown).max(1), Relaxed);
        Ok(bytes)
    }

    async fn execute(
        &self,
        columns: &Columns,
        policies: Policies,
        texts: &[&str],
    ) -> Result<Result<Vec<Row>, DbError>, DatabaseError> {
        let statement = format!(
            "SELECT size, fits, CASE WHEN fits THEN body END AS body, CASE WHEN fits THEN parts END AS parts
            FROM (
                SELECT *, size <= $2 AND sum(size) OVER (ORDER BY position ROWS UNBOUNDED PRECEDING) - size < $3 AS fits
                FROM (
                    SELECT \"graphpg position\" AS position, body, parts,
                        coalesce(octet_length(body), 0)::bigint + coalesce(octet_length(parts), 0) AS size
                    FROM unnest($1::jsonb[]) WITH ORDINALITY graphpg (event, \"graphpg position\"), LATERAL ({}) result
                    ORDER BY 1 OFFSET 0) sized
            ) counted ORDER BY position",
            columns.select(&self.transform.subquery())
        );
        let params: [&dyn Param; 3] = [&texts.to_vec(), &self.largest_result, &BYTES_PER_STATEMENT];
        self.transform.execute(&self.database, policies, &statement, &params).await
    }

    /// Finds out whether row-level security may have had a part in these results. A skip loses its event for good, so
    /// each is looked into, and other results only now and then. What the probe returns is never sent, because a
    /// function in the query may have caught its error.
    async fn meets_policies(
        &self,
        columns: &Columns,
        texts: &[&str],
        made: &[Transformed],
    ) -> Result<bool, DatabaseError> {
        let skipped =
            texts.iter().zip(made).filter(|(_, result)| matches!(result, Transformed::Skipped(_)));
        let mut suspects = Vec::from_iter(skipped.map(|(text, _)| *text));
        if suspects.is_empty() {
            if self.probed_at.lock().is_some_and(|at| at.elapsed() < PROBE_INTERVAL) {
                return Ok(false);
            }
            suspects.extend(texts.first());
        }
        match self.execute(columns, Policies::Fail, &suspects).await? {
            Err(error) if is_about_policies(&error) => {
                self.under_policies.get_or_init(|| error.message().into());
                Ok(true)
            }
            _ => {
                *self.probed_at.lock() = Some(Instant::now());
                Ok(false)
            }
        }
    }

    fn read(
        &self,
        columns: &Columns,
        row: &Row,
        event: &str,
    ) -> Result<Transformed, DatabaseError> {
        let size: i64 = row.try_get("size")?;
        Ok(if row.try_get("fits")? {
            let read = columns.read(
                &self.transform.output,
                event,
                row.try_get("body")?,
                row.try_get("parts")?,
            );
            read.unwrap_or_else(failed)
        } else if size > self.largest_result {
            failed(BodyError::ResultTooLarge(size))
        } else {
            Transformed::Postponed
        })
    }
}

fn failed(error: BodyError) -> Transformed {
    Transformed::Failed { error, took: Duration::ZERO }
}

fn failure(error: &DbError, took: Duration) -> Transformed {
    let cause = error.message().into();
    if SERVER_TROUBLES.iter().any(|start| error.code().code().starts_with(start)) {
        return Transformed::Failed { error: BodyError::Unavailable(cause), took };
    }
    Transformed::Failed { error: BodyError::Transform(cause), took }
}
