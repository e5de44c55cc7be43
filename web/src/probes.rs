//! These are the routes that machines ask, with no sign-in: `/live`, `/ready`, `/metrics` and
//! `/openapi.json`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use actix_web::web::{self, Data, ServiceConfig};
use actix_web::{HttpResponse, guard};
use graphpg_events_admin::Admin;
use graphpg_events_config::Config;
use graphpg_events_outbox::{Heartbeats, is_disk_full};
use graphpg_events_pg::{Database, PRIMARY_PROBE, Workload};
use metrics_exporter_prometheus::PrometheusHandle;

const READY_DEADLINE: Duration = Duration::from_secs(2);

/// What the probes know of the running instance.
pub struct Probes {
    pub config: Arc<Config>,
    /// There is none when there is nothing to deliver.
    pub database: Option<Database>,
    pub prometheus: PrometheusHandle,
    pub heartbeats: Heartbeats,
    pub is_installed: Arc<AtomicBool>,
}

pub(crate) fn routes(routes: &mut ServiceConfig) {
    let get_or_head = || web::route().guard(guard::Any(guard::Get()).or(guard::Head()));
    routes
        .route("/live", get_or_head().to(live))
        .route("/ready", get_or_head().to(ready))
        .route("/metrics", get_or_head().to(metrics))
        .route("/openapi.json", get_or_head().to(openapi));
}

async fn live(probes: Data<Probes>) -> HttpResponse {
    match probes.heartbeats.stuck(Instant::now()) {
        Some(actor) => unavailable(&format!("the {actor} has stopped or is stuck")),
        None => ok(),
    }
}

async fn ready(probes: Data<Probes>) -> HttpResponse {
    let Some(database) = &probes.database else { return ok() };
    if is_disk_full() {
        return unavailable("the database's disk is full");
    }
    if !probes.is_installed.load(Ordering::Relaxed) {
        return unavailable("the install is not done");
    }
    let database = database.for_workload(Workload::Probes).with_deadline(READY_DEADLINE);
    // The query has a task of its own, so that an attempt to connect goes on to the next host
    // after we have answered.
    let query = actix_rt::spawn(async move { database.query(PRIMARY_PROBE, &[]).await });
    match actix_rt::time::timeout(READY_DEADLINE, query).await {
        Ok(Ok(Ok(_))) => ok(),
        _ => unavailable("the primary database does not answer"),
    }
}

async fn metrics(probes: Data<Probes>) -> HttpResponse {
    HttpResponse::Ok()
        .content_type("text/plain; version=0.0.4; charset=utf-8")
        .body(probes.prometheus.render())
}

async fn openapi(probes: Data<Probes>) -> HttpResponse {
    let Some(database) = &probes.database else {
        return HttpResponse::Ok().json(Admin::openapi_without_triggers(&probes.config));
    };
    let database = database.for_workload(Workload::Strangers);
    match Admin::operator(database, probes.config.clone()).openapi().await {
        Ok(document) => HttpResponse::Ok().json(document),
        Err(_) => unavailable("cannot read the captured tables' columns"),
    }
}

fn ok() -> HttpResponse {
    HttpResponse::Ok().body("ok\n")
}

fn unavailable(problem: &str) -> HttpResponse {
    HttpResponse::ServiceUnavailable().body(format!("{problem}\n"))
}
