//! Certificates and keys are read here, from the PEM files that the configuration names.

use std::path::Path;

use rustls::pki_types::pem::{Error, PemObject};

use crate::error::ConfigError;
use crate::text_file::read_text;

/// Reads every item of one kind, which `kind` names. There must be at least one.
pub(crate) fn read_pem<T: PemObject>(path: &Path, kind: &str) -> Result<Vec<T>, String> {
    let text = match read_text(path) {
        Ok(text) => text,
        Err(ConfigError::Missing(_)) => {
            return Err(format!("cannot read {}: it does not exist", path.display()));
        }
        Err(error) => return Err(error.to_string()),
    };
    // An error from the parser can quote a line of the file, which may be part of a key.
    match T::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<T>, Error>>() {
        Ok(items) if !items.is_empty() => Ok(items),
        _ => Err(format!("{} holds no PEM {kind}", path.display())),
    }
}
