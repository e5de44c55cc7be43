//! The engine's own HTTP server: probes, metrics, the OpenAPI document and the console.

pub(crate) mod openapi;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use actix_web::web::{self, Data};
use actix_web::{App, HttpResponse, HttpServer};
use graphpg_events_pg::Database;
use metrics_exporter_prometheus::PrometheusHandle;

use crate::console::{self, Console};
use crate::error::Error;
use graphpg_events_config::Config;
use graphpg_events_outbox::Heartbeats;

const READY_DEADLINE: Duration = Duration::from_secs(2);

pub(crate) struct Service {
    pub config: Arc<Config>,
    /// None when there is nothing to deliver.
    pub database: Option<Database>,
    pub prometheus: PrometheusHandle,
    pub heartbeats: Heartbeats,
    pub is_installed: AtomicBool,
}

/// Serves until the process ends, and returns the address bound.
pub(crate) fn serve(
    address: SocketAddr,
    service: Arc<Service>,
    console: Option<Console>,
) -> Result<SocketAddr, Error> {
    let (service, console) = (Data::from(service), console.map(Data::new));
    let app = move || {
        let get = || {
            web::route()
                .guard(actix_web::guard::Any(actix_web::guard::Get()).or(actix_web::guard::Head()))
        };
        App::new()
            .app_data(service.clone())
            .route("/live", get().to(live))
            .route("/ready", get().to(ready))
            .route("/metrics", get().to(metrics))
            .route("/openapi.json", get().to(document))
            .configure(|routes| {
                console.iter().for_each(|console| console::routes(routes, console.clone()))
            })
    };
    let server =
        HttpServer::new(app).workers(1).max_connections(256).disable_signals().bind(address);
    let server = server.map_err(|cause| Error::Listen { address, cause })?;
    let bound = server.addrs().first().copied().unwrap_or(address);
    actix_rt::spawn(server.run());
    Ok(bound)
}

fn verdict(problem: Option<&str>) -> HttpResponse {
    match problem {
        None => HttpResponse::Ok().body("ok\n"),
        Some(problem) => HttpResponse::ServiceUnavailable().body(format!("{problem}\n")),
    }
}

async fn live(service: Data<Service>) -> HttpResponse {
    match service.heartbeats.stuck(Instant::now()) {
        Some(actor) => verdict(Some(&format!("the {actor} has stopped or is stuck"))),
        None => verdict(None),
    }
}

async fn ready(service: Data<Service>) -> HttpResponse {
    let Some(database) = &service.database else { return verdict(None) };
    if !service.is_installed.load(Ordering::Relaxed) {
        return verdict(Some("the install is not done"));
    }
    let database = database.with_deadline(READY_DEADLINE);
    // A call of its own, so that a connection attempt goes on to the next host after we have answered.
    let probe =
        actix_rt::spawn(async move { database.query(graphpg_events_pg::PRIMARY_PROBE, &[]).await });
    let answers = matches!(actix_rt::time::timeout(READY_DEADLINE, probe).await, Ok(Ok(Ok(_))));
    verdict((!answers).then_some("the primary database does not answer"))
}

async fn metrics(service: Data<Service>) -> HttpResponse {
    HttpResponse::Ok()
        .content_type("text/plain; version=0.0.4; charset=utf-8")
        .body(service.prometheus.render())
}

async fn document(service: Data<Service>) -> HttpResponse {
    match openapi::document(&service.config, service.database.as_ref()).await {
        Ok(document) => HttpResponse::Ok().json(document),
        Err(_) => verdict(Some("cannot read the captured tables' columns")),
    }
}
