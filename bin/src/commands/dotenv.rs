//! This reads `./.env` into the environment.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use graphpg_events_config::{ConfigError, environment, parse_dotenv, read_text};

use crate::error::Error;

const FILE: &str = ".env";

/// The environment as it was before the file added to it.
static INHERITED: LazyLock<HashMap<String, String>> = LazyLock::new(environment);

/// The variables that a start would have now.
pub(super) fn read_dotenv_again() -> Result<HashMap<String, String>, Error> {
    Ok(INHERITED.clone().into_iter().chain(read_dotenv()?).collect())
}

fn read_dotenv() -> Result<HashMap<String, String>, Error> {
    let inherited = &*INHERITED;
    // A directory of that name is a Python environment.
    if !Path::new(FILE).is_file() {
        return Ok(HashMap::new());
    }
    parse_dotenv(&read_text(FILE.as_ref())?, inherited)
        .map_err(|error| unreadable(error.to_string()))
}

fn unreadable(cause: String) -> Error {
    ConfigError::Unreadable { path: FILE.into(), cause }.into()
}

/// Adds the variables of `./.env` that the environment lacks. It must run before any thread starts.
pub(crate) fn load_dotenv() -> Result<(), Error> {
    let variables = read_dotenv()?;

    // Libraries read some variables themselves, so they must be in the real environment. Only
    // `unsafe` code can set that, so dotenvy does it, from lines that it has nothing to expand in.
    let lines: String = variables.iter().map(|(name, value)| quoted_line(name, value)).collect();
    // The library's message would repeat the line, secret and all.
    dotenvy::from_read(lines.as_bytes())
        .map_err(|_| unreadable("its variables cannot be set".into()))
}

fn quoted_line(name: &str, value: &str) -> String {
    let escaped = value.replace('\\', r"\\").replace('"', r#"\""#).replace('$', r"\$");
    format!("{name}=\"{}\"\n", escaped.replace('\n', r"\n"))
}
