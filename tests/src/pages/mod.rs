//! The parts that the portal and the console share, each tried in both.

mod bodies;
mod lists;
mod scripted;
mod secrets;

use crate::console::{self, TOKEN};
use crate::support::*;

const WEBHOOKS: &str = "listen: '127.0.0.1:0', portal: {}, allow_networks: [127.0.0.0/8]";

/// A running engine, with a visitor of the tenant `acme` and an operator.
struct Sites {
    engine: Engine,
    tenant: Visitor,
    root: String,
    operator: Visitor,
}

impl Sites {
    /// `keys` are more keys of `events`.
    fn start(world: &World, webhooks: &str, keys: &str) -> Self {
        let engine = console::start(
            world.configure(&format!("webhooks: {{ {WEBHOOKS}, {webhooks} }}, {keys}")),
        );
        let (tenant, root) = crate::portal::enter(world, &engine, "'acme'");
        Self { operator: console::sign_in(&engine, TOKEN), engine, tenant, root }
    }

    /// A path under `/portal` is taken to be under the tenant's session.
    #[track_caller]
    fn get(&self, path: &str) -> Answer {
        let page = match path.strip_prefix("/portal") {
            Some(_) if path.starts_with(&self.root) => self.tenant.get(path),
            Some(rest) => self.tenant.get(&format!("{}{rest}", self.root)),
            None => self.operator.get(path),
        };
        assert_eq!(page.status, 200, "{path}: {}", page.text);
        page
    }
}
