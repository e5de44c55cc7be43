//! This reads the arguments that several commands take, and the answer to a question.

use std::io::{IsTerminal, stdin};

use serde::Deserialize;

use crate::error::Error;
use crate::output::say;

/// `name` says which argument it is. A file that was piped in may start with a byte-order mark.
pub(super) fn parse_json<'a, T: Deserialize<'a>>(name: &str, text: &'a str) -> Result<T, Error> {
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| Error::WrongCall(format!("{name} is not JSON: {error}")))
}

pub(super) fn confirm() -> Result<(), Error> {
    if !stdin().is_terminal() {
        return Err(Error::Refused(
            "nothing was changed: pass --yes to go ahead without a terminal".into(),
        ));
    }
    say!("Type yes to go ahead:")?;
    let mut answer = String::new();
    stdin().read_line(&mut answer).map_err(Error::system("read the answer"))?;
    if !["yes", "y"].contains(&answer.trim().to_lowercase().as_str()) {
        return Err(Error::Refused("nothing was changed".into()));
    }
    Ok(())
}
