//! The DDL that `graphpg-events sql` prints, for a migration tool to apply.

use graphpg_events_outbox::schema::without_comments;
use graphpg_events_pg::sql::{dollar_quoted, fill, identifier, literal, text_array};

use crate::definition::{Definition, condition_check, quoted_table};
use crate::settings::{CaptureSettings, Notify, Role};

/// All the DDL for the outbox in `schema`. Each statement does nothing if its piece is in place.
pub fn script(schema: &str, settings: &CaptureSettings) -> String {
    let mut sql = schema_statements(schema, settings) + &webhooks_statement(schema, settings);
    if settings.role != Role::Worker {
        sql += &all_trigger_statements(schema, settings);
    }
    // This comes last, because a writer that queues behind its locks may hold a captured table.
    let schema = identifier(schema);
    sql + &format!("SELECT {schema}.drop_retired_after({schema}.open_transactions(), '1s');\n")
}

fn all_trigger_statements(schema: &str, settings: &CaptureSettings) -> String {
    let mut sql = String::new();
    for definition in Definition::all(settings) {
        let statements = trigger_statements(schema, &definition);
        sql += &if settings.role == Role::Home {
            if_table_exists(&definition, &statements)
        } else {
            statements
        };
    }
    let schema = identifier(schema);
    let names = text_array(settings.triggers.iter().map(|trigger| &trigger.name));
    sql + &format!(
        "SELECT {schema}.drop_capture(name) FROM {schema}.capture WHERE name <> ALL ({names});\n"
    )
}

/// Installs, upgrades or mends the schema, in a transaction that goes on to install triggers.
pub(crate) fn schema_statements(schema: &str, settings: &CaptureSettings) -> String {
    format!(
        "{}{}{}{}{}",
        lock_statement(schema, settings, true),
        settings.schema.script(schema),
        wake_statement(schema, settings.notify),
        audit_statement(schema, settings),
        if settings.role.is_shard() { shard_statement(schema) } else { String::new() }
    )
}

/// Takes the locks that the missing migrations need. `installs_triggers` says whether the transaction
/// goes on to install triggers.
pub(crate) fn lock_statement(
    schema: &str,
    settings: &CaptureSettings,
    installs_triggers: bool,
) -> String {
    let template = without_comments(include_str!("sql/lock_for_upgrade.sql"));
    let tables = settings.schema.migrations.iter().map(|migration| {
        format!("({}, {})", migration.number, text_array(migration.locks.iter().copied()))
    });
    let (path, tables) = (literal(&identifier(schema)), Vec::from_iter(tables).join(", "));
    let installs_triggers = installs_triggers.to_string();
    let values = [("path", &*path), ("locks", &tables), ("installs_triggers", &installs_triggers)];
    format!("DO {};\n", dollar_quoted(&fill(&template, &values)))
}

/// Compiles a trigger's conditions, and then installs it.
pub(crate) fn trigger_statements(schema: &str, definition: &Definition) -> String {
    let trigger = &definition.trigger;
    let checks =
        trigger.conditions().map(|(operation, when)| condition_check(trigger, operation, when));
    checks.collect::<String>() + &definition.install_statement(schema)
}

/// PostgreSQL looks a statement's table up before it tests any condition, so the statements go in as text.
fn if_table_exists(definition: &Definition, statements: &str) -> String {
    let table = literal(&quoted_table(&definition.trigger));
    let block = format!(
        "BEGIN IF to_regclass({table}) IS NOT NULL THEN EXECUTE {}; END IF; END",
        dollar_quoted(statements)
    );
    format!("DO {};\n", dollar_quoted(&block))
}

pub(crate) fn shard_statement(schema: &str) -> String {
    format!("SELECT {}.become_shard();\n", identifier(schema))
}

/// A file with no `webhooks` leaves what another has stored.
pub(crate) fn webhooks_statement(schema: &str, settings: &CaptureSettings) -> String {
    let Some(webhooks) = &settings.webhooks else { return String::new() };
    format!(
        "SELECT {}.store_webhook_settings({}, {}, {});\n",
        identifier(schema),
        webhooks.default_version.as_deref().map_or("NULL".into(), literal),
        text_array(&webhooks.versions),
        text_array(&webhooks.signatures)
    )
}

pub(crate) fn audit_statement(schema: &str, settings: &CaptureSettings) -> String {
    let seconds = settings.audit_retention.as_secs_f64();
    format!("SELECT {}.store_audit_retention({seconds});\n", identifier(schema))
}

pub(crate) fn wake_statement(schema: &str, notify: Notify) -> String {
    let (schema, mode) = (identifier(schema), notify.as_str());
    format!(
        "SELECT {schema}.install_wake('{mode}') FROM {schema}.version WHERE notify <> '{mode}';\n"
    )
}
