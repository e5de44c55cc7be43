//! This reads the arguments that several commands take.

use serde::Deserialize;

use crate::error::Error;

/// `name` says which argument it is. A file that was piped in may start with a byte-order mark.
pub(super) fn parse_json<'a, T: Deserialize<'a>>(name: &str, text: &'a str) -> Result<T, Error> {
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| Error::WrongCall(format!("{name} is not JSON: {error}")))
}
