//! The captured tables' columns, kept fresh and remembered in `layout`.

use std::collections::HashMap;
use std::sync::Arc;

use graphpg_events_pg::{Database, DatabaseError, Session};
use graphpg_events_shape::body::Table;
use graphpg_events_shape::{Plan, QualifiedName, Record, Rules};
use parking_lot::Mutex;
use postgres_types::Json;

use crate::catalog::{find_relations, read_record};
use crate::{CaptureSettings, Trigger};

/// Shared by every Dispatcher.
pub struct Layouts {
    database: Database,
    settings: Arc<CaptureSettings>,
    /// By trigger and table: waiting events can be from a table that the trigger has since left.
    known: Mutex<HashMap<(String, String), Arc<Known>>>,
}

struct Known {
    stamp: String,
    relations: Vec<u32>,
    table: Arc<Table>,
}

impl Layouts {
    pub fn new(database: Database, settings: Arc<CaptureSettings>) -> Self {
        Self { database, settings, known: Mutex::default() }
    }

    /// How to shape a trigger's changes to `source`, as the catalog stands now. Asking after a
    /// claim covers every migration that its events can have seen.
    pub async fn current(&self, trigger: &str, source: &str) -> Result<Arc<Table>, DatabaseError> {
        let key = (trigger.to_owned(), source.to_owned());
        let name: QualifiedName = source.parse().unwrap_or_default();
        let known = self.known.lock().get(&key).cloned();
        let mut relations = known.as_ref().map(|known| known.relations.clone()).unwrap_or_default();
        let mut session = self.database.session().await?;
        loop {
            let sql = "SELECT @schema@.layout_stamp($1::name, $2::name, $3)";
            let stamp: String =
                session.query_one(sql, &[&name.schema, &name.name, &relations]).await?.get(0);
            if let Some(known) = known.as_ref().filter(|known| known.stamp == stamp) {
                return Ok(known.table.clone());
            }
            let (record, parts) = remember(&mut session, &name, source).await?;
            // The stamp must be of the right relations, and older than the record.
            if parts == relations {
                let trigger = self.settings.triggers.iter().find(|known| known.name == trigger);
                let table = Arc::new(table(name, &record, &self.settings.rules, trigger));
                table.plan.clashes.iter().for_each(|clash| tracing::warn!("{source}: {clash}"));
                self.known
                    .lock()
                    .insert(key, Arc::new(Known { stamp, relations, table: table.clone() }));
                return Ok(table);
            }
            relations = parts;
        }
    }
}

/// How a trigger's changes to `source` are shaped, or those to its own table. Writes nothing.
pub async fn describe(
    database: &Database,
    rules: &Rules,
    trigger: &Trigger,
    source: Option<&str>,
) -> Result<Option<Table>, DatabaseError> {
    let mut session = database.session().await?;
    let source = match source {
        Some(source) => source.to_owned(),
        None => match find_relations(&mut session, [&trigger.table]).await?.pop().flatten() {
            Some(relation) => relation.source,
            None => return Ok(None),
        },
    };
    let name = source.parse().unwrap_or_default();
    let recalled = recall(&mut session, &name, &source).await?;
    Ok(Some(table(name, &recalled.record, rules, Some(trigger))))
}

fn table(name: QualifiedName, record: &Record, rules: &Rules, trigger: Option<&Trigger>) -> Table {
    let projection = trigger.map(|trigger| trigger.projection.clone()).unwrap_or_default();
    Table::new(name, Plan::new(record, rules, &projection))
}

pub(crate) struct Recalled {
    pub record: Record,
    relations: Vec<u32>,
    stored: Option<Record>,
}

/// The table of this name, or the one that had it last, with all that is remembered of it.
pub(crate) async fn recall(
    session: &mut Session,
    name: &QualifiedName,
    source: &str,
) -> Result<Recalled, DatabaseError> {
    let (mut last_relation, mut stored) = (None, None);
    if session.has_schema().await? {
        let sql = "SELECT relation::oid, columns FROM @schema@.layout WHERE source = $1";
        if let Some(row) = session.query(sql, &[&source]).await?.pop() {
            (last_relation, stored) =
                (Some(row.get(0)), Some(row.try_get::<_, Json<Record>>(1)?.0));
        }
    }
    let named = find_relations(session, [name]).await?.pop().flatten().map(|relation| relation.oid);
    let fresh = match named.or(last_relation) {
        Some(relation) => read_record(session, relation).await?,
        None => None,
    };
    let (mut record, relations) = match (fresh, &stored) {
        (Some((mut record, relations)), Some(stored)) => {
            record.remember(stored);
            (record, relations)
        }
        (fresh, stored) => {
            fresh.unwrap_or_else(|| (stored.clone().unwrap_or_default(), Vec::new()))
        }
    };
    if !record.names.contains(name) {
        record.names.push(name.clone());
    }
    Ok(Recalled { record, relations, stored })
}

/// [`recall`], which also stores what it learns.
pub(crate) async fn remember(
    session: &mut Session,
    name: &QualifiedName,
    source: &str,
) -> Result<(Record, Vec<u32>), DatabaseError> {
    let Recalled { record, relations, stored } = recall(session, name, source).await?;
    if stored.is_some_and(|stored| stored != record) {
        let sql = "UPDATE @schema@.layout SET columns = $2 WHERE source = $1";
        session.query(sql, &[&source, &serde_json::json!(record)]).await?;
    }
    Ok((record, relations))
}
