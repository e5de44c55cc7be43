//! The statement that installs or upgrades the schema.

use graphpg_events_pg::sql::{dollar_quoted, fill, identifier, literal, text_array};

use super::definition::{Index, Schema, release_numbers};
use super::functions::{CHECKSUM_PREFIX, without_comments};

impl Schema {
    /// One statement that brings the schema `name` up to this one. It is valid in a transaction, and
    /// so it blocks writers while it builds an index.
    pub fn script(&self, name: &str) -> String {
        let create_index = |index: &Index| {
            format!("CREATE INDEX {} ON {} {}", index.name, index.table, index.definition)
        };
        let body = fill(
            &without_comments(include_str!("../../schema/upgrade.sql")),
            &[
                ("name", &literal(name)),
                ("path", &literal(&identifier(name))),
                ("release", &literal(self.release)),
                ("release_numbers", &format!("ARRAY{:?}", release_numbers(self.release))),
                ("latest_migration", &self.latest_migration().to_string()),
                ("migrations", &self.migration_rows()),
                ("functions", &self.function_rows()),
                ("checksum_prefix", &literal(CHECKSUM_PREFIX)),
                ("objects", &without_comments(include_str!("../../schema/objects.sql"))),
                ("index_names", &text_array(self.indexes.iter().map(|index| index.name))),
                ("index_statements", &text_array(self.indexes.iter().map(create_index))),
                (
                    "replaced_indexes",
                    &text_array(self.indexes.iter().filter_map(|index| index.replaces)),
                ),
            ],
        );
        format!("DO {};\n", dollar_quoted(&format!("\n{body}")))
    }

    fn migration_rows(&self) -> String {
        let rows = self.migrations.iter().map(|migration| {
            let statements =
                dollar_quoted(&format!("\n{}", without_comments(migration.statements)));
            format!("\n({}, {}, {statements})", migration.number, literal(migration.oldest_release))
        });
        rows.collect::<Vec<_>>().join(",")
    }

    fn function_rows(&self) -> String {
        let rows = self.functions().into_iter().map(|function| {
            let statement = dollar_quoted(&format!("\n{}\n", function.statement));
            format!(
                "\n({}, {}, {statement})",
                literal(&function.name),
                literal(&function.checksum())
            )
        });
        rows.collect::<Vec<_>>().join(",")
    }
}
