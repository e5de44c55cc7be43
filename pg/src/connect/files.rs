//! libpq's password file and service file.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::TargetError;

/// The password on the first line that matches `[host, port, database, user]`.
pub(super) fn password(path: &Path, wanted: [&str; 4]) -> Option<String> {
    if path.metadata().ok()?.permissions().mode() & 0o077 != 0 {
        tracing::warn!("ignoring {}, which others can read: run chmod 600 on it", path.display());
        return None;
    }
    std::fs::read_to_string(path).ok()?.lines().map(fields).find_map(|fields| {
        let matches =
            fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
        fields.into_iter().nth(4).filter(|_| matches)
    })
}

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

/// The options in one section of a service file.
pub(super) fn service(path: &Path, name: &str) -> Result<Vec<(String, String)>, TargetError> {
    let error =
        |cause: String| TargetError::File { option: "the service file", path: path.into(), cause };
    let text = std::fs::read_to_string(path).map_err(|cause| error(cause.to_string()))?;
    let heading = format!("[{name}]");
    let mut lines = text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    lines
        .find(|line| *line == heading)
        .ok_or_else(|| error(format!("it has no section {heading}")))?;
    let section = lines.take_while(|line| !line.starts_with('['));
    Ok(section
        .filter_map(|line| line.split_once('='))
        .map(|(key, value)| (key.into(), value.into()))
        .collect())
}
