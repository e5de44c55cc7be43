//! The keys `versions` and `default_version` of `events.webhooks` name the bodies that an endpoint can be pinned to.

use std::collections::BTreeMap;
use std::time::Duration;

use graphpg_events_transform::{Output, Transform};

use crate::config::{Config, VERSION_PREFIX};
use crate::error::Mistake;
use crate::file;
use crate::values::Text;

/// Adds the versions and their transforms.
pub(crate) fn add(
    config: &mut Config,
    versions: BTreeMap<String, Option<file::Version>>,
    timeout: Duration,
) -> Result<(), Mistake> {
    for (name, keys) in versions {
        let is_valid = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        if !is_valid || !(1..=64).contains(&name.len()) {
            return Err(Mistake::at(
                &["versions", &name],
                "a version's name has 1 to 64 of A-Z, a-z, 0-9, ., _ and -: rename it",
            ));
        }
        if let Some(Text(query)) = keys.and_then(|keys| keys.transform) {
            let place = format!("events.webhooks.versions.{name}.transform");
            config.transforms.insert(
                format!("{VERSION_PREFIX}{name}"),
                Transform { query, timeout, place, output: Output::Json },
            );
        }
        config.claimer.versions.push(name);
    }
    Ok(())
}

pub(crate) fn checked_default(
    written: Option<Text>,
    versions: &[String],
) -> Result<Option<String>, Mistake> {
    match written {
        Some(Text(name)) if !versions.contains(&name) => Err(Mistake::at(
            &["default_version"],
            "this is not among `versions`: add it there, with {} if it has no transform",
        )),
        written => Ok(written.map(|name| name.0)),
    }
}
