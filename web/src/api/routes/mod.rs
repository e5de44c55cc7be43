//! These are the API's handlers, with the JSON that each takes and gives.

mod access;
mod applications;
mod attempts;
mod deliveries;
mod endpoint_fields;
mod endpoint_out;
mod endpoint_secrets;
mod endpoints;
mod event_types;
mod fetching;
mod message_out;
mod messages;
mod raw_payload;
mod resending;

use actix_web::get;
use actix_web::web::Data;
use utoipa_actix_web::service_config::ServiceConfig;

use super::reply::{Answer, Reply};
use crate::public::Gate;

pub(super) fn all(routes: &mut ServiceConfig) {
    routes
        .service(health)
        .configure(access::routes)
        .configure(applications::routes)
        .configure(attempts::routes)
        .configure(deliveries::routes)
        .configure(endpoint_secrets::routes)
        .configure(endpoints::routes)
        .configure(event_types::routes)
        .configure(fetching::routes)
        .configure(messages::routes)
        .configure(resending::routes);
}

/// Says whether the database answers. It needs no token.
#[utoipa::path(responses((status = NO_CONTENT)), security(()))]
#[get("/health")]
async fn health(gate: Data<Gate>) -> Answer {
    gate.check_health().await?;
    Reply::no_content()
}
