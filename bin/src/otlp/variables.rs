//! The `OTEL_*` variables are read here by the specification's rules. An empty one is unset, a word
//! may be in any case, and a wrong value is ignored with a warning.

use std::time::Duration;

use graphpg_events_config::variable;

/// What is exported, as the specification calls it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Signal(pub &'static str);

impl Signal {
    pub(super) const METRICS: Self = Self("metrics");
    pub(super) const TRACES: Self = Self("traces");

    /// The names of one setting of the exporter. The one for this signal wins over the one for all.
    pub(super) fn names(self, setting: &str) -> [String; 2] {
        let own = self.0.to_uppercase();
        [format!("OTEL_EXPORTER_OTLP_{own}_{setting}"), format!("OTEL_EXPORTER_OTLP_{setting}")]
    }

    pub(super) fn setting(self, setting: &str) -> Option<String> {
        self.names(setting).iter().find_map(|name| variable(name))
    }
}

/// Reads a variable with `parse`, which is given its value in lower case.
pub(super) fn parsed<T>(
    name: &str,
    expected: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Option<T> {
    let value = parse(&variable(name)?.trim().to_lowercase());
    if value.is_none() {
        tracing::warn!("ignoring {name}, which must be {expected}");
    }
    value
}

/// Reads a number of milliseconds, in which 0 means no limit.
pub(super) fn timeout(name: &str) -> Option<Duration> {
    const NO_LIMIT: Duration = Duration::from_millis(i32::MAX as u64);
    let milliseconds: u32 = parsed(name, "a number of milliseconds", |text| text.parse().ok())?;
    Some(if milliseconds == 0 { NO_LIMIT } else { Duration::from_millis(milliseconds.into()) })
}
