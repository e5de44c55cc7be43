//! A trace goes from the writer's transaction to the receiver.

mod deliveries;
mod writers;

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
pub(crate) const PARENT: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

pub(crate) fn traced(traceparent: &str, sql: &str) -> String {
    format!("BEGIN; SET LOCAL graphpg_events.traceparent = '{traceparent}'; {sql}; COMMIT")
}
