//! The TLS options name PEM files of certificates, keys and revocation lists, which are read here.

use std::path::Path;

use rustls::pki_types::pem::PemObject;

use super::error::TargetError;

/// Reads every item of one kind from the file that `option` names. There must be at least one.
pub(super) fn read_all<T: PemObject>(
    option: &'static str,
    path: &Path,
) -> Result<Vec<T>, TargetError> {
    let error = |cause: String| TargetError::File { option, path: path.into(), cause };
    let items: Vec<T> = T::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|cause| error(cause.to_string()))?;
    if items.is_empty() {
        return Err(error("it holds nothing of that kind as unencrypted PEM".into()));
    }
    Ok(items)
}
