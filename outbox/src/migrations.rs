//! The numbered migrations of the schema. A released one is never edited: add the next.

use graphpg_events_pg::sql::{dollar_quoted, fill, identifier, literal};

/// This build's release.
pub const RELEASE: &str = env!("CARGO_PKG_VERSION");

#[derive(Debug, Clone, Copy)]
pub struct Migration {
    pub number: i32,
    /// The oldest release that can still run once this is applied.
    pub oldest_release: &'static str,
    /// Runs with the schema as its `search_path`.
    pub statements: &'static str,
}

pub const MIGRATIONS: &[Migration] = &[Migration {
    number: 1,
    oldest_release: "0.1.0",
    statements: concat!(
        include_str!("../migrations/0001/tables.sql"),
        include_str!("../migrations/0001/claim.sql"),
        include_str!("../migrations/0001/record.sql"),
        include_str!("../migrations/0001/backlog.sql"),
        include_str!("../migrations/0001/sweep.sql"),
        include_str!("../migrations/0001/schedules.sql"),
        include_str!("../migrations/0001/messages.sql"),
        include_str!("../migrations/0001/endpoints.sql"),
        include_str!("../migrations/0001/capture.sql"),
        include_str!("../migrations/0001/install.sql"),
        include_str!("../migrations/0001/access.sql"),
    ),
}];

impl Migration {
    /// One statement that applies this migration to a schema, unless it has been applied.
    pub fn script(&self, schema: &str) -> String {
        let body = fill(
            include_str!("migrate.sql"),
            &[
                ("name", &literal(schema)),
                ("path", &literal(&identifier(schema))),
                ("number", &self.number.to_string()),
                ("oldest_release", &literal(self.oldest_release)),
                ("statements", &dollar_quoted(&format!("\n{}", self.statements))),
            ],
        );
        format!("DO {};\n", dollar_quoted(&format!("\n{body}")))
    }
}

/// Whether this build may run on a schema that records `oldest_release`.
pub fn accepts_this_release(oldest_release: &str) -> bool {
    let numbers = |release: &str| -> Vec<u64> {
        release.split(['.', '-']).map_while(|number| number.parse().ok()).collect()
    };
    numbers(RELEASE) >= numbers(oldest_release)
}
