//! Fields are the names and values that a browser sends, in a query string or in a form.

use chrono::{DateTime, Utc};
use graphpg_events_admin::{Paging, parse_time, trimmed};
use url::form_urlencoded;

/// How many rows a page of a list has.
pub(crate) const ROWS_PER_PAGE: u32 = 50;
/// Under its name with this before it, each field has the value that the form first showed.
pub(crate) const SHOWN: &str = "shown.";

#[derive(Clone, Default)]
pub(crate) struct Fields(Vec<(String, String)>);

/// What is wrong with a form. It is shown beside its field, or above the form if it names none.
#[derive(Debug)]
pub(crate) struct Mistake {
    pub field: String,
    pub problem: String,
}

impl Mistake {
    pub(crate) fn new(field: &str, problem: impl ToString) -> Self {
        Self { field: field.into(), problem: problem.to_string() }
    }
}

impl Fields {
    /// PostgreSQL would refuse a NUL, so each becomes the character that stands for bad text.
    pub(crate) fn parse(encoded: &[u8]) -> Self {
        let clean = |text: &str| text.replace('\0', "\u{fffd}").replace("\r\n", "\n");
        Self(
            form_urlencoded::parse(encoded)
                .map(|(name, value)| (name.into(), clean(&value)))
                .collect(),
        )
    }

    /// A field without the spaces and the invisible characters around it. An empty one counts as none.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.every(name).next().map(trimmed).filter(|value| !value.is_empty())
    }

    /// A field as it was sent, for an id that may end in a space of its own.
    pub(crate) fn exact(&self, name: &str) -> Option<&str> {
        self.every(name).next().filter(|value| !value.is_empty())
    }

    /// Whether a field was sent, even if it is empty.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.every(name).next().is_some()
    }

    pub(crate) fn number(&self, name: &str) -> Option<u64> {
        self.get(name)?.parse().ok()
    }

    /// Each value of a field, exactly as it was sent.
    pub(crate) fn every<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |field| field.0 == name).map(|field| field.1.as_str())
    }

    /// The lines of a field that are not blank.
    pub(crate) fn lines(&self, name: &str) -> Vec<String> {
        let lines = self.get(name).unwrap_or_default().lines().map(trimmed);
        lines.filter(|line| !line.is_empty()).map(String::from).collect()
    }

    pub(crate) fn time(&self, name: &str) -> Result<Option<DateTime<Utc>>, Mistake> {
        self.get(name).map(parse_time).transpose().map_err(|error| Mistake::new(name, error))
    }

    pub(crate) fn paging(&self) -> Paging {
        Paging { after: self.get("after").map(String::from), limit: ROWS_PER_PAGE }
    }

    /// The fields that are not empty.
    pub(crate) fn all(&self) -> Vec<(&str, &str)> {
        let all = self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        all.filter(|(_, value)| !value.is_empty()).collect()
    }

    pub(crate) fn push(&mut self, name: &str, value: impl ToString) {
        self.0.push((name.into(), value.to_string()));
    }
}

/// The address of a path with these fields as its query string.
pub(crate) fn link(path: &str, fields: &[(&str, &str)]) -> String {
    if fields.is_empty() {
        return path.into();
    }
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
    format!("{path}?{query}")
}
