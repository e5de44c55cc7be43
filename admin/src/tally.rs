//! Counting stops at a limit so that pages stay quick, and a [`Tally`] says whether it did.

use std::fmt;
use std::ops::Add;

use serde::{Deserialize, Serialize};

use crate::text::{count, number};

/// A count of events that may have stopped early.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Tally {
    pub count: u64,
    pub or_more: bool,
}

impl Tally {
    /// Such as `1 event` or `10,000+ events`.
    pub fn of(self, noun: &str) -> String {
        if self.or_more { format!("{self} {noun}s") } else { count(self.count, noun) }
    }
}

impl Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { count: self.count + other.count, or_more: self.or_more || other.or_more }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", number(self.count), if self.or_more { "+" } else { "" })
    }
}
