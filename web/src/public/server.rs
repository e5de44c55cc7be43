//! This binds `webhooks.listen`, and serves the API and the portal on it.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use actix_web::dev::{ServerHandle, Service};
use actix_web::middleware::{DefaultHeaders, NormalizePath, from_fn};
use actix_web::{App, HttpServer};
use graphpg_events_config::PublicSettings;

use super::Gate;
use crate::replaceable::Replaceable;
use crate::{api, connections, portal};

/// Load balancers commonly keep an idle connection for a minute, and fail a request if we close it first.
const KEEP_ALIVE: Duration = Duration::from_secs(75);

/// Returns the address that it bound, and the handle that stops it.
pub fn serve_public(
    settings: &PublicSettings,
    gate: Replaceable<Gate>,
) -> io::Result<(SocketAddr, ServerHandle)> {
    let (address, max_connections) = (settings.listen, settings.max_connections);
    let app = move || {
        let gate = gate.clone();
        let headers = DefaultHeaders::new()
            .add(("cache-control", "no-store"))
            .add(("x-content-type-options", "nosniff"));
        api::add_routes(App::new().configure(portal::routes))
            .wrap_fn(move |mut request, next| {
                gate.attach(&mut request);
                next.call(request)
            })
            .wrap(from_fn(api::allow_any_origin))
            .wrap(headers)
            .wrap(NormalizePath::trim())
            .wrap(from_fn(connections::spare_while_answering))
    };
    let server = HttpServer::new(app)
        .workers(1)
        .keep_alive(KEEP_ALIVE)
        .client_request_timeout(connections::TIME_FOR_HEAD)
        // Whoever stops the server decides how long to wait, since a reload can change that.
        .shutdown_timeout(u64::MAX)
        .max_connections(max_connections + connections::SPARE)
        .on_connect(move |stream, extensions| {
            connections::admit(max_connections, stream, extensions)
        })
        .disable_signals()
        .bind(address)?;
    let bound = server.addrs().first().copied().unwrap_or(address);
    let server = server.run();
    let handle = server.handle();
    actix_rt::spawn(server);
    Ok((bound, handle))
}
