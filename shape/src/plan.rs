//! A table's types and the user's rules, compiled into what to do with each stored value.

use std::collections::{HashMap, HashSet};

use crate::{Column, Naming, Projection, Record, Rules, Type};

#[derive(Debug)]
pub struct Plan {
    /// Those of present columns first, in table order.
    pub(crate) fields: Vec<Field>,
    /// A stored key to its field, or to none if it is withheld.
    pub(crate) by_column: HashMap<String, Option<usize>>,
    /// Whether a key that was never in the catalog while we looked may go out. Not if the table
    /// withholds anything, as the key could be a short-lived name of that.
    pub(crate) passes_unknown: bool,
    pub(crate) naming: Naming,
    pub clashes: Vec<FieldClash>,
}

#[derive(Debug)]
pub(crate) struct Field {
    pub column: String,
    pub name: String,
    /// The name as JSON, with its colon.
    pub key: String,
    pub is_present: bool,
    pub nullable: bool,
    pub conversion: Conversion,
}

#[derive(Debug)]
pub(crate) enum Conversion {
    /// The JSON types that PostgreSQL gives it; none for any.
    Keep(&'static [&'static str]),
    Digits,
    Timestamp,
    Base64,
    Label {
        renamed: HashMap<String, String>,
        labels: Vec<String>,
        naming: Naming,
    },
    Each(Box<Conversion>),
    Record(Plan),
}

/// Two columns with one field name. The second goes out under its column name.
#[derive(Debug, Clone, thiserror::Error)]
#[error(
    "columns {first} and {second} would both be sent as `{field}`: give one a `field_name` under `entities` or `types`"
)]
pub struct FieldClash {
    first: String,
    second: String,
    field: String,
}

impl Plan {
    pub fn new(record: &Record, rules: &Rules, projection: &Projection) -> Self {
        let type_rules = rules.matching(&record.names);
        let rules_of = |column: &Column| -> Vec<_> {
            column
                .names
                .iter()
                .flat_map(|name| type_rules.iter().filter_map(move |rule| rule.columns.get(name)))
                .collect()
        };
        let is_withheld = |column: &Column| {
            rules_of(column).iter().any(|rule| rule.omit)
                || column.r#type == Type::Virtual
                || match projection {
                    Projection::All => false,
                    Projection::Include(names) => !names.iter().any(|name| column.has_had(name)),
                    Projection::Exclude(names) => names.iter().any(|name| column.has_had(name)),
                }
        };
        let omits = type_rules.iter().flat_map(|rule| rule.columns.values()).any(|rule| rule.omit);
        let mut plan = Self {
            fields: Vec::new(),
            by_column: HashMap::new(),
            passes_unknown: !omits && *projection == Projection::All,
            naming: rules.naming,
            clashes: Vec::new(),
        };

        // Under `include`, a column that is not listed was never stored, and its name hides nothing.
        let is_secret = |column: &&Column| match projection {
            Projection::Include(_) => rules_of(column).iter().any(|rule| rule.omit),
            _ => is_withheld(column),
        };
        for name in record.columns.iter().filter(is_secret).flat_map(|column| &column.names) {
            plan.by_column.insert(name.clone(), None);
        }
        let present = record.present_columns().map(|column| (column, column.name(), true));
        let former = record
            .columns
            .iter()
            .flat_map(|column| column.names.iter().map(move |name| (column, &**name, false)));
        let mut taken = HashMap::new();
        for (column, stored_as, is_present) in present.chain(former) {
            if is_withheld(column) || plan.by_column.contains_key(stored_as) {
                continue;
            }
            let chosen = rules_of(column).into_iter().find_map(|rule| rule.field_name.clone());
            let mut name = chosen.unwrap_or_else(|| rules.naming.field(stored_as));
            let conversion = Conversion::new(&column.r#type, rules);
            if is_present {
                plan.clashes.extend(conversion.clashes().iter().cloned());
                if let Some(first) = taken.insert(name.clone(), stored_as) {
                    let field = std::mem::replace(&mut name, stored_as.into());
                    plan.clashes.push(FieldClash {
                        first: first.into(),
                        second: stored_as.into(),
                        field,
                    });
                    while taken.contains_key(&name) {
                        name.push('_');
                    }
                }
            }
            plan.by_column.insert(stored_as.into(), Some(plan.fields.len()));
            let key = format!("{}:", serde_json::Value::from(name.as_str()));
            plan.fields.push(Field {
                column: stored_as.into(),
                name,
                key,
                is_present,
                nullable: column.nullable,
                conversion,
            });
        }
        plan
    }
}

impl Conversion {
    fn new(r#type: &Type, rules: &Rules) -> Self {
        match r#type {
            Type::Boolean => Self::Keep(&["boolean"]),
            Type::Integer => Self::Keep(&["integer"]),
            // NaN and the infinities are strings.
            Type::Float => Self::Keep(&["number", "string"]),
            Type::Text => Self::Keep(&["string"]),
            Type::Json | Type::Virtual => Self::Keep(&[]),
            Type::Digits => Self::Digits,
            Type::Timestamptz => Self::Timestamp,
            Type::Bytea => Self::Base64,
            Type::Array(element) => match Self::new(element, rules) {
                // An array of a domain over an array reads like one with more dimensions.
                nested @ Self::Each(_) => nested,
                element => Self::Each(Box::new(element)),
            },
            Type::Composite(record) => Self::Record(Plan::new(record, rules, &Projection::All)),
            Type::Enum { name, labels } => {
                let mut renamed: HashMap<_, _> =
                    labels.iter().map(|label| (label.clone(), rules.naming.label(label))).collect();
                for rule in rules.matching(std::slice::from_ref(name)).into_iter().rev() {
                    renamed.extend(rule.values.clone());
                }
                let mut seen = HashSet::new();
                let labels = labels
                    .iter()
                    .map(|label| renamed[label].clone())
                    .filter(|label| seen.insert(label.clone()));
                Self::Label { labels: labels.collect(), renamed, naming: rules.naming }
            }
        }
    }

    fn clashes(&self) -> &[FieldClash] {
        match self {
            Self::Each(element) => element.clashes(),
            Self::Record(plan) => &plan.clashes,
            _ => &[],
        }
    }
}
