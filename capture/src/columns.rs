//! Comparing the columns that the file names with those that a table has and had. No I/O.

use graphpg_events_shape::{Plan, QualifiedName, Record, Type};

use crate::problem::Problem;
use crate::settings::CaptureSettings;
use crate::trigger::{NamedColumn, Trigger};

#[derive(Default)]
pub(crate) struct ColumnFindings {
    /// These keep a trigger from being installed.
    pub problems: Vec<Problem>,
    /// These do not, but they count it as broken.
    pub troubles: Vec<String>,
    pub warnings: Vec<String>,
}

pub(crate) fn check_columns(
    settings: &CaptureSettings,
    trigger: &Trigger,
    table: &QualifiedName,
    record: &Record,
) -> ColumnFindings {
    let mut findings = ColumnFindings::default();
    let follows = |name: &str, now: &str| {
        format!("{table}: the settings for column {name} follow it to {now}")
    };
    for NamedColumn { setting: key, name } in trigger.required_columns() {
        match record.column_once_named(name) {
            Some(column) if column.r#type == Type::Virtual => {
                findings.problems.push(Problem::Virtual { key, column: name.into() });
            }
            Some(column) if column.name() != name => {
                findings.warnings.push(follows(name, column.name()))
            }
            Some(_) => {}
            None => {
                let present =
                    Vec::from_iter(record.present_columns().map(|column| column.name())).join(", ");
                findings.problems.push(Problem::NoColumn {
                    key,
                    column: name.into(),
                    table: table.clone(),
                    present,
                });
            }
        }
    }

    let rules = settings.rules.matching(&record.names);
    let excluded = trigger.excluded().unwrap_or_default();
    let ruled = rules.iter().flat_map(|rule| &rule.columns).map(|(name, rule)| (name, rule.omit));
    let named = Vec::from_iter(ruled.chain(excluded.iter().map(|name| (name, true))));
    // A body shows `card_token` as `cardToken`, and withholding that name would let the column out.
    let misspelt = |name: &str| {
        let letters = |name: &str| name.to_lowercase().replace(['_', '-', ' '], "");
        let is_withheld =
            |name: &str| named.iter().any(|&(one, is_withheld)| is_withheld && one == name);
        let mut columns = record.present_columns().map(|column| column.name());
        columns.find(|column| letters(column) == letters(name) && !is_withheld(column))
    };
    for &(name, is_withheld) in &named {
        let guessed = record
            .present_columns()
            .find(|column| column.is_guess && column.name() != name && column.has_had(name));
        match (record.column_once_named(name), guessed) {
            (_, Some(column)) if is_withheld => findings.troubles.push(format!(
                "since {table} was restored or made anew, it cannot be told whether {} is the withheld column {name}, \
                 so it is left out: give the column's present name in the file, or remove {name} from it",
                column.name()
            )),
            (Some(column), _) if column.name() != name => findings.warnings.push(follows(name, column.name())),
            (Some(_), _) => {}
            (None, _) if excluded.contains(name) && record.columns.iter().any(|column| column.has_had(name)) => {
                findings.troubles.push(format!("`exclude` names the column {name}, which was dropped from {table}: remove it there"));
            }
            (None, _) if is_withheld && let Some(meant) = misspelt(name) => {
                findings.problems.push(Problem::Misspelt { written: name.clone(), meant: meant.into(), table: table.clone() });
            }
            (None, _) => findings.warnings.push(format!("{table} has no column {name}; its settings apply once it is added")),
        }
    }

    if rules.iter().any(|rule| rule.omit) {
        findings.problems.push(Problem::Omitted(table.clone()));
    }
    let clashes =
        Plan::new(record, &trigger.format.rules(&settings.rules), &trigger.projection).clashes;
    findings.problems.extend(clashes.into_iter().map(Problem::Clash));
    findings
}
