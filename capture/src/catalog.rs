//! Reading tables and their types from PostgreSQL's catalog. None of this needs our schema.

use std::collections::HashMap;

use graphpg_events_pg::{DatabaseError, Session};
use graphpg_events_shape::{Column, QualifiedName, Record, Type};
use postgres_types::Json;
use serde::Deserialize;

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Relation {
    pub oid: u32,
    pub name: QualifiedName,
    /// Its name as events store it.
    pub source: String,
    pub kind: RelationKind,
    pub may_add_triggers: bool,
}

/// `pg_class.relkind`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub(crate) enum RelationKind {
    #[serde(rename = "r")]
    Table,
    #[serde(rename = "p")]
    PartitionedTable,
    #[serde(rename = "v")]
    View,
    #[serde(rename = "m")]
    MaterializedView,
    #[serde(rename = "f")]
    ForeignTable,
    #[serde(other)]
    Other,
}

impl RelationKind {
    /// What to call a relation that cannot be captured, or nothing if it can be.
    pub(crate) fn uncapturable(self) -> Option<&'static str> {
        match self {
            Self::Table | Self::PartitionedTable => None,
            Self::View => Some("a view"),
            Self::MaterializedView => Some("a materialized view"),
            Self::ForeignTable => Some("a foreign table"),
            Self::Other => Some("not a table"),
        }
    }
}

/// A table's columns.
#[derive(Default)]
pub(crate) struct Layout {
    pub record: Record,
    /// The oids of the relations that it was read from: the table and its composite types.
    pub relations: Vec<u32>,
}

/// The relation that each name means, if any.
pub(crate) async fn find_relations<'a>(
    session: &mut Session,
    names: impl IntoIterator<Item = &'a QualifiedName>,
) -> Result<Vec<Option<Relation>>, DatabaseError> {
    let (schemas, names): (Vec<_>, Vec<_>) =
        names.into_iter().map(|name| (name.schema.as_deref(), name.name.as_str())).unzip();
    let rows = session.query(include_str!("sql/find_tables.sql"), &[&schemas, &names]).await?;
    let mut relations = Vec::new();
    for row in rows {
        let found: Option<Json<Relation>> = row.try_get("relation")?;
        relations.push(found.map(|Json(relation)| relation));
    }
    Ok(relations)
}

/// The relation that one name means, if any.
pub(crate) async fn find_relation(
    session: &mut Session,
    name: &QualifiedName,
) -> Result<Option<Relation>, DatabaseError> {
    Ok(find_relations(session, [name]).await?.pop().flatten())
}

/// The tables that Citus manages, each with the number of copies of its shards that would raise an event.
pub(crate) async fn copies_by_citus(
    session: &mut Session,
) -> Result<HashMap<u32, i64>, DatabaseError> {
    if session
        .query("SELECT WHERE to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL", &[])
        .await?
        .is_empty()
    {
        return Ok(HashMap::new());
    }
    let sql = "SELECT logicalrelid::oid AS relation, CASE repmodel WHEN 't' THEN 1 ELSE count(*) / count(DISTINCT shardid) END AS copies
        FROM pg_dist_partition JOIN pg_dist_shard USING (logicalrelid) JOIN pg_dist_placement USING (shardid) GROUP BY 1, repmodel";
    session
        .query(sql, &[])
        .await?
        .iter()
        .map(|row| Ok((row.try_get("relation")?, row.try_get("copies")?)))
        .collect()
}

/// The layouts of those of the tables that still exist, by oid.
pub(crate) async fn read_layouts(
    session: &mut Session,
    tables: Vec<u32>,
) -> Result<HashMap<u32, Layout>, DatabaseError> {
    let mut layouts = HashMap::new();
    for row in session.query(include_str!("sql/types.sql"), &[&tables]).await? {
        let Json::<Types>(types) = row.try_get("types")?;
        let mut relations: Vec<_> =
            types.0.values().filter_map(|entry| Some(entry.relation.as_ref()?.oid)).collect();
        relations.sort_unstable();
        if let Type::Composite(record) = types.resolve(row.try_get("row_type")?) {
            layouts.insert(row.try_get("relation")?, Layout { record, relations });
        }
    }
    Ok(layouts)
}

/// The types that a table uses, by oid.
#[derive(Deserialize)]
struct Types(HashMap<u32, Entry>);

#[derive(Deserialize)]
struct Entry {
    name: QualifiedName,
    base: Option<u32>,
    element: Option<u32>,
    has_cast: bool,
    labels: Option<Vec<String>>,
    relation: Option<RelationEntry>,
}

#[derive(Deserialize)]
struct RelationEntry {
    oid: u32,
    identity: String,
    width: i16,
    columns: Vec<ColumnEntry>,
}

#[derive(Deserialize)]
struct ColumnEntry {
    number: i16,
    name: String,
    /// A virtual generated column has none.
    r#type: Option<u32>,
    not_null: bool,
}

impl Types {
    /// Follows the order in which `to_json` decides.
    fn resolve(&self, oid: u32) -> Type {
        use postgres_types::Type as Pg;
        match self.0.get(&oid) {
            Some(Entry { base: Some(base), .. }) => self.resolve(*base),
            Some(Entry { element: Some(element), .. }) => {
                Type::Array(Box::new(self.resolve(*element)))
            }
            Some(Entry { relation: Some(relation), name, .. }) => {
                Type::Composite(self.record(name, relation))
            }
            Some(Entry { has_cast: true, .. }) => Type::Json,
            Some(Entry { labels: Some(labels), name, .. }) => {
                Type::Enum { name: name.clone(), labels: labels.clone() }
            }
            _ => match Pg::from_oid(oid) {
                Some(Pg::BOOL) => Type::Boolean,
                Some(Pg::INT2 | Pg::INT4) => Type::Integer,
                Some(Pg::FLOAT4 | Pg::FLOAT8) => Type::Float,
                Some(Pg::INT8 | Pg::NUMERIC) => Type::Digits,
                Some(Pg::TIMESTAMPTZ) => Type::Timestamptz,
                Some(Pg::BYTEA) => Type::Bytea,
                Some(Pg::JSON | Pg::JSONB) => Type::Json,
                _ => Type::Text,
            },
        }
    }

    fn record(&self, name: &QualifiedName, relation: &RelationEntry) -> Record {
        let columns =
            relation.columns.iter().map(|ColumnEntry { number, name, r#type, not_null }| Column {
                names: vec![name.clone()],
                number: Some(*number),
                is_guess: false,
                nullable: !not_null,
                r#type: r#type.map_or(Type::Virtual, |oid| self.resolve(oid)),
            });
        let RelationEntry { identity, width, .. } = relation;
        Record {
            names: vec![name.clone()],
            identity: identity.clone(),
            width: *width,
            columns: columns.collect(),
        }
    }
}
