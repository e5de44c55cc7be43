//! The pool, in which every call has a deadline.

use std::sync::Arc;
use std::time::Duration;

use deadpool::managed::{Manager, Metrics, Object, Pool, PoolError, RecycleError, RecycleResult};
use postgres_types::ToSql;
use tokio_postgres::Row;

use crate::connect::{Connection, Target};
use crate::sql::identifier;
use crate::{DatabaseError, Param};

const DEADLINE: Duration = Duration::from_secs(15);

/// Fails as an outage on a server that has turned read-only, which is then left for the primary.
pub const PRIMARY_PROBE: &str = "DO $$ BEGIN IF current_setting('transaction_read_only')::boolean THEN \
    RAISE read_only_sql_transaction USING MESSAGE = 'the server is read-only'; END IF; END $$";

/// The application's database, and our schema in it. Statements write that as `@schema@`.
#[derive(Clone)]
pub struct Database {
    pool: Pool<Target>,
    schema: Arc<str>,
    deadline: Duration,
}

impl Manager for Target {
    type Type = Connection;
    type Error = DatabaseError;

    async fn create(&self) -> Result<Connection, DatabaseError> {
        self.connect().await
    }

    async fn recycle(
        &self,
        connection: &mut Connection,
        _: &Metrics,
    ) -> RecycleResult<DatabaseError> {
        if connection.client.is_closed() { Err(RecycleError::message("closed")) } else { Ok(()) }
    }
}

impl Database {
    /// Connects to nothing yet.
    pub fn new(target: Target, schema: &str, connections: usize) -> Self {
        let pool = Pool::builder(target)
            .max_size(connections)
            // The connection used last is the one with warm plans.
            .queue_mode(deadpool::managed::QueueMode::Lifo)
            .build()
            .expect("a pool without timeouts needs no runtime");
        Self { pool, schema: schema.into(), deadline: DEADLINE }
    }

    /// The same pool, for calls that may take longer or must fail sooner.
    pub fn with_deadline(&self, deadline: Duration) -> Self {
        Self { deadline, ..self.clone() }
    }

    pub fn schema(&self) -> &str {
        &self.schema
    }

    pub fn target(&self) -> &Target {
        self.pool.manager()
    }

    /// One connection, for a transaction.
    pub async fn session(&self) -> Result<Session, DatabaseError> {
        let patience = self.deadline.max(self.target().longest_connect());
        match tokio::time::timeout(patience, self.pool.get()).await {
            Ok(Ok(connection)) => Ok(Session {
                connection: Some(connection),
                database: self.clone(),
                in_transaction: false,
                busy: false,
            }),
            Ok(Err(PoolError::Backend(error))) => Err(error),
            _ => Err(DatabaseError::Silent(patience)),
        }
    }

    pub async fn query(&self, sql: &str, params: &[&dyn Param]) -> Result<Vec<Row>, DatabaseError> {
        self.session().await?.query(sql, params).await
    }

    pub async fn query_one(&self, sql: &str, params: &[&dyn Param]) -> Result<Row, DatabaseError> {
        self.session().await?.query_one(sql, params).await
    }
}

/// A connection on loan. One that is dropped in a transaction or a call is closed, not reused.
pub struct Session {
    connection: Option<Object<Target>>,
    database: Database,
    in_transaction: bool,
    busy: bool,
}

impl Session {
    pub async fn query(
        &mut self,
        sql: &str,
        params: &[&dyn Param],
    ) -> Result<Vec<Row>, DatabaseError> {
        self.query_verbatim(&sql.replace("@schema@", &identifier(&self.database.schema)), params)
            .await
    }

    /// For a statement with users' names or SQL in it, where `@schema@` is theirs.
    pub async fn query_verbatim(
        &mut self,
        sql: &str,
        params: &[&dyn Param],
    ) -> Result<Vec<Row>, DatabaseError> {
        let params: Vec<_> =
            params.iter().map(|&param| (param as &(dyn ToSql + Sync), param.sql_type())).collect();
        self.call(async |client| client.query_typed(sql, &params).await).await
    }

    pub async fn query_one(
        &mut self,
        sql: &str,
        params: &[&dyn Param],
    ) -> Result<Row, DatabaseError> {
        self.query(sql, params).await?.pop().ok_or(DatabaseError::NoRow)
    }

    pub fn set_deadline(&mut self, deadline: Duration) {
        self.database.deadline = deadline;
    }

    /// Whether our schema is installed. Needs no rights on it.
    pub async fn has_schema(&mut self) -> Result<bool, DatabaseError> {
        let sql = "SELECT FROM pg_proc JOIN pg_namespace n ON n.oid = pronamespace
                   WHERE proname = 'access_levels' AND nspname = $1::name";
        let schema = self.database.schema.clone();
        Ok(!self.query(sql, &[&&*schema]).await?.is_empty())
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

    /// Runs anything on the connection, within the deadline.
    pub async fn call<T>(
        &mut self,
        call: impl AsyncFnOnce(&tokio_postgres::Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T, DatabaseError> {
        let deadline = self.database.deadline;
        let connection = self.connection.as_ref().ok_or(DatabaseError::Silent(deadline))?;
        self.busy = true;
        let result = match tokio::time::timeout(deadline, call(&connection.client)).await {
            Ok(result) => result.map_err(DatabaseError::from),
            Err(_) => {
                self.database.target().cancel(connection);
                Err(DatabaseError::Silent(deadline))
            }
        };
        self.busy = false;
        if result.as_ref().is_err_and(DatabaseError::is_outage) {
            // The idle ones lead to the same server, and each would take a deadline to find out.
            self.connection.take().map(Object::take);
            self.database.pool.retain(|_, _| false);
        }
        result
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.in_transaction || self.busy {
            self.connection.take().map(Object::take);
        }
    }
}
