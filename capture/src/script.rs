//! The DDL that `graphpg-events sql` prints, for a migration tool to apply.

use graphpg_events_outbox::schema::without_comments;
use graphpg_events_pg::sql::{dollar_quoted, fill, identifier, literal, text_array};

use crate::definition::{Definition, condition_check};
use crate::settings::{CaptureSettings, Notify};

/// All the DDL for the outbox in `schema`. Each statement does nothing if its piece is in place.
pub fn script(schema: &str, settings: &CaptureSettings) -> String {
    let mut sql = schema_statements(schema, settings);
    for definition in Definition::all(settings) {
        sql += &trigger_statements(schema, &definition);
    }
    let schema = identifier(schema);
    let names = text_array(settings.triggers.iter().map(|trigger| &trigger.name));
    sql + &format!(
        "SELECT {schema}.drop_capture(name) FROM {schema}.capture WHERE name <> ALL ({names});\n"
    )
}

/// Installs, upgrades or mends the schema, in a transaction that goes on to install triggers.
pub(crate) fn schema_statements(schema: &str, settings: &CaptureSettings) -> String {
    let template = without_comments(include_str!("sql/lock_for_upgrade.sql"));
    let locks = dollar_quoted(&fill(&template, &[("path", &literal(&identifier(schema)))]));
    format!(
        "DO {locks};\n{}{}",
        settings.schema.script(schema),
        wake_statement(schema, settings.notify)
    )
}

/// Compiles a trigger's conditions, and then installs it.
pub(crate) fn trigger_statements(schema: &str, definition: &Definition) -> String {
    let trigger = &definition.trigger;
    let checks =
        trigger.conditions().map(|(operation, when)| condition_check(trigger, operation, when));
    checks.collect::<String>() + &definition.install_statement(schema)
}

pub(crate) fn wake_statement(schema: &str, notify: Notify) -> String {
    let (schema, mode) = (identifier(schema), notify.as_str());
    format!(
        "SELECT {schema}.install_wake('{mode}') FROM {schema}.version WHERE notify <> '{mode}';\n"
    )
}
