//! This binds `webhooks.listen`, and serves the API and the portal on it.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use actix_web::middleware::{DefaultHeaders, NormalizePath, from_fn};
use actix_web::web::Data;
use actix_web::{App, HttpServer};

use super::Gate;
use crate::{api, connections, portal};

/// Load balancers commonly keep an idle connection for a minute, and fail a request if we close it first.
const KEEP_ALIVE: Duration = Duration::from_secs(75);

/// Serves until the process ends, and returns the address that it bound.
pub fn serve_public(gate: Gate) -> io::Result<SocketAddr> {
    let settings = &gate.config().public;
    let (address, most_connections) = (settings.listen, settings.most_connections);
    let gate = Data::new(gate);
    let app = move || {
        let headers = DefaultHeaders::new()
            .add(("cache-control", "no-store"))
            .add(("x-content-type-options", "nosniff"));
        api::add_routes(App::new().configure(portal::routes))
            .app_data(gate.clone())
            .wrap(headers)
            .wrap(NormalizePath::trim())
            .wrap(from_fn(connections::spare_while_answering))
    };
    let server = HttpServer::new(app)
        .workers(1)
        .keep_alive(KEEP_ALIVE)
        .max_connections(most_connections + connections::SPARE)
        .on_connect(move |stream, extensions| {
            connections::admit(most_connections, stream, extensions)
        })
        .disable_signals()
        .bind(address)?;
    let bound = server.addrs().first().copied().unwrap_or(address);
    actix_rt::spawn(server.run());
    Ok(bound)
}
