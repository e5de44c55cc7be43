//! This finds what was added to a list in a form and what was removed, and does the same to the stored list.

use std::collections::BTreeSet;

use graphpg_events_admin::trimmed;

use crate::fields::{Fields, SHOWN};

/// A list as the form showed it, and as it came back.
pub(crate) struct ListEdit<'a> {
    shown: BTreeSet<&'a str>,
    pub typed: BTreeSet<&'a str>,
}

impl<'a> ListEdit<'a> {
    pub(crate) fn of_boxes(fields: &'a Fields, name: &str) -> Self {
        let shown = fields.every(&format!("{SHOWN}{name}")).collect();
        Self { shown, typed: fields.every(name).collect() }
    }

    /// A new line is cleaned, and split at commas. One that was shown stays exactly as it is.
    pub(crate) fn of_lines(fields: &'a Fields, name: &str) -> Self {
        let shown = fields.exact(&format!("{SHOWN}{name}")).unwrap_or_default();
        let (shown, mut typed) = (BTreeSet::from_iter(shown.lines()), BTreeSet::new());
        for line in fields.exact(name).unwrap_or_default().lines() {
            if shown.contains(line) {
                typed.insert(line);
            } else {
                typed.extend(line.split(',').map(trimmed).filter(|entry| !entry.is_empty()));
            }
        }
        Self { shown, typed }
    }

    pub(crate) fn if_changed(self) -> Option<Self> {
        (self.shown != self.typed).then_some(self)
    }

    /// Makes the same additions and removals in the list as it is stored now.
    pub(crate) fn apply(self, stored: Option<&'a [String]>) -> Option<Vec<String>> {
        let mut list = BTreeSet::from_iter(stored.into_iter().flatten().map(String::as_str));
        list.retain(|entry| self.typed.contains(entry) || !self.shown.contains(entry));
        list.extend(self.typed.difference(&self.shown));
        // An empty list subscribes to everything, which two removals must not add up to.
        if list.is_empty() {
            list = self.typed;
        }
        (!list.is_empty()).then(|| list.into_iter().map(String::from).collect())
    }
}
