//! Endpoints that fetch, and `listen --from`.

mod crashing;
mod listening;
mod refusals;
mod requests;
mod results;
mod waiting;

use crate::support::*;

/// A client with the secret of one endpoint.
#[derive(Clone)]
struct Fetcher {
    api: Api,
    id: String,
}

/// Starts an engine with more keys for `webhooks`, and gives `acme` an endpoint that fetches.
fn start(keys: &str) -> (World, Engine, Fetcher) {
    let world = World::new();
    let (engine, api) = world.start_api(keys);
    let fetcher = Fetcher::new(&world, &api, "acme");
    (world, engine, fetcher)
}

/// Sends `acme` a message whose data is `data`, with more arguments for `send()`.
fn send(world: &World, data: impl ToString, arguments: &str) {
    world.sql(&format!("SELECT ge.send('acme', 'e', '{}' {arguments})", data.to_string()));
}

impl Fetcher {
    fn new(world: &World, api: &Api, tenant: &str) -> Self {
        let create =
            format!("SELECT id FROM ge.create_endpoint('{tenant}', 'poll:', secret => '{SECRET}')");
        Self { api: api.with_token(SECRET), id: world.sql(&create) }
    }

    fn at(&self, engine: &Engine) -> Self {
        Self { api: Api::of(engine).with_token(SECRET), id: self.id.clone() }
    }

    fn route(&self) -> String {
        format!("POST /poll/{}", self.id)
    }

    #[track_caller]
    fn poll(&self, body: Value) -> Vec<Value> {
        self.api.expect(200, &self.route(), body)["data"].as_array().unwrap().clone()
    }

    /// What is there, with no wait.
    #[track_caller]
    fn now(&self) -> Vec<Value> {
        self.poll(json!({"waitSeconds": 0}))
    }

    /// Waits until it has this many.
    #[track_caller]
    fn next(&self, count: usize) -> Vec<Value> {
        let mut fetched = Vec::new();
        eventually("requests", || {
            fetched.extend(self.poll(json!({"limit": count - fetched.len(), "waitSeconds": 60})));
            fetched.len() == count
        });
        fetched
    }

    #[track_caller]
    fn report(&self, fetched: &[Value], status: u16) {
        assert_eq!(self.poll(json!({"limit": 0, "results": results(fetched, status)})), [""; 0]);
    }

    #[track_caller]
    fn patch(&self, world: &World, patch: Value) {
        world.sql(&format!("SELECT ge.update_endpoint('acme', '{}', '{patch}')", self.id));
    }
}

fn results(fetched: &[Value], status: u16) -> Value {
    fetched.iter().map(|one| json!({"receipt": one["receipt"], "status": status})).collect()
}

fn body(fetched: &Value) -> Value {
    serde_json::from_str(fetched["body"].as_str().unwrap()).unwrap()
}

/// The `data` of each, with spaces between.
fn data(fetched: &[Value]) -> String {
    Vec::from_iter(fetched.iter().map(|one| body(one)["data"].to_string()))
        .join(" ")
        .replace('"', "")
}
