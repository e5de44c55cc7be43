//! This reads `./.env` into the environment.

use std::path::Path;

use graphpg_events_config::{ConfigError, environment, parse_dotenv, read_text};

use crate::error::Error;

/// Adds the variables of `./.env` that the environment lacks. It must run before any thread starts.
pub(crate) fn load_dotenv() -> Result<(), Error> {
    let path = Path::new(".env");
    // A directory of that name is a Python environment.
    if !path.is_file() {
        return Ok(());
    }
    let unreadable = |cause: String| ConfigError::Unreadable { path: path.into(), cause };
    let variables = parse_dotenv(&read_text(path)?, &environment())
        .map_err(|error| unreadable(error.to_string()))?;

    // Libraries read some variables themselves, so they must be in the real environment. Only
    // `unsafe` code can set that, so dotenvy does it, from lines that it has nothing to expand in.
    let lines: String = variables.iter().map(|(name, value)| quoted_line(name, value)).collect();
    // The library's message would repeat the line, secret and all.
    dotenvy::from_read(lines.as_bytes())
        .map_err(|_| unreadable("its variables cannot be set".into()).into())
}

fn quoted_line(name: &str, value: &str) -> String {
    let escaped = value.replace('\\', r"\\").replace('"', r#"\""#).replace('$', r"\$");
    format!("{name}=\"{}\"\n", escaped.replace('\n', r"\n"))
}
