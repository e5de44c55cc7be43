//! This reads `./.env` into the environment.

use std::path::Path;

use graphpg_events_config::{ConfigError, read_text};

use crate::error::Error;

/// Adds the variables of `./.env` that the environment lacks. It must run before any thread starts.
pub(crate) fn load_dotenv() -> Result<(), Error> {
    let path = Path::new(".env");
    // A directory of that name is a Python environment.
    if !path.is_file() {
        return Ok(());
    }
    let text = read_text(path)?.replace("\r\n", "\n");
    let Err(error) = dotenvy::from_read(text.as_bytes()) else { return Ok(()) };

    // The library's message would repeat the line, secret and all.
    let place = match line_number(&error, &text) {
        Some(number) => format!("line {number}"),
        None => "a line".into(),
    };
    let cause = format!("{place} is not NAME=value: put a value with spaces in quotes");
    Err(ConfigError::Unreadable { path: path.into(), cause }.into())
}

/// The error has the text that could not be read, but not its place.
fn line_number(error: &dotenvy::Error, text: &str) -> Option<usize> {
    let dotenvy::Error::LineParse(unread, _) = error else { return None };
    let start = unread.lines().next()?;
    Some(text.lines().position(|line| line.contains(start))? + 1)
}
