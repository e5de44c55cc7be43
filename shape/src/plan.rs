//! A plan says what to do with each value of a stored row: whether it goes out, under which name,
//! and in which form. It is compiled once from a table's layout and the user's rules, so shaping a
//! row consults no rules.

use std::collections::{HashMap, HashSet};

use crate::name::QualifiedName;
use crate::rules::{Naming, Projection, Rules};
use crate::table_rules::TableRules;
use crate::types::{Column, Record, Type};

/// How the rows of one table, or the values of one composite type, are shaped.
#[derive(Debug)]
pub struct Plan {
    /// The fields of present columns come first, in table order. Those for former names follow.
    pub(crate) fields: Vec<Field>,
    /// What happens to a value that is stored under each known column name.
    pub(crate) by_column: HashMap<String, Treatment>,
    /// Whether a value may go out under a column name that the engine never saw in the catalog. It
    /// may not if the table withholds anything, since that could have had the name for a short time.
    pub(crate) passes_unknown: bool,
    pub(crate) naming: Naming,
    pub clashes: Vec<FieldClash>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Treatment {
    /// The value goes out as the field at this index of [`Plan::fields`].
    Send(usize),
    Withhold,
}

/// One field of a shaped row.
#[derive(Debug)]
pub(crate) struct Field {
    /// The column name under which the value is stored.
    pub column: String,
    /// The name under which the value goes out.
    pub name: String,
    /// The same name as a JSON string, followed by a colon.
    pub key: String,
    /// Whether a column has this name now. Only such fields appear in the JSON Schema.
    pub is_present: bool,
    pub nullable: bool,
    pub conversion: Conversion,
}

/// How a stored value is rewritten.
#[derive(Debug)]
pub(crate) enum Conversion {
    /// The value stays as it is. It has one of these JSON types, or any type if none is listed.
    Keep(&'static [&'static str]),
    /// A number becomes a string, so that no receiver rounds it.
    Digits,
    /// The offset `+00:00` becomes `Z`.
    Timestamp,
    /// Bytes in hex become base64.
    Base64,
    /// An enum's label is renamed.
    Label {
        /// What each known label is sent as.
        renamed: HashMap<String, String>,
        /// The labels as they are sent, each once and in the enum's order.
        labels: Vec<String>,
        /// This renames a label that is not known.
        naming: Naming,
    },
    /// Each element of an array is converted.
    Each(Box<Conversion>),
    /// A composite value is shaped as a row is.
    Record(Plan),
}

/// Two columns would have the same field name. The second goes out under its column name instead.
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
    /// Whether bodies have this column.
    pub fn shows(&self, column: &str) -> bool {
        self.fields.iter().any(|field| field.column == column)
    }

    pub fn new(record: &Record, rules: &Rules, projection: &Projection) -> Self {
        let table_rules = TableRules::new(record, rules, projection);
        let mut plan = Self {
            fields: Vec::new(),
            by_column: HashMap::new(),
            passes_unknown: table_rules.withholds_nothing(),
            naming: rules.naming,
            clashes: Vec::new(),
        };
        // Several columns may have had one name, and the first step that treats a name wins.
        plan.withhold_names(record, &table_rules);
        plan.add_present_names(record, &table_rules, rules);
        plan.add_former_names(record, &table_rules, rules);
        plan
    }

    fn withhold_names(&mut self, record: &Record, table_rules: &TableRules<'_>) {
        for column in &record.columns {
            if table_rules.withholds_names_of(column) {
                for name in &column.names {
                    self.by_column.insert(name.clone(), Treatment::Withhold);
                }
            }
        }
    }

    /// Adds a field for each present column that goes out, and notes where field names clash.
    fn add_present_names(&mut self, record: &Record, table_rules: &TableRules<'_>, rules: &Rules) {
        let mut column_by_field = HashMap::new();
        for column in record.present_columns() {
            let stored_as = column.name();
            if table_rules.withholds(column) || self.by_column.contains_key(stored_as) {
                continue;
            }
            let mut field = Field::new(column, stored_as, table_rules, rules);
            field.is_present = true;
            self.clashes.extend_from_slice(field.conversion.clashes());
            if let Some(first) = column_by_field.insert(field.name.clone(), stored_as) {
                self.clashes.push(FieldClash {
                    first: first.into(),
                    second: stored_as.into(),
                    field: field.name.clone(),
                });
                let mut unused_name = stored_as.to_owned();
                while column_by_field.contains_key(&unused_name) {
                    unused_name.push('_');
                }
                field.rename(unused_name);
            }
            self.add(field);
        }
    }

    /// Adds a field for each name that a column once had, since waiting events may still use it.
    fn add_former_names(&mut self, record: &Record, table_rules: &TableRules<'_>, rules: &Rules) {
        for column in &record.columns {
            if table_rules.withholds(column) {
                continue;
            }
            for stored_as in &column.names {
                if !self.by_column.contains_key(stored_as) {
                    self.add(Field::new(column, stored_as, table_rules, rules));
                }
            }
        }
    }

    fn add(&mut self, field: Field) {
        self.by_column.insert(field.column.clone(), Treatment::Send(self.fields.len()));
        self.fields.push(field);
    }
}

impl Field {
    /// Makes the field for one of a column's names. It is not yet marked as present.
    fn new(column: &Column, stored_as: &str, table_rules: &TableRules<'_>, rules: &Rules) -> Self {
        let name = table_rules.field_name(column).unwrap_or_else(|| rules.naming.field(stored_as));
        Self {
            column: stored_as.into(),
            key: json_key(&name),
            name,
            is_present: false,
            nullable: column.nullable,
            conversion: Conversion::new(&column.r#type, rules),
        }
    }

    fn rename(&mut self, name: String) {
        self.key = json_key(&name);
        self.name = name;
    }
}

fn json_key(name: &str) -> String {
    format!("{}:", serde_json::Value::from(name))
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
            Type::Digits if rules.keeps_values => Self::Keep(&["number", "string"]),
            Type::Timestamptz | Type::Bytea if rules.keeps_values => Self::Keep(&["string"]),
            Type::Digits => Self::Digits,
            Type::Timestamptz => Self::Timestamp,
            Type::Bytea => Self::Base64,
            Type::Array(element) => match Self::new(element, rules) {
                // An array of a domain over an array reads like one with more dimensions.
                nested @ Self::Each(_) => nested,
                element => Self::Each(Box::new(element)),
            },
            Type::Composite(record) => Self::Record(Plan::new(record, rules, &Projection::All)),
            Type::Enum { name, labels } => Self::for_enum(name, labels, rules),
        }
    }

    fn for_enum(name: &QualifiedName, stored_labels: &[String], rules: &Rules) -> Self {
        let mut renamed = HashMap::new();
        for label in stored_labels {
            renamed.insert(label.clone(), rules.naming.label(label));
        }
        // The first rule must win, so it is applied last.
        for rule in rules.matching(std::slice::from_ref(name)).into_iter().rev() {
            renamed.extend(rule.values.clone());
        }
        let mut labels = Vec::new();
        let mut seen = HashSet::new();
        for label in stored_labels {
            let sent_as = &renamed[label];
            if seen.insert(sent_as) {
                labels.push(sent_as.clone());
            }
        }
        Self::Label { renamed, labels, naming: rules.naming }
    }

    /// The clashes inside a composite value.
    fn clashes(&self) -> &[FieldClash] {
        match self {
            Self::Each(element) => element.clashes(),
            Self::Record(plan) => &plan.clashes,
            _ => &[],
        }
    }
}
