use reqwest::blocking::RequestBuilder;
use serde_json::Value;

use super::{Engine, World, http};

pub(crate) const API_TOKEN: &str = "an-api-token-of-thirty-two-chars";

/// A client of the API.
#[derive(Clone)]
pub(crate) struct Api {
    /// The address, without `/api/v1`.
    pub url: String,
    token: Option<String>,
    idempotency_key: Option<String>,
}

impl World {
    /// Starts an engine that serves the API and delivers to loopback, with more keys for `webhooks`.
    #[track_caller]
    pub(crate) fn start_api(&self, keys: &str) -> (Engine, Api) {
        self.webhooks(&format!("listen: '127.0.0.1:0', {keys}")).start_with_api_token()
    }

    /// The same, with the file as it is.
    #[track_caller]
    pub(crate) fn start_with_api_token(&self) -> (Engine, Api) {
        let engine = Engine::spawn(self.command("").env("GRAPHPG_API_TOKEN", API_TOKEN)).ready();
        let api = Api::of(&engine);
        (engine, api)
    }
}

impl Api {
    pub(crate) fn of(engine: &Engine) -> Self {
        Self { url: engine.public_url(), token: Some(API_TOKEN.into()), idempotency_key: None }
    }

    pub(crate) fn with_token(&self, token: &str) -> Self {
        Self { token: Some(token.into()), ..self.clone() }
    }

    pub(crate) fn without_token(&self) -> Self {
        Self { token: None, ..self.clone() }
    }

    pub(crate) fn with_key(&self, key: &str) -> Self {
        Self { idempotency_key: Some(key.into()), ..self.clone() }
    }

    /// `route` is a method and a path.
    pub(crate) fn request(&self, route: &str) -> RequestBuilder {
        let (method, path) = route.split_once(' ').unwrap();
        let mut request =
            http().request(method.parse().unwrap(), format!("{}/api/v1{path}", self.url));
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        if let Some(key) = &self.idempotency_key {
            request = request.header("idempotency-key", key);
        }
        request
    }

    /// The answer must be JSON, or empty.
    #[track_caller]
    pub(crate) fn call(&self, route: &str, body: impl ToString) -> (u16, Value) {
        let response = self.request(route).body(body.to_string()).send().unwrap();
        match (response.status().as_u16(), response.text().unwrap()) {
            (204, text) if text.is_empty() => (204, Value::Null),
            (status, text) => (status, serde_json::from_str(&text).unwrap()),
        }
    }

    #[track_caller]
    pub(crate) fn expect(&self, status: u16, route: &str, body: impl ToString) -> Value {
        let (actual, answer) = self.call(route, body);
        assert_eq!(actual, status, "{route}: {answer}");
        answer
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Value {
        self.expect(200, &format!("GET {path}"), "")
    }

    /// One field of each item of a list, through all its pages. `path` must have a query.
    #[track_caller]
    pub(crate) fn all(&self, path: &str, field: &str) -> Vec<Value> {
        let (mut found, mut iterator) = (Vec::new(), String::new());
        loop {
            let page = self.get(&format!("{path}&iterator={iterator}"));
            found.extend(page["data"].as_array().unwrap().iter().map(|item| item[field].clone()));
            if page["done"] == true {
                return found;
            }
            iterator = page["iterator"].as_str().unwrap().into();
        }
    }
}
