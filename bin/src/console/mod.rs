//! The operator's web pages: rendered on the server, with no script and nothing from elsewhere.

mod actions;
mod chart;
mod layout;
mod pages;
mod session;

use std::collections::HashMap;
use std::sync::Arc;

use actix_web::http::{StatusCode, header};
use actix_web::middleware::DefaultHeaders;
use actix_web::web::{self, Data, Form, Query, ServiceConfig};
use actix_web::{HttpRequest, HttpResponse};
use graphpg_events_pg::Database;
use maud::Markup;

use crate::error::Error;
use graphpg_events_config::Config;
use session::{Keys, Session};

const SHORTEST_TOKEN: usize = 32;
const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

pub(crate) struct Console {
    keys: Keys,
    database: Database,
    config: Arc<Config>,
}

/// A query string or a form.
#[derive(serde::Deserialize)]
#[serde(transparent)]
struct Fields(HashMap<String, String>);

impl Fields {
    fn get(&self, name: &str) -> Option<&str> {
        self.0
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty() && !value.contains('\0'))
    }
}

/// One signed-in request.
struct Visit<'a> {
    database: &'a Database,
    config: &'a Config,
    session: Session,
    fields: Fields,
    /// Where an action taken on this page returns to.
    here: String,
}

impl Console {
    pub(crate) fn new(token: &str, database: Database, config: Arc<Config>) -> Result<Self, Error> {
        let keys = Keys::new(token).filter(|_| token.chars().count() >= SHORTEST_TOKEN).ok_or_else(|| {
            Error::WrongCall(format!("GRAPHPG_CONSOLE_TOKEN is shorter than {SHORTEST_TOKEN} characters: make one with `graphpg-events secret`"))
        })?;
        Ok(Self { keys, database, config })
    }

    fn visit(&self, request: &HttpRequest, fields: Fields) -> Option<Visit<'_>> {
        let here = layout::link(
            request.path(),
            fields.0.iter().filter(|(name, _)| !["did", "count"].contains(&name.as_str())),
        );
        Some(Visit {
            database: &self.database,
            config: &self.config,
            session: self.keys.session(request)?,
            fields,
            here,
        })
    }
}

pub(crate) fn routes(routes: &mut ServiceConfig, console: Data<Console>) {
    let headers = DefaultHeaders::new()
        .add((header::CONTENT_SECURITY_POLICY, POLICY))
        .add((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .add((header::REFERRER_POLICY, "same-origin"))
        .add((header::CACHE_CONTROL, "no-store"));
    let asset = |kind: &'static str, text: &'static str| {
        web::get().to(move || async move { HttpResponse::Ok().content_type(kind).body(text) })
    };
    routes.service(
        web::scope("/console")
            .app_data(console)
            .wrap(headers)
            .route("/style.css", asset("text/css", include_str!("style.css")))
            .route("/icon.svg", asset("image/svg+xml", include_str!("icon.svg")))
            .route("/sign-in", web::post().to(sign_in))
            .route("", web::get().to(view))
            .route("/{page:.*}", web::get().to(view))
            .route("/{action}", web::post().to(act)),
    );
}

fn page(status: StatusCode, markup: Markup) -> HttpResponse {
    HttpResponse::build(status).content_type("text/html; charset=utf-8").body(markup.into_string())
}

fn redirect(to: &str) -> actix_web::HttpResponseBuilder {
    let mut response = HttpResponse::SeeOther();
    response.insert_header((header::LOCATION, to));
    response
}

fn failure(visit: &Visit<'_>, error: &Error) -> HttpResponse {
    let status = match error {
        Error::Input(_) | Error::WrongCall(_) => StatusCode::BAD_REQUEST,
        Error::Refused(_) => StatusCode::NOT_FOUND,
        _ if error.is_outage() => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::CONFLICT,
    };
    page(
        status,
        layout::frame(visit, "That did not work", maud::html! { p.notice.bad { (error) } }),
    )
}

/// Browsers say when another site made them send a request.
fn is_cross_site(request: &HttpRequest) -> bool {
    request
        .headers()
        .get("sec-fetch-site")
        .is_some_and(|site| site != "same-origin" && site != "none")
}

async fn sign_in(
    console: Data<Console>,
    request: HttpRequest,
    Form(fields): Form<Fields>,
) -> HttpResponse {
    match console
        .keys
        .sign_in(fields.get("token").unwrap_or_default(), &request)
        .filter(|_| !is_cross_site(&request))
    {
        Some(cookie) => redirect("/console").cookie(cookie).finish(),
        None => page(StatusCode::UNAUTHORIZED, layout::sign_in(Some("That is not the token."))),
    }
}

async fn view(
    console: Data<Console>,
    request: HttpRequest,
    Query(fields): Query<Fields>,
) -> HttpResponse {
    let name = request.match_info().query("page").trim_matches('/');
    let Some(visit) = console.visit(&request, fields) else {
        return page(
            if name.is_empty() { StatusCode::OK } else { StatusCode::UNAUTHORIZED },
            layout::sign_in(None),
        );
    };
    let content = match name.split_once('/').unwrap_or((name, "")) {
        ("", "") => pages::overview(&visit).await,
        ("events", "") if let Some(id) = visit.fields.get("id") => pages::detail(&visit, id).await,
        ("events", "") => pages::events(&visit).await,
        ("events", id) => pages::detail(&visit, id).await,
        ("messages", "") => pages::messages(&visit).await,
        ("endpoints", "") => pages::endpoints(&visit).await,
        _ => Err(Error::Refused("there is no such page".into())),
    };
    content.map_or_else(|error| failure(&visit, &error), |markup| page(StatusCode::OK, markup))
}

async fn act(
    console: Data<Console>,
    request: HttpRequest,
    form: Option<Form<Fields>>,
) -> HttpResponse {
    let Some(visit) =
        console.visit(&request, form.map_or(Fields(HashMap::new()), Form::into_inner))
    else {
        return page(StatusCode::UNAUTHORIZED, layout::sign_in(None));
    };
    if is_cross_site(&request)
        || !session::same(
            visit.fields.get("form_token").unwrap_or_default(),
            &visit.session.form_token,
        )
    {
        return HttpResponse::Forbidden()
            .body("This form is not from this console: reload the page, and try again.\n");
    }
    match request.match_info().query("action") {
        "sign-out" => redirect("/console").cookie(session::sign_out(&request)).finish(),
        action => match actions::perform(&visit, action).await {
            Ok(count) => {
                let back = visit
                    .fields
                    .get("back")
                    .filter(|back| back.starts_with("/console"))
                    .unwrap_or("/console");
                redirect(&format!(
                    "{back}{}did={action}&count={count}",
                    if back.contains('?') { '&' } else { '?' }
                ))
                .finish()
            }
            Err(error) => failure(&visit, &error),
        },
    }
}
