//! A text file is read here as editors save it: in UTF-8, or in whatever its byte-order mark says.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use crate::error::ConfigError;

const LARGEST_FILE: u64 = 4 << 20;

/// Reads a text file of at most 4 MiB.
pub fn read_text(path: &Path) -> Result<String, ConfigError> {
    let unreadable =
        |cause: &str| ConfigError::Unreadable { path: path.into(), cause: cause.into() };
    let bytes = match read_up_to(path, LARGEST_FILE + 1) {
        Ok(bytes) => bytes,
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Err(ConfigError::Missing(path.into()));
        }
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            return Err(unreadable(
                "permission denied: let the engine's user read it. Under systemd, put a key in \
                /etc/graphpg-events/keys, and name it as ${GRAPHPG_KEYS}NAME",
            ));
        }
        Err(error) => return Err(unreadable(&error.to_string())),
    };
    if bytes.len() as u64 > LARGEST_FILE {
        return Err(unreadable("it is larger than the limit of 4 MiB"));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed || text.contains('\0') {
        return Err(unreadable("it is not UTF-8 text: save it as UTF-8"));
    }
    Ok(text.into())
}

pub(crate) fn read_up_to(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}
