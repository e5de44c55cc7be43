//! Checking the file against the database, and reporting everything that is wrong at once.

use graphpg_events_outbox::schema::is_installed;
use graphpg_events_pg::{Database, DatabaseError, Session};
use graphpg_events_shape::{FieldClash, Plan, QualifiedName, Rules, Type};
use tokio_postgres::error::SqlState;

use crate::catalog::{Relation, RelationKind, find_relations};
use crate::definition::{Definition, condition_check};
use crate::layouts::recall;
use crate::settings::{CaptureSettings, Install};
use crate::trigger::{NamedColumn, Operation, Trigger};

#[derive(Debug, Default)]
pub struct Findings {
    /// Any of these stops the start.
    pub misfits: Vec<Misfit>,
    pub warnings: Vec<String>,
}

/// A way in which a trigger does not fit the database.
#[derive(Debug, thiserror::Error)]
#[error("trigger {trigger}: {problem}")]
pub struct Misfit {
    pub trigger: String,
    pub problem: Problem,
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

/// This changes nothing in the database.
pub async fn check(
    database: &Database,
    settings: &CaptureSettings,
    conditions: Conditions,
) -> Result<Findings, DatabaseError> {
    let mut session = database.session().await?;
    let mut findings = Findings::default();
    let mut installed = Vec::<String>::new();
    if conditions == Conditions::NotYetInstalled && is_installed(&mut session).await? {
        let sql = "SELECT ARRAY(SELECT fingerprint FROM @schema@.capture) AS fingerprints";
        installed = session.query_one(sql, &[]).await?.try_get("fingerprints")?;
    }
    let relations =
        find_relations(&mut session, settings.triggers.iter().map(|trigger| &trigger.table))
            .await?;
    for (Definition { trigger, version, .. }, relation) in
        Definition::all(settings).iter().zip(relations)
    {
        let problems = match relation {
            None => vec![Problem::NoTable(trigger.table.clone())],
            Some(Relation { kind, name, .. }) if let Some(what) = kind.uncapturable() => {
                vec![Problem::NotATable(name, what)]
            }
            Some(Relation { name, .. }) if name.schema.as_deref() == Some(database.schema()) => {
                vec![Problem::OwnTable(name)]
            }
            Some(table) => {
                let mut problems =
                    check_columns(&mut session, settings, trigger, &table, &mut findings.warnings)
                        .await?;
                if !installed.contains(&version.fingerprint) {
                    problems
                        .extend(check_conditions(&mut session, settings.install, trigger).await?);
                }
                if settings.install == Install::Auto && !table.may_add_triggers {
                    problems.push(Problem::NoRight(table.name));
                }
                problems
            }
        };
        for problem in problems {
            findings.misfits.push(Misfit { trigger: trigger.name.clone(), problem });
        }
    }
    findings.warnings.extend(unmatched_omissions(&mut session, &settings.rules).await?);
    findings.warnings.sort();
    findings.warnings.dedup();
    Ok(findings)
}

/// Warns of rules that omit columns of nothing, since a slip in the name would let those columns out.
async fn unmatched_omissions(
    session: &mut Session,
    rules: &Rules,
) -> Result<Vec<String>, DatabaseError> {
    let sql = "SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
               WHERE relname = $2::name AND nspname = coalesce($1::name, nspname)";
    let mut warnings = Vec::new();
    for (name, rule) in &rules.by_type {
        let omits = rule.columns.values().any(|column| column.omit);
        if omits && session.query(sql, &[&name.schema, &name.name]).await?.is_empty() {
            warnings
                .push(format!("columns of {name} are omitted, but no table or type has that name"));
        }
    }
    Ok(warnings)
}

async fn check_columns(
    session: &mut Session,
    settings: &CaptureSettings,
    trigger: &Trigger,
    table: &Relation,
    warnings: &mut Vec<String>,
) -> Result<Vec<Problem>, DatabaseError> {
    let record = recall(session, &table.name, &table.source).await?.layout.record;
    let present: Vec<_> = record.present_columns().map(|column| column.name()).collect();
    let is_virtual = |name: &str| {
        record
            .present_columns()
            .any(|column| column.name() == name && column.r#type == Type::Virtual)
    };
    let mut problems = Vec::new();
    for NamedColumn { setting: key, name: column } in trigger.required_columns() {
        if is_virtual(column) {
            problems.push(Problem::Virtual { key, column: column.into() });
        } else if !present.contains(&column) {
            let (column, table, present) = (column.into(), table.name.clone(), present.join(", "));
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
    if table.kind == RelationKind::PartitionedTable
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
    for (operation, condition) in trigger.conditions() {
        match session.run_script(&condition_check(trigger, operation, condition)).await {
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
