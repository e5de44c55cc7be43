//! The portal, in a real browser and over plain HTTP.

mod browsing;
mod choices;
mod fetching;
mod forms;
mod lists;
mod sessions;
mod unsent;

use crate::support::*;

/// Starts an engine that serves the portal, with more keys for `webhooks`.
fn start(world: &World, keys: &str) -> Engine {
    world.webhooks(&format!("listen: '127.0.0.1:0', {keys}")).start()
}

/// The path of a link. `arguments` are those of `portal_token()`.
fn link(world: &World, arguments: &str) -> String {
    format!("/portal?token={}", world.sql(&format!("SELECT ge.portal_token({arguments})")))
}

/// Follows a new link, and returns the visitor and the path of its session.
pub(crate) fn enter(world: &World, engine: &Engine, arguments: &str) -> (Visitor, String) {
    let stranger = Visitor::stranger(&engine.public_url());
    let answer = stranger.get(&link(world, arguments));
    assert_eq!(answer.status, 303);
    (stranger.with_cookie_of(&answer), answer.header("location").into())
}
