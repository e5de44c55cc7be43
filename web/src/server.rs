//! This binds the address, and serves the probes and the console on it.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use actix_web::middleware::from_fn;
use actix_web::web::Data;
use actix_web::{App, HttpServer};

use crate::connections;
use crate::console::{self, Console};
use crate::probes::{self, Probes};

/// Each connection takes two descriptors, which deliveries need too.
const MOST_CONNECTIONS: usize = 128;

/// Serves until the process ends, and returns the address that it bound.
pub fn serve(
    address: SocketAddr,
    probes: Arc<Probes>,
    console: Option<Console>,
) -> io::Result<SocketAddr> {
    let (probes, console) = (Data::from(probes), console.map(Data::new));
    let app = move || {
        App::new().wrap(from_fn(connections::spare_while_answering)).configure(|routes| {
            probes::routes(routes, probes.clone());
            if let Some(console) = &console {
                console::routes(routes, console.clone());
            }
        })
    };
    let server = HttpServer::new(app)
        .workers(1)
        .max_connections(MOST_CONNECTIONS + connections::SPARE)
        .on_connect(|stream, extensions| connections::admit(MOST_CONNECTIONS, stream, extensions))
        .disable_signals()
        .bind(address)?;
    let bound = server.addrs().first().copied().unwrap_or(address);
    actix_rt::spawn(server.run());
    Ok(bound)
}
