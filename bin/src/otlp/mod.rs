//! Metrics and spans are pushed to an OpenTelemetry collector from here, as the `OTEL_*` variables say.
//!
//! The exporter's library reads most of those, and retries. `variables` reads the others, `resource`
//! describes this instance, `client` makes the requests, and `recorder` hands over the metrics.

mod client;
mod provider;
mod recorder;
mod resource;
mod variables;

pub(crate) use provider::{meter_provider, tracer_provider};
pub(crate) use recorder::OtlpRecorder;
