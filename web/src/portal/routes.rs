//! These are the portal's routes. They check who is asking, and then show a page or perform an action.

use actix_web::http::header::{CONTENT_SECURITY_POLICY, HeaderValue};
use actix_web::http::{Method, StatusCode};
use actix_web::web::{self, Bytes, Data, Payload, ServiceConfig};
use actix_web::{HttpRequest, HttpResponse};
use graphpg_events_admin::Via;
use graphpg_events_config::Access;
use serde_json::json;

use super::layout::{entrance, failure, frame, without_cookie};
use super::pages::{
    activity, catalogue, endpoint, endpoints, fetching, filter, message, messages, secret, sending,
    settings,
};
use super::session::{PortalSession, is_secure, origin};
use super::theme;
use super::visit::Visit;
use crate::browser::{self, content_policy};
use crate::fields::Fields;
use crate::parts::endpoint_form::Draft;
use crate::parts::form::Forms;
use crate::parts::frame::{Outcome, Page};
use crate::public::{Error, Gate, LARGEST_BODY, Visitor, read_body};
use crate::rights::Holder;

/// An SVG file can hold scripts, which must not run as ours if somebody opens the logo by itself.
const LOGO_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox";

/// A stranger may post no more than this many bytes.
const LONGEST_LINK: usize = 4096;

pub(crate) fn routes(routes: &mut ServiceConfig) {
    routes.service(
        web::scope("/portal")
            .wrap(browser::default_headers())
            .app_data(web::PayloadConfig::new(LONGEST_LINK))
            .configure(browser::assets)
            .route("/theme.css", web::get().to(theme))
            .route("/logo", web::get().to(logo))
            .route("", web::get().to(follow_link))
            .route("", web::post().to(take_token))
            .route("/{path:.*}", web::to(visit)),
    );
}

async fn theme(gate: Data<Gate>) -> HttpResponse {
    match gate.config().public.portal.color {
        Some(color) => HttpResponse::Ok().content_type("text/css").body(theme::style_sheet(color)),
        None => HttpResponse::NotFound().finish(),
    }
}

async fn logo(gate: Data<Gate>) -> HttpResponse {
    match &gate.config().public.portal.logo {
        Some(logo) => HttpResponse::Ok()
            .content_type(logo.content_type)
            .insert_header((CONTENT_SECURITY_POLICY, LOGO_POLICY))
            .insert_header(("cache-control", "max-age=300"))
            .body(logo.bytes.clone()),
        None => HttpResponse::NotFound().finish(),
    }
}

/// A link has its token after `#`, which only the page's script can read, or else in its query string.
async fn follow_link(gate: Data<Gate>, request: HttpRequest) -> HttpResponse {
    match Fields::parse(request.query_string().as_bytes()).get("token") {
        Some(token) => enter(&gate, &request, token).await,
        None => framable(&gate, without_session(&gate, entrance())),
    }
}

async fn take_token(gate: Data<Gate>, request: HttpRequest, form: Bytes) -> HttpResponse {
    let fields = Fields::parse(&form);
    // Without the script, the whole link is pasted.
    let link = fields.get("token").unwrap_or_default();
    enter(&gate, &request, link.rsplit_once("token=").map_or(link, |(_, token)| token)).await
}

/// Trades a token for a session.
async fn enter(gate: &Gate, request: &HttpRequest, token: &str) -> HttpResponse {
    let session = PortalSession { token: token.into() };
    let sign_in = async {
        let visitor = gate.admit_tenant(request, token, Via::Portal).await?;
        visitor.admin.note("sign_in", None, json!({})).await?;
        Ok(session.begin(&session.cookies(request, &gate.config().public), visitor.seconds_left))
    };
    framable(
        gate,
        sign_in.await.unwrap_or_else(|error: Error| without_session(gate, failure(&error))),
    )
}

async fn visit(gate: Data<Gate>, request: HttpRequest, body: Payload) -> HttpResponse {
    let response = answer(&gate, &request, body)
        .await
        .unwrap_or_else(|error| without_session(&gate, failure(&error)));
    framable(&gate, response)
}

fn framable(gate: &Gate, mut response: HttpResponse) -> HttpResponse {
    if let Ok(policy) = HeaderValue::try_from(content_policy(&gate.config().public.portal.embed_in))
    {
        response.headers_mut().insert(CONTENT_SECURITY_POLICY, policy);
    }
    response
}

fn without_session(gate: &Gate, page: Page) -> HttpResponse {
    let response = HttpResponse::build(page.status);
    browser::page(response, frame(&gate.config().public.portal, None, false).around(page, None))
}

