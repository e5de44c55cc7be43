//! The captured tables' layouts: the columns that each has now, and every name that they have had.
//! The catalog gives the first, and the table `layout` remembers the second.

use std::collections::HashMap;
use std::sync::Arc;

use graphpg_events_outbox::schema::has_relations;
use graphpg_events_pg::{Database, DatabaseError, Session};
use graphpg_events_shape::body::Table;
use graphpg_events_shape::{KeyColumns, Plan, QualifiedName, Record, Rules};
use parking_lot::Mutex;
use postgres_types::Json;

use crate::catalog::{Layout, Relation, find_relation, read_layouts};
use crate::settings::CaptureSettings;
use crate::trigger::Trigger;

/// A cache of how to shape each trigger's changes, which every Dispatcher shares.
pub struct Layouts {
    database: Database,
    settings: Arc<CaptureSettings>,
    cache: Mutex<HashMap<Origin, Cached>>,
}

/// Waiting events can be from a table that their trigger has since left, so both count.
#[derive(PartialEq, Eq, Hash)]
struct Origin {
    trigger: String,
    source: String,
}

#[derive(Clone)]
struct Cached {
    /// What `layout_stamp` returned for `relations`. The entry is good while that stays the same.
    stamp: String,
    relations: Vec<u32>,
    /// What `table_version` returned just before the stamp was last checked.
    version: Option<i32>,
    table: Arc<Table>,
}

impl Layouts {
    pub fn new(database: Database, settings: Arc<CaptureSettings>) -> Self {
        Self { database, settings, cache: Mutex::default() }
    }

    /// Does what [`Self::current`] does, but asks nothing if the table had this `version` the last time too.
    pub async fn current_at(
        &self,
        trigger: &str,
        source: &str,
        version: Option<i32>,
    ) -> Result<Arc<Table>, DatabaseError> {
        let origin = Origin { trigger: trigger.into(), source: source.into() };
        // The version does not cover the composite types of the table's columns.
        let is_current = |cached: &&Cached| {
            version.is_some() && cached.version == version && cached.relations.len() == 1
        };
        if let Some(cached) = self.cache.lock().get(&origin).filter(is_current) {
            return Ok(cached.table.clone());
        }
        let table = self.current(trigger, source).await?;
        if let Some(cached) =
            self.cache.lock().get_mut(&origin).filter(|cached| Arc::ptr_eq(&cached.table, &table))
        {
            cached.version = version;
        }
        Ok(table)
    }

    /// How to shape a trigger's changes to `source`, as the catalog stands now. Asking after a
    /// claim covers every migration that its events can have seen.
    pub async fn current(&self, trigger: &str, source: &str) -> Result<Arc<Table>, DatabaseError> {
        let origin = Origin { trigger: trigger.into(), source: source.into() };
        let name: QualifiedName = source.parse().unwrap_or_default();
        let cached = self.cache.lock().get(&origin).cloned();
        let mut relations =
            cached.as_ref().map(|cached| cached.relations.clone()).unwrap_or_default();
        let mut session = self.database.session().await?;
        loop {
            let sql = "SELECT @schema@.layout_stamp($1::name, $2::name, $3) AS stamp";
            let row = session.query_one(sql, &[&name.schema, &name.name, &relations]).await?;
            let stamp: String = row.try_get("stamp")?;
            if let Some(cached) = &cached
                && cached.stamp == stamp
            {
                return Ok(cached.table.clone());
            }
            let layout = remember(&mut session, &name, source).await?;
            // The stamp must be of the right relations, and must be taken before they are read.
            if layout.relations != relations {
                relations = layout.relations;
                continue;
            }
            let trigger = self.settings.triggers.iter().find(|known| known.name == trigger);
            let table = Arc::new(table(name, &layout.record, &self.settings.rules, trigger));
            for clash in &table.plan.clashes {
                tracing::warn!("{source}: {clash}");
            }
            self.cache
                .lock()
                .insert(origin, Cached { stamp, relations, version: None, table: table.clone() });
            return Ok(table);
        }
    }
}

/// How a trigger's changes to `source` are shaped, or those to its own table. It writes nothing.
pub async fn describe(
    database: &Database,
    rules: &Rules,
    trigger: &Trigger,
    source: Option<&str>,
) -> Result<Option<Table>, DatabaseError> {
    let mut session = database.session().await?;
    let source = match source {
        Some(source) => source.to_owned(),
        None => match find_relation(&mut session, &trigger.table).await? {
            Some(relation) => relation.source,
            None => match copied_source(&mut session, &trigger.table).await? {
                Some(source) => source,
                None => return Ok(None),
            },
        },
    };
    let name = source.parse().unwrap_or_default();
    let recalled = recall(&mut session, &name, &source).await?;
    Ok(Some(table(name, &recalled.layout.record, rules, Some(trigger))))
}

