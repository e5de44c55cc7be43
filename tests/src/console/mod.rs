//! The console, in a real browser and over plain HTTP.

mod access;
mod browsing;
mod messages;
mod receipts;

use crate::support::*;

pub(crate) const TOKEN: &str = "a token of more than thirty-two characters";

pub(crate) fn start(world: &World) -> Engine {
    Engine::spawn(world.command("").env("GRAPHPG_CONSOLE_TOKEN", TOKEN)).ready()
}

pub(crate) fn sign_in(engine: &Engine, token: &str) -> Visitor {
    let stranger = Visitor::stranger(&engine.url);
    stranger.with_cookie_of(&stranger.post("/console/sign-in", &[("token", token)]))
}
