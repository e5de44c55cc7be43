//! This adds the API's routes to a server, with the OpenAPI document that is derived from their handlers.

use actix_web::dev::{ServiceFactory, ServiceRequest};
use actix_web::web::{self, Data};
use actix_web::{App, HttpRequest, HttpResponse};
use graphpg_events_outbox::schema::RELEASE;
use serde_json::{Value, json};
use utoipa::OpenApi;
use utoipa_actix_web::{AppExt, scope};

use super::reply::{Failure, Invalid};
use super::routes;
use crate::public::Error;

/// Any route may answer with these.
const FAILURES: [(&str, &str); 9] = [
    ("401", "The token is missing, wrong or expired."),
    ("403", "The token may not do this."),
    ("404", "It does not exist, or is another tenant's."),
    ("408", "The body did not arrive in time."),
    ("409", "What is stored does not allow it."),
    ("413", "The body is too large."),
    ("422", "A field is wrong."),
    ("429", "The tenant has asked for too much."),
    ("503", "The database is away, or too many large messages are arriving."),
];

#[derive(OpenApi)]
#[openapi(components(schemas(Failure, Invalid)))]
struct Outline;

struct Document(Value);

pub(crate) fn add_routes<T>(app: App<T>) -> App<T>
where
    T: ServiceFactory<ServiceRequest, Config = (), Error = actix_web::Error, InitError = ()>,
{
    let app = app.route("/api/v1/openapi.json", web::get().to(document));
    let (app, derived) = app
        .into_utoipa_app()
        .openapi(Outline::openapi())
        .service(scope("/api/v1").configure(routes::all))
        .split_for_parts();
    app.app_data(Data::new(Document(completed(json!(derived))))).default_service(web::to(no_route))
}

async fn document(document: Data<Document>) -> HttpResponse {
    HttpResponse::Ok().json(&document.0)
}

async fn no_route(request: HttpRequest, document: Data<Document>) -> Result<HttpResponse, Error> {
    let pattern = request.match_pattern().unwrap_or_default();
    let methods = document.0["paths"][pattern].as_object().ok_or(Error::NotFound)?;
    let allowed = Vec::from_iter(methods.keys().map(|method| method.to_uppercase())).join(", ");
    Err(Error::WrongMethod { allowed })
}

/// Adds what `Call` does for every handler, and so no handler declares.
fn completed(mut document: Value) -> Value {
    document["info"] = json!({"title": "graphpg-events", "version": RELEASE, "description": "Manages tenants, their endpoints and their messages. An application is a tenant."});
    document["security"] = json!([{"token": []}]);
    document["components"]["securitySchemes"] =
        json!({"token": {"type": "http", "scheme": "bearer"}});
    for (path, methods) in document["paths"].as_object_mut().into_iter().flatten() {
        for (method, operation) in methods.as_object_mut().into_iter().flatten() {
            let mut parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
            parameters.retain(|parameter| parameter["in"] != "path");
            for name in path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'))
            {
                parameters.push(json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}));
            }
            if method == "post" && path != "/api/v1/poll/{endpoint_id}" {
                let description =
                    "A repeat within 12 hours gets the first success's answer, and does nothing.";
                parameters.push(json!({"name": "idempotency-key", "in": "header", "description": description, "schema": {"type": "string"}}));
            }
            operation["parameters"] = parameters.into();
            for (status, description) in FAILURES {
                let schema = json!({"$ref": format!("#/components/schemas/{}", if status == "422" { "Invalid" } else { "Failure" })});
                operation["responses"][status] = json!({"description": description, "content": {"application/json": {"schema": schema}}});
            }
        }
    }
    document
}
