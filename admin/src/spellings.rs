//! People search for what a body shows, but a row is stored unshaped. This turns a shown name or value back
//! into the ways in which it may be stored.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chrono::DateTime;
use graphpg_events_shape::{Record, Rules, Type};
use heck::{ToLowerCamelCase, ToShoutySnakeCase, ToSnakeCase};

/// The columns of the captured tables, and of the composite types in them.
#[derive(Default)]
pub(crate) struct Spellings(Vec<Spelling>);

#[derive(Default)]
struct Spelling {
    /// Every name that the column has had.
    stored_names: Vec<String>,
    /// Those names, and what bodies call it, in lower case.
    known_as: Vec<String>,
    /// Each label of its enum as it is shown, in lower case, and as it is stored.
    labels: Vec<(String, String)>,
    is_bytea: bool,
}

impl Spellings {
    pub(crate) fn add(&mut self, record: &Record, rules: &Rules) {
        for column in &record.columns {
            let mut spelling =
                Spelling { stored_names: column.names.clone(), ..Default::default() };
            for name in &column.names {
                spelling.known_as.extend([name.clone(), name.to_lower_camel_case()]);
                for rule in rules.matching(&record.names) {
                    let renamed = rule.columns.get(name).and_then(|rule| rule.field_name.clone());
                    spelling.known_as.extend(renamed);
                }
            }
            spelling.known_as.iter_mut().for_each(|name| *name = name.to_lowercase());

            let mut r#type = &column.r#type;
            while let Type::Array(element) = r#type {
                r#type = element;
            }
            match r#type {
                Type::Composite(inner) => self.add(inner, rules),
                Type::Bytea => spelling.is_bytea = true,
                Type::Enum { name, labels } => {
                    let rules = rules.matching(std::slice::from_ref(name));
                    for label in labels {
                        let renamed = rules.iter().find_map(|rule| rule.values.get(label).cloned());
                        let shown = renamed.unwrap_or_else(|| label.to_shouty_snake_case());
                        spelling.labels.push((shown.to_lowercase(), label.clone()));
                    }
                }
                _ => {}
            }
            self.0.push(spelling);
        }
    }

    /// The columns that go by this name, or all of them.
    fn columns(&self, name: Option<&str>) -> impl Iterator<Item = &Spelling> {
        let name = name.map(str::to_lowercase);
        self.0
            .iter()
            .filter(move |one| name.as_ref().is_none_or(|name| one.known_as.contains(name)))
    }

    pub(crate) fn has_column(&self, name: &str) -> bool {
        self.columns(Some(name)).next().is_some()
    }

    /// The names under which a field may be stored, the given one among them.
    pub(crate) fn names(&self, shown: &str) -> Vec<String> {
        let mut names = vec![shown.to_owned()];
        names.extend(self.columns(Some(shown)).flat_map(|one| one.stored_names.clone()));
        // A column that was added a moment ago is not in its layout yet.
        if shown.to_snake_case().to_lower_camel_case() == shown {
            names.push(shown.to_snake_case());
        }
        distinct(names)
    }

    /// The same for a value, in the field of this name or in any.
    pub(crate) fn values(&self, name: Option<&str>, shown: &str) -> Vec<String> {
        let (mut values, lower) = (vec![shown.to_owned()], shown.to_lowercase());
        if let Some(time) = lower.strip_suffix('z')
            && DateTime::parse_from_rfc3339(shown).is_ok()
        {
            values.push(format!("{}+00:00", time.to_uppercase()));
        }
        for column in self.columns(name) {
            let labels = column.labels.iter().filter(|(label, _)| *label == lower);
            values.extend(labels.map(|(_, stored)| stored.clone()));
            if column.is_bytea
                && let Ok(bytes) = BASE64_STANDARD.decode(shown)
            {
                values.push(format!(r"\x{}", hex::encode(bytes)));
            }
        }
        distinct(values)
    }
}

pub(crate) fn distinct(mut texts: Vec<String>) -> Vec<String> {
    texts.sort();
    texts.dedup();
    texts
}
