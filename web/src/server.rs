//! This binds the address, and serves the probes and the console on it.

use std::io;
use std::net::SocketAddr;

use actix_web::dev::Service;
use actix_web::middleware::from_fn;
use actix_web::{App, HttpServer};

use crate::connections;
use crate::console::{self, Console};
use crate::probes::{self, Probes};
use crate::replaceable::Replaceable;

/// Each connection takes two descriptors, which deliveries need too.
const MAX_CONNECTIONS: usize = 128;

/// Serves until the process ends, and returns the address that it bound.
pub fn serve(
    address: SocketAddr,
    probes: Replaceable<Probes>,
    console: Replaceable<Console>,
) -> io::Result<SocketAddr> {
    let app = move || {
        let (probes, console) = (probes.clone(), console.clone());
        App::new()
            .wrap_fn(move |mut request, next| {
                probes.attach(&mut request);
                console.attach(&mut request);
                next.call(request)
            })
            .wrap(from_fn(connections::spare_while_answering))
            .configure(probes::routes)
            .configure(console::routes)
    };
    let server = HttpServer::new(app)
        .workers(1)
        .client_request_timeout(connections::TIME_FOR_HEAD)
        .max_connections(MAX_CONNECTIONS + connections::SPARE)
        .on_connect(|stream, extensions| connections::admit(MAX_CONNECTIONS, stream, extensions))
        .disable_signals()
        .bind(address)?;
    let bound = server.addrs().first().copied().unwrap_or(address);
    actix_rt::spawn(server.run());
    Ok(bound)
}
