//! These are the console's routes. They check who is asking, and then show a page or perform an
//! action.

use actix_web::http::{Method, StatusCode};
use actix_web::web::{self, Bytes, Data, ServiceConfig};
use actix_web::{HttpRequest, HttpResponse, guard};
use graphpg_events_admin::Change;

use super::addresses::OVERVIEW;
use super::cookie::{self, cookies};
use super::error::Error;
use super::layout::{self, failure, frame};
use super::pages::{
    audit, cancelling, changing, destination, detail, endpoint, endpoints, events, messages,
    overview, pausing, tenants,
};
use super::session::{Console, Session};
use super::visit::{Visit, back};
use crate::browser::{self, is_cross_site, redirect};
use crate::fields::Fields;
use crate::parts::endpoint_form::Draft;
use crate::parts::frame::{Outcome, Page};

pub(crate) fn routes(routes: &mut ServiceConfig) {
    routes.service(
        web::scope("/console")
            .guard(guard::fn_guard(|request| request.app_data::<Data<Console>>().is_some()))
            .wrap(browser::default_headers())
            .configure(browser::assets)
            .route("/sign-in", web::post().to(sign_in))
            .route("", web::to(visit))
            .route("/{path:.*}", web::to(visit)),
    );
}

async fn sign_in(console: Data<Console>, request: HttpRequest, form: Bytes) -> HttpResponse {
    let fields = Fields::parse(&form);
    let back = back(&fields).unwrap_or(OVERVIEW);
    let token = fields.get("token").filter(|_| !is_cross_site(&request)).unwrap_or_default();
    let mut response = redirect(back);
    match console.sign_in(&request, token, &mut response).await {
        Ok(true) => response.finish(),
        Ok(false) => respond(&request, None, layout::sign_in(back, Some("That is not the token."))),
        Err(error) => respond(&request, None, failure(&error, back)),
    }
}

async fn visit(console: Data<Console>, request: HttpRequest, form: Bytes) -> HttpResponse {
    let is_action = request.method() == Method::POST;
    let fields = Fields::parse(if is_action { &form } else { request.query_string().as_bytes() });
    let own_address = request.uri().path_and_query().map_or(OVERVIEW, |address| address.as_str());
    let here =
        if is_action { back(&fields).unwrap_or(own_address) } else { own_address }.to_owned();
    let session = match console.session(&request).await {
        Ok(Some(session)) => session,
        Ok(None) if !console.takes_tokens() => {
            return respond(&request, None, layout::without_proxy());
        }
        Ok(None) => {
            let mut page = layout::sign_in(&here, None);
            if is_action {
                page.status = StatusCode::UNAUTHORIZED;
            }
            return respond(&request, None, page);
        }
        Err(error) => return respond(&request, None, failure(&error, &here)),
    };

    let visit = Visit {
        admin: &session.admin,
        forms: &session.forms,
        session: &session,
        here,
        fields,
        portal_token: cookie::portal_token(&request),
    };
    let path = Vec::from_iter(
        request.match_info().query("path").split('/').filter(|part| !part.is_empty()),
    );
    let (method, route) =
        (if is_action { "POST" } else { "GET" }, [&[OVERVIEW], &path[..]].concat().join("/"));
    let outcome = if let Err(error) = console.check_right(&request, &session, method, &route) {
        Err(error)
    } else if !is_action {
        show(&visit, &path).await.map(Outcome::Show)
    } else if !visit.forms.is_own(&request, &visit.fields) {
        console.count_refusal(&request, &session.name, None, "the form is not from this console");
        Err(Error::ForeignForm)
    } else if path == ["sign-out"] {
        return sign_out(&request, &session).await;
    } else if path == ["tenant"] {
        return make_portal_link(&request, &visit).await;
    } else {
        act(&visit, &path).await
    };
    let unreached = session.admin.unreached();
    let respond =
        |page| respond(&request, Some(&session), layout::with_unreached(page, &unreached));
    match outcome {
        Ok(Outcome::Done { go_to, mut receipt }) => {
            for (name, _) in &unreached {
                receipt += &format!(" Shard {name} was not reached.");
            }
            cookies(&request).redirect_with_receipt(&go_to, &receipt)
        }
        Ok(Outcome::Show(page)) => respond(page),
        Err(error) => respond(failure(&error, if is_action { &visit.here } else { OVERVIEW })),
    }
}

async fn sign_out(request: &HttpRequest, session: &Session) -> HttpResponse {
    if let Err(error) = session.sign_out().await {
        return respond(request, Some(session), failure(&error, OVERVIEW));
    }
    let mut response = redirect(OVERVIEW);
    cookie::remove(request, &mut response);
    response.finish()
}

async fn make_portal_link(request: &HttpRequest, visit: &Visit<'_>) -> HttpResponse {
    match tenants::make_portal_link(visit).await {
        Ok((token, page)) => {
            let mut response = redirect(&page);
            cookie::set_portal_token(request, &mut response, &token);
            response.finish()
        }
        Err(error) => respond(request, Some(visit.session), failure(&error, &visit.here)),
    }
}

fn respond(request: &HttpRequest, session: Option<&Session>, page: Page) -> HttpResponse {
    let mut response = HttpResponse::build(page.status);
    let receipt = cookies(request).take_receipt(request, &mut response);
    browser::page(response, frame(session).around(page, receipt.as_deref()))
}

async fn show(visit: &Visit<'_>, path: &[&str]) -> Result<Page, Error> {
    match path {
        [] | ["sign-in" | "sign-out"] => overview::show(visit).await,
        ["destination"] => destination::show(visit).await,
        ["events"] => events::search(visit).await,
        ["events", id] => detail::show(visit, id).await,
        ["replay"] => changing::ask(visit, Change::Replay).await,
        ["discard"] => changing::ask(visit, Change::Discard).await,
        ["messages"] => messages::search(visit).await,
        ["messages", id, "cancel"] => cancelling::ask(visit, id).await,
        ["endpoints"] => endpoints::list(visit).await,
        ["endpoints", id] => endpoint::overview(visit, id).await,
        ["endpoints", id, "settings"] => endpoint::edit_form(visit, id, Draft::Opened).await,
        ["endpoints", id, "recover"] => endpoint::recovery_form(visit, id).await,
        ["endpoints", id, "disable"] => endpoint::confirm_disabling(visit, id).await,
        ["endpoints", id, "end-grace"] => endpoint::confirm_ending_grace(visit, id).await,
        ["audit"] => audit::search(visit).await,
        ["tenants"] => tenants::list(visit).await,
        ["tenant"] => tenants::show(visit).await,
        _ => Err(Error::NoPage),
    }
}

async fn act(visit: &Visit<'_>, path: &[&str]) -> Result<Outcome, Error> {
    match path {
        ["replay"] => changing::apply(visit, Change::Replay).await,
        ["discard"] => changing::apply(visit, Change::Discard).await,
        ["messages", id, "cancel"] => cancelling::cancel(visit, id).await,
        ["pause"] => pausing::pause(visit).await,
        ["resume"] => pausing::resume(visit).await,
        ["endpoints", id, "settings"] => endpoint::save(visit, id).await,
        ["endpoints", id, "recover"] => endpoint::recover(visit, id).await,
        ["endpoints", id, "enable"] => endpoint::enable(visit, id).await,
        ["endpoints", id, "disable"] => endpoint::disable(visit, id).await,
        ["endpoints", id, "end-grace"] => endpoint::end_grace(visit, id).await,
        _ => Err(Error::NoPage),
    }
}
