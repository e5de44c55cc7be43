//! A [`Database`] is one workload's way to a pool, and a [`Session`] is one connection taken from that.
//!
//! Every call has a deadline. A connection in an unknown state is closed, and never returns to the
//! pool.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use postgres_types::{ToSql, Type};
use tokio::time::Instant;
use tokio_postgres::Row;
use tokio_postgres::error::DbError;

use crate::connect::Target;
use crate::error::DatabaseError;
use crate::param::Param;
use crate::pool::{Place, Pool, Pools, Workload};
use crate::sql::identifier;

const DEADLINE: Duration = Duration::from_secs(15);

/// This statement fails as an outage on a server that has turned read-only. The pool then drops its
/// connections, and looks for the primary again.
pub const PRIMARY_PROBE: &str = "DO $$ BEGIN IF current_setting('transaction_read_only')::boolean THEN \
    RAISE read_only_sql_transaction USING MESSAGE = 'the server is read-only'; END IF; END $$";

/// The application's database, and our schema in it. A statement writes that schema as `@schema@`.
#[derive(Clone)]
pub struct Database {
    pools: Pools,
    pool: Arc<Pool>,
    target: Target,
    workload: Workload,
    schema: Arc<str>,
    deadline: Duration,
}

impl Database {
    /// Makes a database with pools of its own, as a command needs. It connects when it is first used.
    pub fn new(target: Target, schema: &str, connections: usize) -> Self {
        Self::in_pools(&Pools::new(connections), target, schema)
    }

    /// Uses an instance's pool of this database, for [`Workload::Delivery`].
    pub fn in_pools(pools: &Pools, target: Target, schema: &str) -> Self {
        Self {
            pools: pools.clone(),
            pool: pools.of(&target),
            target,
            workload: Workload::Delivery,
            schema: schema.into(),
            deadline: DEADLINE,
        }
    }

    /// Shares the same pool as another workload.
    pub fn for_workload(&self, workload: Workload) -> Self {
        Self { workload, ..self.clone() }
    }

    /// Another database of the same instance, such as a shard, for the same workload.
    pub fn sibling(&self, target: Target) -> Self {
        Self { workload: self.workload, ..Self::in_pools(&self.pools, target, &self.schema) }
    }

    /// Shares the same pool under another deadline, for calls that may take longer or must fail sooner.
    pub fn with_deadline(&self, deadline: Duration) -> Self {
        Self { deadline, ..self.clone() }
    }

    pub fn schema(&self) -> &str {
        &self.schema
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    fn longest_wait_for_connection(&self) -> Duration {
        self.deadline.max(self.target().longest_connect())
    }

    /// Takes one connection from the pool, as a transaction needs.
    pub async fn session(&self) -> Result<Session, DatabaseError> {
        let place = Some(self.connected_place().await?);
        Ok(Session {
            place,
            database: self.clone(),
            in_transaction: false,
            in_call: false,
            cancels_when_dropped: false,
        })
    }

    /// Has `open` connect the Listener to `target`. Its connection counts as one of the pool's for as long as the
    /// place is kept.
    pub async fn open_for_listener<T>(
        &self,
        target: &Target,
        open: impl AsyncFn() -> Result<T, DatabaseError>,
    ) -> Result<(T, Place), DatabaseError> {
        // That another server is full says nothing of the pool's.
        let is_same_server = target.place() == self.target.place();
        loop {
            let waiting = self.pool.place(Workload::Listener, &self.target);
            let place = tokio::time::timeout(self.deadline, waiting)
                .await
                .map_err(|_| DatabaseError::Silent(self.deadline))?;
            match open().await {
                Err(error) if is_same_server && place.shrinks_pool(&error) => {}
                result => return Ok((result?, place)),
            }
        }
    }

    async fn connected_place(&self) -> Result<Place, DatabaseError> {
        let started = Instant::now();
        let mut waiting = pin!(self.pool.connected_place(self.workload, &self.target));
        loop {
            let timeout = self.longest_wait_for_connection();
            match tokio::time::timeout_at(started + timeout, &mut waiting).await {
                Ok(result) => return result,
                // A host turned out to have more addresses, and each must get its turn.
                Err(_) if self.longest_wait_for_connection() > timeout => {}
                _ => return Err(DatabaseError::Silent(timeout)),
            }
        }
    }

    pub async fn query(&self, sql: &str, params: &[&dyn Param]) -> Result<Vec<Row>, DatabaseError> {
        self.session().await?.query(sql, params).await
    }

    pub async fn query_one(&self, sql: &str, params: &[&dyn Param]) -> Result<Row, DatabaseError> {
        self.session().await?.query_one(sql, params).await
    }
}

/// A connection taken from the pool. If it is dropped in the middle of a transaction or a call, the
/// connection is closed and not reused.
pub struct Session {
    /// This is gone after an outage, and every later call fails.
    place: Option<Place>,
    database: Database,
    in_transaction: bool,
    in_call: bool,
    /// Whether its statement may run for long, and so must not be left running on the server.
    cancels_when_dropped: bool,
}

impl Session {
    pub async fn query(
        &mut self,
        sql: &str,
        params: &[&dyn Param],
    ) -> Result<Vec<Row>, DatabaseError> {
        let sql = sql.replace("@schema@", &identifier(&self.database.schema));
        self.query_verbatim(&sql, params).await
    }

