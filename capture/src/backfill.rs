//! Queueing a table's existing rows, a range of its primary key at a time. Each range commits
//! together with the note of how far it got, so an interrupted backfill queues no row twice.

use graphpg_events_pg::sql::{identifier, literal};
use graphpg_events_pg::{Database, DatabaseError, Session};
use graphpg_events_shape::QualifiedName;
use postgres_types::Json;
use sha2::{Digest, Sha256};

use crate::catalog::{Relation, RelationKind, copies_by_citus, find_relation};
use crate::trigger::Trigger;

const ROWS_PER_TRANSACTION: i64 = 2000;

#[derive(Debug, thiserror::Error)]
pub enum BackfillError {
    #[error(transparent)]
    Database(#[from] DatabaseError),
    #[error("table {0} does not exist: correct the trigger's `table`")]
    NoTable(QualifiedName),
    #[error("table {0} has no primary key, which a backfill walks by: add one")]
    NoPrimaryKey(QualifiedName),
    #[error("cannot read every row of {0}: {1}")]
    Unreadable(QualifiedName, DatabaseError),
    #[error(
        "this role cannot lock the rows of {0}, so an old copy of one could be sent after a change to it: \
         run GRANT UPDATE ON {0} TO the role"
    )]
    MayNotLock(QualifiedName),
    #[error(
        "the trigger's `when` keeps some rows from tenants, and a backfill cannot apply it: say which rows they may get \
         with --where, or pass `--where true` for all"
    )]
    NeedsCondition,
}

#[derive(serde::Deserialize)]
struct KeyColumn {
    name: String,
    r#type: String,
    /// The quoted name of the schema that has the operators by which its index is ordered.
    operators_in: String,
}

pub struct Backfill {
    database: Database,
    trigger: Trigger,
    table: Relation,
    primary_key: Vec<KeyColumn>,
    condition: String,
    condition_hash: String,
    locks_rows: bool,
    /// PostgreSQL's estimate of the rows in the table.
    pub estimate: u64,
    /// Rows looked at, also by earlier runs.
    pub seen: u64,
    /// Rows that this run has queued.
    pub queued: u64,
}

/// Backfills of one trigger are told apart by this.
pub(crate) fn hash_of_condition(condition: Option<&str>) -> String {
    hex::encode(Sha256::digest(condition.unwrap_or("true")))
}

impl Backfill {
    /// Checks the table and the condition, and picks up an unfinished backfill with the same one.
    pub async fn open(
        database: &Database,
        trigger: &Trigger,
        condition: Option<&str>,
    ) -> Result<Self, BackfillError> {
        let mut session = database.session().await?;
        let table = find_relation(&mut session, &trigger.table).await?;
        let table = table.ok_or_else(|| BackfillError::NoTable(trigger.table.clone()))?;
        let row = session.query_one(include_str!("sql/primary_key.sql"), &[&table.oid]).await?;
        let Json::<Vec<KeyColumn>>(primary_key) = row.get("columns");
        if primary_key.is_empty() {
            return Err(BackfillError::NoPrimaryKey(table.name));
        }
        // Citus cannot lock rows in several shards with one query.
        let is_distributed = copies_by_citus(&mut session).await?.contains_key(&table.oid);
        let locks_rows = !trigger.ordered_by.is_empty() && !is_distributed;
        if locks_rows && !row.get::<_, bool>("may_lock_rows") {
            return Err(BackfillError::MayNotLock(table.name));
        }
        if trigger.send.is_some() && trigger.conditions().next().is_some() && condition.is_none() {
            return Err(BackfillError::NeedsCondition);
        }
        let condition_hash = hash_of_condition(condition);
        let condition = condition.unwrap_or("true");
        let mut backfill = Self {
            database: database.clone(),
            trigger: trigger.clone(),
            table,
            primary_key,
            condition: condition.into(),
            condition_hash,
            locks_rows,
            estimate: row.get::<_, i64>("estimate").unsigned_abs(),
            seen: 0,
            queued: 0,
        };
        drop(session);

        loop {
            match backfill.start().await {
                // A migration holds the table, or the server is still at work for a run that was killed.
                Err(BackfillError::Database(cause) | BackfillError::Unreadable(_, cause))
                    if cause.is_lock_timeout() => {}
                result => return result.map(|()| backfill),
            }
        }
    }

    /// Tries the condition, and reads how far earlier runs got.
    async fn start(&mut self) -> Result<(), BackfillError> {
        let mut session = self.database.session().await?;
        self.begin(&mut session).await?;
        let trial = format!("SELECT FROM {} WHERE ({}\n) LIMIT 0", self.rows(), self.condition);
        session
            .query_verbatim(&trial, &[])
            .await
            .map_err(|cause| BackfillError::Unreadable(self.trigger.table.clone(), cause))?;
        let sql = "INSERT INTO @schema@.backfill AS b (name, condition_hash) VALUES ($1, $2)
                   ON CONFLICT (name, condition_hash) DO UPDATE SET name = b.name RETURNING rows_seen";
        let row = session.query_one(sql, &[&self.trigger.name, &self.condition_hash]).await?;
        self.seen = row.get::<_, i64>("rows_seen").unsigned_abs();
        Ok(session.commit().await?)
    }

    /// Queues one range, and returns whether there may be another.
    pub async fn advance(&mut self) -> Result<bool, BackfillError> {
        match self.queue_range().await {
            // The application holds one of the rows, and must never be the one to give way.
            Err(error) if error.is_lock_timeout() => Ok(true),
            result => Ok(result?),
        }
    }

