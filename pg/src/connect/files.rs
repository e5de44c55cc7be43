//! libpq reads passwords from `~/.pgpass`, and named sets of options from `~/.pg_service.conf`.
//! Both files are read here in the same way.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Once;

use super::error::TargetError;
use super::pairs::Pairs;

/// What a password is looked up by.
pub(super) struct Login<'a> {
    pub host: &'a str,
    pub port: &'a str,
    pub database: &'a str,
    pub user: &'a str,
}

/// Finds the first line of a password file that matches, and returns its password. A line reads
/// `host:port:database:user:password`, and `*` matches anything.
pub(super) fn password(path: &Path, login: &Login<'_>) -> Option<String> {
    if path.metadata().ok()?.permissions().mode() & 0o077 != 0 {
        // The file is read for each connection, and an outage would fill the log with this.
        static WARNING: Once = Once::new();
        WARNING.call_once(|| {
            tracing::warn!(
                "ignoring {}, which others can read: run chmod 600 on it",
                path.display()
            );
        });
        return None;
    }
    let matches = |field: &str, wanted: &str| field == "*" || field == wanted;
    for line in std::fs::read_to_string(path).ok()?.lines() {
        let fields = fields(line);
        let [host, port, database, user, password, ..] = fields.as_slice() else { continue };
        if matches(host, login.host)
            && matches(port, login.port)
            && matches(database, login.database)
            && matches(user, login.user)
        {
            return Some(password.clone());
        }
    }
    None
}

/// Splits a line at its colons. A backslash escapes the character after it.
fn fields(line: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => field.extend(characters.next()),
            ':' => fields.push(std::mem::take(&mut field)),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}

/// Reads the options in one section of a service file, if it has that section.
pub(super) fn service(path: &Path, name: &str) -> Result<Option<Pairs>, TargetError> {
    let error =
        |cause: String| TargetError::File { option: "the service file", path: path.into(), cause };
    let text = std::fs::read_to_string(path).map_err(|cause| error(cause.to_string()))?;
    let heading = format!("[{name}]");
    let mut lines = text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    if !lines.any(|line| line == heading) {
        return Ok(None);
    }
    let mut pairs = Vec::new();
    for line in lines.take_while(|line| !line.starts_with('[')) {
        if let Some((key, value)) = line.split_once('=') {
            pairs.push((key.into(), value.into()));
        }
    }
    Ok(Some(pairs))
}
