//! From the file's keys to what is captured and how it is shaped.

use std::collections::BTreeMap;

use graphpg_events_capture::{Operation, TenantRoute, Trigger};
use graphpg_events_shape::{ColumnRule, Naming, Projection, Rules, TypeRule};

use super::values::{List, Text};
use super::{Mistake, file};

/// PostgreSQL's limit on the fields of a row.
const MOST_COLUMNS: usize = 1600;

pub(crate) fn trigger(name: &str, keys: file::Trigger, rules: &Rules) -> Result<Trigger, Mistake> {
    let projection = match (columns("include", keys.include)?, columns("exclude", keys.exclude)?) {
        (include, exclude) if include.is_empty() && exclude.is_empty() => Projection::All,
        (include, exclude) if exclude.is_empty() => Projection::Include(include),
        (include, exclude) if include.is_empty() => Projection::Exclude(exclude),
        _ => {
            return Err(Mistake::at(
                &["exclude"],
                "this does not go with `include`: keep one of them",
            ));
        }
    };
    if let Some(send) = &keys.send {
        if !matches!(projection, Projection::Include(_)) {
            return Err(Mistake::at(
                &["send"],
                "this needs `include`, so that a new column never reaches customers unasked: list the columns",
            ));
        } else if send.event_type.0.len() > 500 {
            return Err(Mistake::at(
                &["send", "event_type"],
                "this is longer than the limit of 500 bytes",
            ));
        }
    }
    if rules.matching(std::slice::from_ref(&keys.table.0)).iter().any(|rule| rule.omit) {
        return Err(Mistake::at(
            &["table"],
            "`entities` has `omit` on this table: remove that, or the trigger",
        ));
    }
    let trigger = Trigger {
        name: name.into(),
        table: keys.table.0,
        operations: operations(keys.operations, keys.when)?,
        columns: columns("columns", keys.columns)?,
        projection,
        ordered_by: columns("ordered_by", keys.ordered_by)?,
        send: keys.send.map(|send| TenantRoute {
            tenant_column: send.tenant_column.0,
            event_type: send.event_type.0,
        }),
        skippable: keys.skippable.is_some_and(|skippable| skippable.0),
    };
    if !trigger.columns.is_empty() && !trigger.operations.contains_key(&Operation::Update) {
        return Err(Mistake::at(
            &["columns"],
            "this applies only to updates: add `update` to `operations`, or use `include` to choose what is sent",
        ));
    }
    Ok(trigger)
}

fn columns(key: &str, list: Option<List<Text>>) -> Result<Vec<String>, Mistake> {
    let mut names = Vec::new();
    for Text(name) in list.into_iter().flat_map(|list| list.0) {
        if names.len() == MOST_COLUMNS {
            return Err(Mistake::at(
                &[key],
                format!("there are more columns than the limit of {MOST_COLUMNS}"),
            ));
        } else if !names.contains(&name) {
            names.push(name);
        }
    }
    Ok(names)
}

fn operations(
    listed: Option<List<file::Operation>>,
    when: Option<file::When>,
) -> Result<BTreeMap<Operation, Option<String>>, Mistake> {
    let listed = listed.map_or(Operation::ALL.into(), |list| {
        list.0.iter().map(|&one| Operation::ALL[one as usize]).collect::<Vec<_>>()
    });
    let mut operations: BTreeMap<_, _> =
        listed.into_iter().map(|operation| (operation, None)).collect();
    match when {
        None => {}
        Some(file::When::All(condition)) => {
            operations.values_mut().for_each(|slot| *slot = Some(condition.0.clone()))
        }
        Some(file::When::Each(each)) => {
            for (operation, condition) in
                Operation::ALL.into_iter().zip([each.insert, each.update, each.delete])
            {
                let Some(Text(condition)) = condition else { continue };
                let unlisted = || {
                    Mistake::at(
                        &["when", operation.as_str()],
                        "this is not among `operations`: add it there, or remove it here",
                    )
                };
                *operations.get_mut(&operation).ok_or_else(unlisted)? = Some(condition);
            }
        }
    }
    Ok(operations)
}

pub(crate) fn rules(
    naming: Option<file::Naming>,
    entities: Option<BTreeMap<String, file::Entity>>,
    types: Option<BTreeMap<String, file::Entity>>,
) -> Result<Rules, Mistake> {
    let naming =
        if let Some(file::Naming::Database) = naming { Naming::Database } else { Naming::Api };
    let mut by_type = Vec::new();
    for (section, entries) in [("entities", entities), ("types", types)] {
        for (key, entity) in entries.unwrap_or_default() {
            let name = key.parse().map_err(|error| Mistake::at(&[section, &key], error))?;
            let columns = entity.columns.into_iter().chain(entity.attributes).flatten().map(
                |(name, column)| {
                    (
                        name,
                        ColumnRule {
                            field_name: column.field_name.map(|name| name.0),
                            omit: column.omit.is_some_and(|omit| omit.0),
                        },
                    )
                },
            );
            let values = entity.values.into_iter().flatten().map(|(label, value)| (label, value.0));
            let rule = TypeRule {
                omit: entity.omit.is_some_and(|omit| omit.0),
                columns: columns.collect(),
                values: values.collect(),
            };
            // A key such as `Orders` may be meant as written or as SQL folds it. Missing one would leak a column.
            if key.contains(char::is_uppercase) && !key.contains('"') {
                by_type.extend(
                    format!("\"{}\"", key.replace('.', "\".\""))
                        .parse()
                        .map(|verbatim| (verbatim, rule.clone())),
                );
            }
            by_type.push((name, rule));
        }
    }
    Ok(Rules { naming, by_type })
}
