//! These are the console's routes. They check who is asking, and then show a page or perform an
//! action.

use actix_web::http::StatusCode;
use actix_web::web::{self, Bytes, Data, ServiceConfig};
use actix_web::{HttpRequest, HttpResponse};
use graphpg_events_admin::{Admin, Operator};
use maud::{Markup, html};

use super::action::Action;
use super::error::Error;
use super::layout::frame;
use super::pages;
use super::perform::perform;
use super::session::{self, Keys};
use super::visit::Visit;
use crate::browser::{self, is_cross_site, redirect};
use crate::fields::Fields;
use crate::parts::frame::Page;
use crate::token::{ShortToken, check_length};

pub struct Console {
    keys: Keys,
    admin: Admin<Operator>,
}

impl Console {
    /// Whoever knows the token can sign in.
    pub fn new(token: &str, admin: Admin<Operator>) -> Result<Self, ShortToken> {
        let name = "GRAPHPG_CONSOLE_TOKEN";
        check_length(name, token)?;
        Ok(Self { keys: Keys::new(token).ok_or(ShortToken(name))?, admin })
    }

    /// Returns nothing unless the request is signed in.
    fn visit<'a>(&'a self, request: &'a HttpRequest, fields: Fields) -> Option<Visit<'a>> {
        let session = self.keys.session(request)?;
        Some(Visit { admin: &self.admin, session, path: request.path(), fields })
    }
}

pub(crate) fn routes(routes: &mut ServiceConfig, console: Data<Console>) {
    routes.service(
        web::scope("/console")
            .app_data(console)
            .wrap(browser::default_headers())
            .configure(browser::assets)
            .route("/sign-in", web::post().to(sign_in))
            .route("/sign-out", web::post().to(sign_out))
            .route("", web::get().to(view))
            .route("/{page:.*}", web::get().to(view))
            .route("/{action}", web::post().to(act)),
    );
}

async fn sign_in(console: Data<Console>, request: HttpRequest, form: Bytes) -> HttpResponse {
    let fields = Fields::parse(&form);
    match console.keys.sign_in(fields.get("token").unwrap_or_default(), &request) {
        Some(cookie) if !is_cross_site(&request) => redirect("/console").cookie(cookie).finish(),
        _ => respond(StatusCode::UNAUTHORIZED, pages::sign_in(Some("That is not the token."))),
    }
}

async fn sign_out(console: Data<Console>, request: HttpRequest, form: Bytes) -> HttpResponse {
    match check_form(&console, &request, form) {
        Ok(_) => redirect("/console").cookie(session::sign_out(&request)).finish(),
        Err(refusal) => refusal.response(),
    }
}

async fn view(console: Data<Console>, request: HttpRequest) -> HttpResponse {
    let fields = Fields::parse(request.query_string().as_bytes());
    let path = request.match_info().query("page").trim_matches('/');
    let Some(visit) = console.visit(&request, fields) else {
        let status = if path.is_empty() { StatusCode::OK } else { StatusCode::UNAUTHORIZED };
        return respond(status, pages::sign_in(None));
    };
    let page = match path.split_once('/').unwrap_or((path, "")) {
        ("", "") => pages::overview(&visit).await,
        ("events", "") if let Some(id) = visit.fields.get("id") => pages::detail(&visit, id).await,
        ("events", "") => pages::events(&visit).await,
        ("events", id) => pages::detail(&visit, id).await,
        ("messages", "") => pages::messages(&visit).await,
        ("endpoints", "") => pages::endpoints(&visit).await,
        _ => Err(Error::NoPage),
    };
    match page {
        Ok(page) => respond(
            StatusCode::OK,
            frame(Some(&visit)).around(page, visit.confirmation().as_deref()),
        ),
        Err(error) => failure(&visit, &error),
    }
}

async fn act(console: Data<Console>, request: HttpRequest, form: Bytes) -> HttpResponse {
    let visit = match check_form(&console, &request, form) {
        Ok(visit) => visit,
        Err(refusal) => return refusal.response(),
    };
    let Some(action) = Action::named(request.match_info().query("action")) else {
        return failure(&visit, &Error::NoAction);
    };
    match perform(&visit, action).await {
        Ok(count) => redirect(&visit.address_after(action, count)).finish(),
        Err(error) => failure(&visit, &error),
    }
}

/// Why a posted form is not acted on.
enum Refusal {
    SignedOut,
    ForeignForm,
}

impl Refusal {
    fn response(self) -> HttpResponse {
        match self {
            Self::SignedOut => respond(StatusCode::UNAUTHORIZED, pages::sign_in(None)),
            Self::ForeignForm => HttpResponse::Forbidden()
                .body("This form is not from this console: reload the page, and try again.\n"),
        }
    }
}

/// Accepts a form only from a signed-in operator, and only from one of the console's own pages.
fn check_form<'a>(
    console: &'a Console,
    request: &'a HttpRequest,
    form: Bytes,
) -> Result<Visit<'a>, Refusal> {
    let fields = Fields::parse(&form);
    let visit = console.visit(request, fields).ok_or(Refusal::SignedOut)?;
    let form_token = visit.fields.get("form_token").unwrap_or_default();
    if is_cross_site(request) || !visit.session.has_form_token(form_token) {
        return Err(Refusal::ForeignForm);
    }
    Ok(visit)
}

fn respond(status: StatusCode, markup: Markup) -> HttpResponse {
    browser::page(HttpResponse::build(status), markup)
}

fn failure(visit: &Visit<'_>, error: &Error) -> HttpResponse {
    let page = Page::new("", "That did not work", html! { p.notice.bad { (error) } });
    respond(error.status(), frame(Some(visit)).around(page, None))
}