    async fn queue_range(&mut self) -> Result<bool, DatabaseError> {
        let mut session = self.database.session().await?;
        self.begin(&mut session).await?;
        let (name, hash) = (&self.trigger.name, &self.condition_hash);
        let sql = "SELECT last_key, rows_seen FROM @schema@.backfill WHERE name = $1 AND condition_hash = $2 FOR UPDATE";
        let Some(state) = session.query(sql, &[name, hash]).await?.pop() else { return Ok(false) };

        let key = self.key_columns().join(", ");
        let after = self.key_bound(">", state.get("last_key"));
        let last = format!(
            "SELECT ARRAY[{}] AS last_key FROM (SELECT {key} FROM {} WHERE {after} ORDER BY {key} OFFSET {} LIMIT 1) r",
            self.key_columns()
                .iter()
                .map(|column| format!("concat({column})"))
                .collect::<Vec<_>>()
                .join(", "),
            self.rows(),
            ROWS_PER_TRANSACTION - 1,
        );
        let last: Option<Vec<String>> =
            session.query_verbatim(&last, &[]).await?.pop().map(|row| row.get("last_key"));
        let range = format!("{after} AND {}", self.key_bound("<=", last.clone()));
        let queue = self.queue_statement(&mut session, &range).await?;
        let queued: i64 =
            session.query_verbatim(&queue, &[]).await?.first().map_or(0, |row| row.get("count"));

        let seen = state.get::<_, i64>("rows_seen") + ROWS_PER_TRANSACTION;
        let sql = match last {
            Some(_) => "UPDATE @schema@.backfill SET last_key = $3, rows_seen = $4",
            None => "DELETE FROM @schema@.backfill",
        };
        let sql =
            format!("{sql} WHERE name = $1 AND condition_hash = $2 RETURNING @schema@.wake()");
        session.query(&sql, &[name, hash, &last, &seen]).await?;
        session.commit().await?;
        self.seen = seen.unsigned_abs();
        self.queued += queued.unsigned_abs();
        Ok(last.is_some())
    }

    async fn begin(&self, session: &mut Session) -> Result<(), DatabaseError> {
        session.begin().await?;
        session.run_script(include_str!("sql/backfill_settings.sql")).await?;
        let sql = "SELECT set_config('search_path', concat_ws(', ', nullif(current_setting('search_path'), ''), $1), true)";
        // An extension's type is compared by the extension's operators, wherever those are.
        let mut schemas = vec![identifier(self.database.schema())];
        let operators = self.primary_key.iter().map(|column| column.operators_in.clone());
        schemas.extend(operators.filter(|schema| schema != "pg_catalog"));
        session.query(sql, &[&schemas.join(", ")]).await.map(drop)
    }

    /// The rows that the trigger sees, as `new`: an inheritance child's are not among them.
    fn rows(&self) -> String {
        format!(
            "{} {} new",
            if self.table.kind == RelationKind::PartitionedTable { "" } else { "ONLY" },
            self.table.source
        )
    }

    fn key_columns(&self) -> Vec<String> {
        self.primary_key.iter().map(|column| identifier(&column.name)).collect()
    }

    fn key_bound(&self, comparison: &str, key: Option<Vec<String>>) -> String {
        let Some(key) = key else { return "true".into() };
        let typed = key
            .iter()
            .zip(&self.primary_key)
            .map(|(value, KeyColumn { r#type, .. })| format!("{}::{type}", literal(value)));
        format!(
            "({}) {comparison} ({})",
            self.key_columns().join(", "),
            typed.collect::<Vec<_>>().join(", ")
        )
    }

    async fn queue_statement(
        &self,
        session: &mut Session,
        range: &str,
    ) -> Result<String, DatabaseError> {
        let trigger = &self.trigger;
        let mut settings = trigger.settings_as_json();
        settings["name"] = trigger.name.clone().into();
        settings["source"] = self.table.source.clone().into();
        let sql = "SELECT * FROM @schema@.reading_sql($1, $2)";
        let reading = session.query_one(sql, &[&settings, &self.table.oid]).await?;
        let (json, key, tenant): (&str, &str, &str) =
            (reading.try_get("stored")?, reading.try_get("key")?, reading.try_get("tenant")?);

        // Without the lock, a row could be queued as it was before a change that is numbered earlier.
        let lock = if self.locks_rows { "FOR SHARE" } else { "" };
        let rows = format!(
            r#"(SELECT clock_timestamp() AS at, {key} AS key, {tenant} AS tenant, '{{"op":"backfill","new":' || {json} || '}}' AS content
                FROM (SELECT * FROM {} WHERE {range} AND ({}
                ) ORDER BY {} {lock}) r OFFSET 0) found"#,
            self.rows(),
            self.condition,
            self.key_columns().join(", "),
        );
        let (name, source) = (literal(&trigger.name), literal(&self.table.source));
        let schema = identifier(self.database.schema());
        Ok(match &trigger.send {
            Some(send) => format!(
                "SELECT count({schema}.send_change({name}, {source}, tenant, {}, 'backfill', key, content))
                 FROM {rows} WHERE octet_length(tenant) BETWEEN 1 AND 512",
                literal(&send.event_type),
            ),
            None => format!(
                "WITH queued AS (
                    INSERT INTO {schema}.event (id, created_at, deliver_at, trigger_name, source, content, order_key, order_seq)
                    SELECT {schema}.new_id(at), at, at, {name}, {source}, content, {schema}.key_hash({name}, key),
                        CASE WHEN key IS NOT NULL THEN {schema}.next_value('order_seq') END
                    FROM {rows} RETURNING 1)
                 SELECT count(*) FROM queued"
            ),
        })
    }
}