/// At a home, the name of a table that only the shards have.
async fn copied_source(
    session: &mut Session,
    table: &QualifiedName,
) -> Result<Option<String>, DatabaseError> {
    if !has_relations(session, &["layout"]).await? {
        return Ok(None);
    }
    let sql = "SELECT source FROM @schema@.layout, parse_ident(source) parts
        WHERE relation::oid = 0 AND parts[2] = $2 AND parts[1] = coalesce($1, parts[1]) ORDER BY source LIMIT 1";
    Ok(session
        .query(sql, &[&table.schema, &table.name])
        .await?
        .pop()
        .map(|row| row.try_get("source"))
        .transpose()?)
}

/// A worker of Citus installs and examines no trigger, but must follow its tables' columns all the same.
pub(crate) async fn remember_for_worker(
    session: &mut Session,
    triggers: &[Trigger],
    tables: &[Option<Relation>],
) -> Result<(), DatabaseError> {
    for (trigger, table) in triggers.iter().zip(tables) {
        if let Some(Relation { oid, name, source, .. }) = table {
            session
                .query("SELECT @schema@.note_layout($1, $2, $3)", &[&trigger.name, source, oid])
                .await?;
            remember(session, name, source).await?;
        }
    }
    Ok(())
}

fn table(name: QualifiedName, record: &Record, rules: &Rules, trigger: Option<&Trigger>) -> Table {
    let projection = trigger.map(|trigger| trigger.projection.clone()).unwrap_or_default();
    // Tenants get an included column under the name in the file, even after a rename.
    let for_tenants = trigger.filter(|trigger| trigger.send.is_some());
    let record =
        record.with_names_kept(for_tenants.and_then(Trigger::included).unwrap_or_default());
    let format = trigger.map(|trigger| trigger.format).unwrap_or_default();
    let mut table = Table::new(name, Plan::new(&record, &format.rules(rules), &projection));
    if let Some(trigger) = trigger {
        table.key_columns = KeyColumns::new(&trigger.ordered_by, &record, &table.plan);
    }
    table
}

struct Recalled {
    layout: Layout,
    /// What the table `layout` holds, if it has a row for this table.
    stored: Option<Record>,
}

/// Reads the table of this name, or the one that had the name last, and adds what is remembered of it.
async fn recall(
    session: &mut Session,
    name: &QualifiedName,
    source: &str,
) -> Result<Recalled, DatabaseError> {
    let (mut relation, mut stored) = (None, None);
    if has_relations(session, &["layout"]).await? {
        let sql = "SELECT relation::oid, columns FROM @schema@.layout WHERE source = $1";
        if let Some(row) = session.query(sql, &[&source]).await?.pop() {
            let Json::<Record>(record) = row.try_get("columns")?;
            stored = Some(record);
            relation = Some(row.try_get("relation")?);
        }
    }
    if let Some(named) = find_relation(session, name).await? {
        relation = Some(named.oid);
    }
    let fresh = match relation {
        Some(relation) => read_layouts(session, vec![relation]).await?.remove(&relation),
        None => None,
    };
    Ok(Recalled { layout: merge(name, fresh, stored.as_ref()), stored })
}

/// Does what [`recall`] does for many tables at once, and returns their columns by oid.
pub(crate) async fn recall_tables<'a>(
    session: &mut Session,
    tables: impl Iterator<Item = &'a Relation>,
) -> Result<HashMap<u32, Record>, DatabaseError> {
    let mut stored = HashMap::<String, Record>::new();
    if has_relations(session, &["layout"]).await? {
        for row in session.query("SELECT source, columns FROM @schema@.layout", &[]).await? {
            stored.insert(row.try_get("source")?, row.try_get::<_, Json<_>>("columns")?.0);
        }
    }
    let tables = Vec::from_iter(tables);
    let mut fresh = read_layouts(session, tables.iter().map(|table| table.oid).collect()).await?;
    let mut records = HashMap::new();
    for table in tables {
        if let Some(layout) = fresh.remove(&table.oid) {
            records.insert(
                table.oid,
                merge(&table.name, Some(layout), stored.get(&table.source)).record,
            );
        }
    }
    Ok(records)
}

fn merge(name: &QualifiedName, fresh: Option<Layout>, stored: Option<&Record>) -> Layout {
    let mut layout = match (fresh, stored) {
        (Some(mut fresh), Some(stored)) => {
            fresh.record.remember(stored);
            fresh
        }
        (Some(fresh), None) => fresh,
        (None, stored) => {
            Layout { record: stored.cloned().unwrap_or_default(), relations: Vec::new() }
        }
    };
    if !layout.record.names.contains(name) {
        layout.record.names.push(name.clone());
    }
    layout
}

/// Does what [`recall`] does, and stores what it has learnt.
pub(crate) async fn remember(
    session: &mut Session,
    name: &QualifiedName,
    source: &str,
) -> Result<Layout, DatabaseError> {
    let Recalled { layout, stored } = recall(session, name, source).await?;
    if stored.is_some_and(|stored| stored != layout.record) {
        let sql = "UPDATE @schema@.layout SET columns = $2 WHERE source = $1";
        session.query(sql, &[&source, &serde_json::json!(layout.record)]).await?;
    }
    Ok(layout)
}
