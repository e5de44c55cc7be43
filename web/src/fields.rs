//! Fields are the names and values that a browser sends, in a query string or in a form.

use std::collections::HashMap;

use graphpg_events_admin::{BadInput, Filter, parse_status, parse_time};

/// The fields that [`Fields::filter`] reads.
const FILTER: [&str; 6] = ["status", "trigger", "tenant", "endpoint", "message", "since"];

/// One field that a link or a form will send.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub name: &'a str,
    pub value: &'a str,
}

impl<'a> Field<'a> {
    pub(crate) fn new(name: &'a str, value: &'a str) -> Self {
        Self { name, value }
    }
}

/// The fields of a request.
#[derive(Default, serde::Deserialize)]
#[serde(transparent)]
pub(crate) struct Fields(HashMap<String, String>);

impl Fields {
    /// An empty value counts as none. So does one with a NUL, which PostgreSQL would refuse.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        let value = self.0.get(name)?;
        if value.is_empty() || value.contains('\0') { None } else { Some(value) }
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = Field<'_>> {
        self.0.iter().map(|(name, value)| Field::new(name, value))
    }

    /// The filter on events that the fields describe.
    pub(crate) fn filter(&self) -> Result<Filter, BadInput> {
        let mut filter = Filter {
            trigger: self.get("trigger").map(Into::into),
            tenant: self.get("tenant").map(Into::into),
            endpoint: self.get("endpoint").map(Into::into),
            message: self.get("message").map(Into::into),
            ..Filter::default()
        };
        if let Some(status) = self.get("status") {
            filter.status = Some(parse_status(status)?);
        }
        if let Some(since) = self.get("since") {
            filter.since = Some(parse_time(since)?);
        }
        Ok(filter)
    }

    /// The fields of that filter as they were typed, for a form to send again.
    pub(crate) fn of_filter(&self) -> Vec<Field<'_>> {
        FILTER.into_iter().filter_map(|name| Some(Field::new(name, self.get(name)?))).collect()
    }
}

/// The address of a path with these fields as its query string.
pub(crate) fn link(path: &str, fields: &[Field<'_>]) -> String {
    if fields.is_empty() {
        return path.into();
    }
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    for field in fields {
        query.append_pair(field.name, field.value);
    }
    format!("{path}?{}", query.finish())
}
