//! This file names the metrics and their labels. Users' dashboards and alerts depend on these names.

pub const DELIVERIES: &str = "graphpg_event_deliveries_total";
pub const BACKLOG: &str = "graphpg_event_backlog";
pub const OLDEST_DUE: &str = "graphpg_event_oldest_due_seconds";
pub const REQUESTS_IN_FLIGHT: &str = "graphpg_event_requests_in_flight";
pub const TRIGGERS_MISSING: &str = "graphpg_event_triggers_missing";
pub const TRIGGERS_BROKEN: &str = "graphpg_event_triggers_broken";
pub const CONFIG_VALID: &str = "graphpg_event_config_valid";
pub const ENDPOINTS_DISABLED: &str = "graphpg_event_endpoints_disabled_total";
pub const SWEPT: &str = "graphpg_event_swept_total";
pub const DATABASE_ERRORS: &str = "graphpg_event_database_errors_total";
pub const REQUEST_DURATION: &str = "graphpg_event_request_duration_seconds";
pub const DELIVERY_LAG: &str = "graphpg_event_delivery_lag_seconds";
pub const CLAIM_DURATION: &str = "graphpg_event_claim_duration_seconds";
pub const CLAIM_SIZE: &str = "graphpg_event_claim_size";

// These two are labels.
pub const TRIGGER: &str = "graphpg_event_trigger";
pub const OUTCOME: &str = "graphpg_event_outcome";

/// The counter of one trigger's deliveries with one outcome.
pub fn deliveries(trigger: &str, outcome: &'static str) -> metrics::Counter {
    metrics::counter!(DELIVERIES, TRIGGER => trigger.to_owned(), OUTCOME => outcome)
}
