//! What a message can ask for, and what an endpoint can choose: order, debouncing, a time, filters and versions.

mod cancelling;
mod debounced_rows;
mod debouncing;
mod filters;
pub(crate) mod model;
mod ordering;
mod scheduling;
mod versions;

use crate::support::*;

/// A database with the schema, and an endpoint of `acme` at `/`. Returns that endpoint's id too.
fn with_endpoint(receiver: Receiver, keys: &str) -> (World, String) {
    let world = World::with(receiver);
    let id = world.webhooks(keys).once().endpoint("acme", "/");
    (world, id)
}

#[track_caller]
fn patch(world: &World, endpoint: &str, patch: &str) {
    world.sql(&format!("SELECT ge.update_endpoint('acme', '{endpoint}', '{patch}')"));
}

/// Moves the times of all that waits back by an hour.
fn an_hour_passes(world: &World) {
    world.sql(
        "UPDATE ge.message_options SET deliver_at = deliver_at - interval '1 hour';
        UPDATE ge.event SET deliver_at = deliver_at - interval '1 hour', scheduled_for = scheduled_for - interval '1 hour'
        WHERE status <> 'delivered'",
    );
}

/// The `data` of the requests that have arrived since the last call, in their order.
fn arrived(world: &World) -> String {
    data_of(&world.receiver.take())
}

fn data_of<'a>(requests: impl IntoIterator<Item = &'a Request>) -> String {
    let data = requests.into_iter().map(|request| request.json()["data"].to_string());
    Vec::from_iter(data).join(" ").replace('"', "")
}

/// A receiver that answers 500 until the gate opens.
fn failing_until(gate: &Gate) -> Receiver {
    let gate = gate.clone();
    Receiver::new(move |_| Reply::Status(if gate.is_open() { 200 } else { 500 }))
}