async fn answer(gate: &Gate, request: &HttpRequest, body: Payload) -> Result<HttpResponse, Error> {
    let path = Vec::from_iter(request.match_info().query("path").split('/'));
    let (id, path) = path.split_first().ok_or(Error::NotFound)?;
    let Some(session) = PortalSession::of(request, id) else {
        let settings = &gate.config().public;
        let lacks_https = !settings.portal.embed_in.is_empty() && !is_secure(request, settings);
        return Ok(without_session(gate, without_cookie(lacks_https)));
    };
    let visitor = gate.admit_tenant(request, &session.token, Via::Portal).await?;
    let cookies = session.cookies(request, &gate.config().public);

    let mut visit = Visit {
        admin: &visitor.admin,
        root: &cookies.path,
        origin: origin(request, &gate.config().public),
        token: &session.token,
        forms: (visitor.access == Access::Manage).then(|| Forms { token: session.form_token() }),
        fields: Fields::parse(request.query_string().as_bytes()),
    };
    let mut path = path.to_vec();
    // Revealing a secret takes a right of its own, so it counts as a route of its own.
    if path.last() == Some(&"secret") && visit.fields.get("reveal").is_some() {
        path.push("reveal");
    }
    let check = |method| {
        let route = [&[&*cookies.path], &path[..]].concat().join("/");
        Holder::Tenant(visitor.access)
            .check(method, &route)
            .map_err(|denied| gate.refuse(request, &visitor.admin, denied))
    };
    let outcome = async {
        match *request.method() {
            Method::GET | Method::HEAD => {
                check("GET")?;
                show(&visit, &path).await.map(Outcome::Show)
            }
            Method::POST => {
                check("POST")?;
                visit.fields = read_form(gate, &visit, request, body).await?;
                act(&visit, &path).await
            }
            _ => Err(Error::WrongMethod { allowed: "GET, POST".into() }),
        }
    };
    Ok(match outcome.await.unwrap_or_else(|error| failure(&error).into()) {
        Outcome::Done { go_to, receipt } => cookies.redirect_with_receipt(&go_to, &receipt),
        Outcome::Show(page) => respond(&visitor, &cookies, request, page),
    })
}

fn respond(
    visitor: &Visitor,
    cookies: &browser::Cookies,
    request: &HttpRequest,
    page: Page,
) -> HttpResponse {
    let mut response = HttpResponse::build(page.status);
    let receipt = if page.status == StatusCode::OK {
        cookies.take_receipt(request, &mut response)
    } else {
        None
    };
    let frame = frame(
        &visitor.admin.config().public.portal,
        Some(&cookies.path),
        visitor.access == Access::Read,
    );
    browser::page(response, frame.around(page, receipt.as_deref()))
}

/// Accepts a form only from one of the session's own pages.
async fn read_form(
    gate: &Gate,
    visit: &Visit<'_>,
    request: &HttpRequest,
    body: Payload,
) -> Result<Fields, Error> {
    let forms = visit.forms()?;
    let fields = Fields::parse(&read_body(request, body, LARGEST_BODY).await?);
    if !forms.is_own(request, &fields) {
        gate.count_refusal(request, visit.admin, None, "the form is not from this portal");
        return Err(Error::Forbidden(
            "takes forms only from its own pages: reload the page, and try again",
        ));
    }
    Ok(fields)
}

async fn show(visit: &Visit<'_>, path: &[&str]) -> Result<Page, Error> {
    match path {
        [] => endpoints::list(visit).await,
        ["endpoints", "new"] => settings::new_form(visit, Draft::Opened).await,
        ["endpoints", id, rest @ ..] => {
            let endpoint = &visit.admin.endpoint(id).await?;
            match rest {
                [] => endpoint::overview(visit, endpoint).await,
                ["settings"] => settings::edit_form(visit, endpoint, Draft::Opened).await,
                ["filter"] => filter::trial(visit, endpoint).await,
                ["delete"] => settings::confirm_deleting(visit, endpoint),
                ["disable"] => settings::confirm_disabling(visit, endpoint),
                ["secret"] => secret::show(visit, endpoint, false).await,
                ["secret", "reveal"] => secret::show(visit, endpoint, true).await,
                ["end-grace"] => secret::confirm_ending_grace(visit, endpoint),
                ["fetching"] => fetching::how_to_fetch(visit, endpoint),
                ["rotate"] => secret::confirm_rotating(visit, endpoint),
                ["test"] => sending::test_form(visit, endpoint, None).await,
                ["recover"] => sending::recovery_form(visit, endpoint, None).await,
                _ => Err(Error::NotFound),
            }
        }
        ["listen"] => fetching::listen(visit),
        ["messages"] => messages::list(visit).await,
        ["messages", id] => message::show(visit, id).await,
        ["activity"] => activity::list(visit).await,
        ["event-types"] => catalogue::list(visit).await,
        _ => Err(Error::NotFound),
    }
}

async fn act(visit: &Visit<'_>, path: &[&str]) -> Result<Outcome, Error> {
    match path {
        ["endpoints", "new"] => settings::create(visit).await,
        ["endpoints", id, action] => {
            let endpoint = &visit.admin.endpoint(id).await?;
            match *action {
                "settings" => settings::save(visit, endpoint).await,
                "delete" => settings::delete(visit, endpoint).await,
                "disable" => settings::disable(visit, endpoint).await,
                "enable" => settings::enable(visit, endpoint).await,
                "rotate" => secret::rotate(visit, endpoint).await,
                "end-grace" => secret::end_grace(visit, endpoint).await,
                "test" => sending::send_test(visit, endpoint).await,
                "recover" => sending::recover(visit, endpoint).await,
                "resend" => sending::resend(visit, endpoint).await,
                _ => Err(Error::NotFound),
            }
        }
        _ => Err(Error::NotFound),
    }
}
