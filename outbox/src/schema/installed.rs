//! The schema that a database has, and how it compares with a release's.

use std::collections::{BTreeMap, BTreeSet};

use graphpg_events_pg::{DatabaseError, Session};
use postgres_types::Json;
use serde::Deserialize;

use super::definition::{Index, Schema, release_numbers};
use super::functions::{CHECKSUM_PREFIX, Function};

/// Whether our schema is there at all. Asking needs no rights on it.
pub async fn is_installed(session: &mut Session) -> Result<bool, DatabaseError> {
    let sql = "SELECT FROM pg_proc JOIN pg_namespace n ON n.oid = pronamespace
               WHERE proname = 'access_levels' AND nspname = $1::name";
    let schema = session.schema().to_owned();
    Ok(!session.query(sql, &[&schema]).await?.is_empty())
}

/// Whether the schema has a table or an index of each of these names.
pub async fn has_relations(session: &mut Session, names: &[&str]) -> Result<bool, DatabaseError> {
    let sql = "SELECT FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
               WHERE relname = ANY ($1::name[]) AND nspname = $2::name";
    let schema = session.schema().to_owned();
    Ok(session.query(sql, &[&names.to_vec(), &schema]).await?.len() == names.len())
}

/// Whether the tables have their keys, which a restore adds only after it has loaded every row.
pub async fn has_keys(session: &mut Session) -> Result<bool, DatabaseError> {
    let keys = [
        "capture_pkey",
        "endpoint_pkey",
        "event_pkey",
        "instance_pkey",
        "layout_pkey",
        "message_pkey",
    ];
    has_relations(session, &keys).await
}

#[derive(Debug, Deserialize)]
pub struct InstalledSchema {
    pub migration: i32,
    /// The release that installed the functions.
    pub release: String,
    /// The oldest release that can run on it.
    pub oldest_release: String,
    /// The `delivery.notify` that `wake()` was defined for.
    pub notify: String,
    /// Emptying the tables, or loading a dump of only the schema or only the data, makes this false.
    /// The fields above then mean nothing.
    pub has_one_version: bool,
    /// Whether every role may call its functions, as after a restore without rights.
    pub has_loose_rights: bool,
    /// Whether an upgrade has retired something that is not dropped yet.
    pub has_retired: bool,
    checksums: BTreeSet<String>,
    /// Each index's name, and whether the index is valid.
    indexes: BTreeMap<String, bool>,
}

impl InstalledSchema {
    /// Returns nothing if the schema is not installed.
    pub async fn read(session: &mut Session) -> Result<Option<Self>, DatabaseError> {
        if !is_installed(session).await? {
            return Ok(None);
        }
        let schema = session.schema().to_owned();
        let row =
            session.query_one(include_str!("installed.sql"), &[&CHECKSUM_PREFIX, &schema]).await?;
        let Json(installed) = row.try_get("installed")?;
        Ok(Some(installed))
    }

    /// Whether the release of `schema` may run on this.
    pub fn accepts(&self, schema: &Schema) -> bool {
        release_numbers(schema.release) >= release_numbers(&self.oldest_release)
    }

    /// Whether a later release than that of `schema` installed this, so that it must be left alone.
    pub fn is_newer_than(&self, schema: &Schema) -> bool {
        self.migration > schema.latest_migration()
            || release_numbers(&self.release) > release_numbers(schema.release)
    }

    /// Whether it lacks a migration of `schema`, or its functions differ.
    pub fn is_behind(&self, schema: &Schema) -> bool {
        let wanted: BTreeSet<_> = schema.functions().iter().map(Function::checksum).collect();
        !self.is_newer_than(schema)
            && (self.migration < schema.latest_migration() || self.checksums != wanted)
    }

    pub fn has_valid_index(&self, name: &str) -> bool {
        self.indexes.get(name) == Some(&true)
    }

    /// The indexes of `schema` that it lacks, or that have yet to replace an earlier one. A newer
    /// release may have dropped them on purpose.
    pub fn unfinished_indexes(&self, schema: &Schema) -> Vec<Index> {
        if self.is_newer_than(schema) {
            return Vec::new();
        }
        let is_unfinished = |index: &Index| {
            !self.has_valid_index(index.name)
                || index.replaces.is_some_and(|earlier| self.indexes.contains_key(earlier))
        };
        schema.indexes.iter().copied().filter(is_unfinished).collect()
    }
}
