//! A filter says which JSON documents an endpoint wants. This crate reads one, and matches documents against it.
//! It does no I/O.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod condition;
mod json;
mod matching;
mod number;
mod reserved;
#[cfg(test)]
mod tests;

use std::str::FromStr;

use condition::Condition;
pub use condition::FilterError;
use json::Json;
pub use reserved::{disguise_reserved_keys, restore_reserved_keys};

#[derive(Debug)]
pub struct Filter(Vec<Condition>);

impl FromStr for Filter {
    type Err = FilterError;

    fn from_str(text: &str) -> Result<Self, FilterError> {
        condition::parse(&disguise_reserved_keys(text)).map(Self)
    }
}

impl Filter {
    /// `data` must be JSON.
    pub fn matches(&self, data: &str) -> bool {
        matching::all_hold(&self.0, Some(&Json::new(&disguise_reserved_keys(data))))
    }
}