    /// Runs a statement without replacing `@schema@`. Use it when the statement holds users' names
    /// or SQL, which may contain that text.
    pub async fn query_verbatim(
        &mut self,
        sql: &str,
        params: &[&dyn Param],
    ) -> Result<Vec<Row>, DatabaseError> {
        let params = typed(params);
        self.call(async |client| client.query_typed(sql, &params).await).await
    }

    pub async fn query_one(
        &mut self,
        sql: &str,
        params: &[&dyn Param],
    ) -> Result<Row, DatabaseError> {
        self.query(sql, params).await?.pop().ok_or(DatabaseError::NoRow)
    }

    /// Runs a user's statement in a read-only transaction of its own, after `settings`, and in one round
    /// trip. A statement can raise any error, so its own failure is returned inside the result. It is
    /// known to be no outage because the rollback after it has succeeded.
    pub async fn query_read_only(
        &mut self,
        settings: &str,
        sql: &str,
        params: &[&dyn Param],
    ) -> Result<Result<Vec<Row>, DbError>, DatabaseError> {
        let begin = format!("BEGIN READ ONLY; {settings}");
        let params = typed(params);
        self.cancels_when_dropped = true;
        self.call(async |client| {
            // The client sends statements in the order in which they are first polled.
            let (begun, rows, ended) = tokio::join!(
                biased;
                client.batch_execute(&begin),
                client.query_typed(sql, &params),
                client.batch_execute("ROLLBACK"),
            );
            begun.and(ended)?;
            match rows {
                Ok(rows) => Ok(Ok(rows)),
                Err(error) => error.as_db_error().cloned().map(Err).ok_or(error),
            }
        })
        .await
    }

    pub fn set_deadline(&mut self, deadline: Duration) {
        self.database.deadline = deadline;
    }

    /// The name of our schema.
    pub fn schema(&self) -> &str {
        self.database.schema()
    }

    /// Runs several statements, exactly as given.
    pub async fn run_script(&mut self, sql: &str) -> Result<(), DatabaseError> {
        self.call(async |client| client.batch_execute(sql).await).await
    }

    /// Starts a transaction that the server ends if this process freezes in it.
    pub async fn begin(&mut self) -> Result<(), DatabaseError> {
        self.in_transaction = true;
        self.run_script("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '10s'")
            .await
    }

    pub async fn commit(&mut self) -> Result<(), DatabaseError> {
        self.run_script("COMMIT").await?;
        self.in_transaction = false;
        Ok(())
    }

    pub async fn rollback(&mut self) -> Result<(), DatabaseError> {
        self.run_script("ROLLBACK").await?;
        self.in_transaction = false;
        Ok(())
    }

    /// Runs anything on the connection, within the deadline.
    pub async fn call<T>(
        &mut self,
        call: impl AsyncFnOnce(&tokio_postgres::Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T, DatabaseError> {
        let deadline = self.database.deadline;
        let Some(connection) = self.place.as_ref().and_then(Place::connection) else {
            return Err(DatabaseError::Silent(deadline));
        };
        self.in_call = true;
        let result = match tokio::time::timeout(deadline, call(&connection.client)).await {
            Ok(result) => result.map_err(DatabaseError::from),
            Err(_) => {
                self.database.target().cancel(connection);
                Err(DatabaseError::Silent(deadline))
            }
        };
        self.in_call = false;
        if result.as_ref().is_err_and(DatabaseError::is_outage) {
            // The idle connections lead to the same server, and each would take a whole deadline to
            // find that out.
            self.database.pool.close_idle();
            self.close();
        }
        result
    }

    /// Closes the connection, so that it does not return to the pool.
    fn close(&mut self) {
        if let Some(place) = self.place.take() {
            place.close();
        }
    }
}

fn typed<'a>(params: &[&'a dyn Param]) -> Vec<(&'a (dyn ToSql + Sync), Type)> {
    params.iter().map(|&param| (param as &(dyn ToSql + Sync), param.sql_type())).collect()
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(connection) = self.place.as_ref().and_then(Place::connection)
            && self.in_call
            && self.cancels_when_dropped
            && tokio::runtime::Handle::try_current().is_ok()
        {
            self.database.target().cancel(connection);
        }
        if self.in_transaction || self.in_call {
            self.close();
        }
    }
}
