//! What a release's schema consists of.

#[derive(Debug, Clone, Copy)]
pub struct Schema {
    /// The release that this schema belongs to. It never replaces a later release's functions.
    pub release: &'static str,
    pub migrations: &'static [Migration],
    /// Files of `CREATE FUNCTION` statements. Each statement starts a line, and each comment has
    /// its lines to itself.
    pub function_files: &'static [&'static str],
    /// Indexes that are built after the migrations have committed. The functions must give the
    /// right results without them.
    pub indexes: &'static [Index],
}

#[derive(Debug, Clone, Copy)]
pub struct Migration {
    pub number: i32,
    /// The oldest release that can still run once this is applied.
    pub oldest_release: &'static str,
    /// The tables of earlier releases that it alters, in the order in which writers lock them.
    pub locks: &'static [&'static str],
    /// These run in one transaction, with the schema as their `search_path`.
    pub statements: &'static str,
}

/// An index is known by its name, so one that changes needs a new name.
#[derive(Debug, Clone, Copy)]
pub struct Index {
    pub name: &'static str,
    pub table: &'static str,
    /// What follows the table's name in `CREATE INDEX`, such as `(created_at) WHERE ready`.
    pub definition: &'static str,
    /// An earlier index, which is dropped once this one is built.
    pub replaces: Option<&'static str>,
}

impl Schema {
    pub fn latest_migration(&self) -> i32 {
        self.migrations.last().map_or(0, |migration| migration.number)
    }
}

/// The numbers of a release such as `0.10.2`, which compare as releases do.
pub(super) fn release_numbers(release: &str) -> Vec<u64> {
    release.split(['.', '-']).map_while(|number| number.parse().ok()).collect()
}
