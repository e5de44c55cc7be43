//! The file against the database: everything that is wrong, at once.

use graphpg_events_pg::{Database, DatabaseError, Session};
use graphpg_events_shape::{FieldClash, Plan, QualifiedName, Type};
use tokio_postgres::error::SqlState;

use crate::catalog::{Relation, find_relations};
use crate::layouts::recall;
use crate::{CaptureSettings, Install, Operation, Trigger};

#[derive(Debug, Default)]
pub struct Findings {
    /// Each with its trigger's name. Any of these stops the start.
    pub problems: Vec<(String, Problem)>,
    pub warnings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error(
        "table {0} does not exist: create it, or correct `table` (an unqualified name follows search_path)"
    )]
    NoTable(QualifiedName),
    #[error("{0} is {1}, and only tables can be captured: name the table behind it")]
    NotATable(QualifiedName, &'static str),
    #[error("{0} belongs to graphpg-events itself: name one of the application's tables")]
    OwnTable(QualifiedName),
    #[error(
        "this role has no permission to create triggers on {0}: run GRANT TRIGGER ON {0} TO the role, or use `install: manual`"
    )]
    NoRight(QualifiedName),
    #[error("`{key}` names the column {column}, which {table} does not have: it has {present}")]
    NoColumn { key: &'static str, column: String, table: QualifiedName, present: String },
    #[error(
        "`{key}` names {column}, a virtual column, which triggers cannot see: name the columns that it is computed from"
    )]
    Virtual { key: &'static str, column: String },
    #[error("{0} is captured, but `entities` omits it: remove `omit`, or the trigger")]
    Omitted(QualifiedName),
    #[error(transparent)]
    Clash(FieldClash),
    #[error(
        "`when` for {operation} does not compile: {cause} (an insert has only `new`, a delete only `old`, \
         and functions, types and tables need their schema)"
    )]
    Condition { operation: &'static str, cause: DatabaseError },
}

/// Which `when` conditions to compile. That shares a lock on the table, as a SELECT would.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Conditions {
    All,
    NotYetInstalled,
}

/// Changes nothing.
pub async fn check(
    database: &Database,
    settings: &CaptureSettings,
    conditions: Conditions,
) -> Result<Findings, DatabaseError> {
    let mut session = database.session().await?;
    let mut findings = Findings::default();
    let mut installed = Vec::<String>::new();
    if conditions == Conditions::NotYetInstalled && session.has_schema().await? {
        installed = session
            .query_one("SELECT ARRAY(SELECT fingerprint FROM @schema@.capture)", &[])
            .await?
            .get(0);
    }
    let relations =
        find_relations(&mut session, settings.triggers.iter().map(|trigger| &trigger.table))
            .await?;
    for (trigger, relation) in settings.triggers.iter().zip(relations) {
        let problems = match relation {
            None => vec![Problem::NoTable(trigger.table.clone())],
            Some(Relation { kind, name, .. }) if kind != "r" && kind != "p" => {
                vec![Problem::NotATable(name, kind_name(&kind))]
            }
            Some(Relation { name, .. }) if name.schema.as_deref() == Some(database.schema()) => {
                vec![Problem::OwnTable(name)]
            }
            Some(table) => {
                let mut problems =
                    check_columns(&mut session, settings, trigger, &table, &mut findings.warnings)
                        .await?;
                if !installed.contains(&trigger.fingerprint()) {
                    problems
                        .extend(check_conditions(&mut session, settings.install, trigger).await?);
                }
                if settings.install == Install::Auto && !table.may_add_triggers {
                    problems.push(Problem::NoRight(table.name));
                }
                problems
            }
        };
        findings
            .problems
            .extend(problems.into_iter().map(|problem| (trigger.name.clone(), problem)));
    }

    let hiding = settings
        .rules
        .by_type
        .iter()
        .filter(|(_, rule)| rule.columns.values().any(|column| column.omit));
    for (name, _) in hiding {
        let sql = "SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
                   WHERE relname = $2::name AND nspname = coalesce($1::name, nspname)";
        if session.query(sql, &[&name.schema, &name.name]).await?.is_empty() {
            findings
                .warnings
                .push(format!("columns of {name} are omitted, but no table or type has that name"));
        }
    }
    findings.warnings.sort();
    findings.warnings.dedup();
    Ok(findings)
}

fn kind_name(kind: &str) -> &'static str {
    match kind {
        "v" => "a view",
        "m" => "a materialized view",
        "f" => "a foreign table",
        _ => "not a table",
    }
}

async fn check_columns(
    session: &mut Session,
    settings: &CaptureSettings,
    trigger: &Trigger,
    table: &Relation,
    warnings: &mut Vec<String>,
) -> Result<Vec<Problem>, DatabaseError> {
    let record = recall(session, &table.name, &table.source).await?.record;
    let present: Vec<_> = record.present_columns().map(|column| column.name()).collect();
    let is_virtual = |name: &str| {
        record
            .present_columns()
            .any(|column| column.name() == name && column.r#type == Type::Virtual)
    };
    let mut problems = Vec::new();
    for (key, column) in trigger.required_columns() {
        if is_virtual(column) {
            problems.push(Problem::Virtual { key, column: column.clone() });
        } else if !present.contains(&column.as_str()) {
            let (column, table, present) = (column.clone(), table.name.clone(), present.join(", "));
            problems.push(Problem::NoColumn { key, column, table, present });
        }
    }

    let rules = settings.rules.matching(&record.names);
    let optional = rules
        .iter()
        .flat_map(|rule| rule.columns.keys())
        .chain(trigger.excluded().unwrap_or_default());
    for column in optional.filter(|column| !present.contains(&column.as_str())) {
        warnings.push(match record.present_columns().find(|present| present.has_had(column)) {
            Some(renamed) => format!(
                "{}: the settings for column {column} follow it to {}",
                table.name,
                renamed.name()
            ),
            None => format!(
                "{} has no column {column}; its settings apply once it is added",
                table.name
            ),
        });
    }
    if table.kind == "p"
        && trigger.operations.contains_key(&Operation::Update)
        && trigger.operations.len() < Operation::ALL.len()
    {
        warnings.push(format!("trigger {}: a row that moves between partitions is a delete and an insert, and `operations` lacks one", trigger.name));
    }
    if rules.iter().any(|rule| rule.omit) {
        problems.push(Problem::Omitted(table.name.clone()));
    }
    problems.extend(
        Plan::new(&record, &settings.rules, &trigger.projection)
            .clashes
            .into_iter()
            .map(Problem::Clash),
    );
    Ok(problems)
}

async fn check_conditions(
    session: &mut Session,
    install: Install,
    trigger: &Trigger,
) -> Result<Vec<Problem>, DatabaseError> {
    let mut problems = Vec::new();
    for (&operation, condition) in &trigger.operations {
        let Some(condition) = condition else { continue };
        match session.run_script(&trigger.condition_check(operation, condition)).await {
            Ok(()) => {}
            Err(cause) if cause.is_outage() => return Err(cause),
            // It runs with the rights of whoever applied the DDL, which checked it too.
            Err(cause)
                if install == Install::Manual
                    && cause.code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {}
            Err(cause) => {
                problems.push(Problem::Condition { operation: operation.as_str(), cause })
            }
        }
    }
    Ok(problems)
}
