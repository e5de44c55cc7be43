//! This is how the console and the portal talk to a browser: their headers, assets, cookies and answers.

use actix_web::cookie::time::Duration;
use actix_web::cookie::{Cookie, SameSite};
use actix_web::http::{StatusCode, header};
use actix_web::middleware::DefaultHeaders;
use actix_web::web::{self, ServiceConfig};
use actix_web::{HttpRequest, HttpResponse, HttpResponseBuilder};
use graphpg_events_admin::text::shortened;
use maud::Markup;

const RECEIPT: &str = "graphpg_receipt";
/// With this many bytes, a receipt still fits in a cookie once it is percent-encoded.
const LONGEST_RECEIPT: usize = 1200;

/// A page may load nothing from elsewhere, and only the origins in `embed_in` may frame it.
pub(crate) fn content_policy(embed_in: &[String]) -> String {
    let ancestors = if embed_in.is_empty() { "'none'".into() } else { embed_in.join(" ") };
    format!(
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
        form-action 'self'; base-uri 'none'; frame-ancestors {ancestors}"
    )
}

/// The headers of every answer that has none of its own by these names.
pub(crate) fn default_headers() -> DefaultHeaders {
    DefaultHeaders::new()
        .add((header::CONTENT_SECURITY_POLICY, content_policy(&[])))
        .add((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .add((header::REFERRER_POLICY, "same-origin"))
        .add((header::CACHE_CONTROL, "no-store"))
}

/// The files that every page loads.
pub(crate) fn assets(routes: &mut ServiceConfig) {
    for (path, kind, text) in [
        ("/style.css", "text/css; charset=utf-8", include_str!("parts/style.css")),
        ("/script.js", "text/javascript; charset=utf-8", include_str!("parts/script.js")),
        ("/icon.svg", "image/svg+xml", include_str!("parts/icon.svg")),
    ] {
        let send = move || async move { HttpResponse::Ok().content_type(kind).body(text) };
        routes.route(path, web::get().to(send));
    }
}

/// Browsers say when another origin made them send a request.
pub(crate) fn is_cross_site(request: &HttpRequest) -> bool {
    let site = request.headers().get("sec-fetch-site");
    site.is_some_and(|site| site != "same-origin" && site != "none")
}

/// Whether the browser reached us, or a proxy in front of us, over HTTPS.
pub(crate) fn is_https(request: &HttpRequest) -> bool {
    request.connection_info().scheme() == "https"
}

pub(crate) fn page(mut response: HttpResponseBuilder, markup: Markup) -> HttpResponse {
    response.content_type("text/html; charset=utf-8").body(markup.into_string())
}

pub(crate) fn redirect(to: &str) -> HttpResponseBuilder {
    let mut response = HttpResponse::build(StatusCode::SEE_OTHER);
    response.insert_header((header::LOCATION, to));
    response
}

/// The cookies of one session, which the browser sends only under `path`.
pub(crate) struct Cookies {
    pub path: String,
    pub is_secure: bool,
    /// Whether they must work in a frame on another site. Browsers allow that only for secure ones.
    pub is_framed: bool,
}

impl Cookies {
    pub(crate) fn set(
        &self,
        response: &mut HttpResponseBuilder,
        name: &str,
        value: &str,
        seconds: i64,
    ) {
        let is_partitioned = self.is_framed && self.is_secure;
        let cookie = Cookie::build(name, value)
            .path(&self.path)
            .http_only(true)
            .secure(self.is_secure)
            .same_site(if is_partitioned { SameSite::None } else { SameSite::Lax })
            .max_age(Duration::seconds(seconds))
            .finish();
        let partitioned = if is_partitioned { "; Partitioned" } else { "" };
        response.append_header((header::SET_COOKIE, format!("{}{partitioned}", cookie.encoded())));
    }

    /// Answers an action. Its receipt travels in a cookie, so that no link can plant one and no reload repeats it.
    pub(crate) fn redirect_with_receipt(&self, to: &str, receipt: &str) -> HttpResponse {
        let mut response = redirect(to);
        let fitting = receipt.char_indices().take_while(|(at, _)| *at < LONGEST_RECEIPT).count();
        self.set(&mut response, RECEIPT, &shortened(receipt, fitting), 60);
        response.finish()
    }

    /// The receipt to show on this page. A page that is only refreshing itself leaves it for another.
    pub(crate) fn take_receipt(
        &self,
        request: &HttpRequest,
        response: &mut HttpResponseBuilder,
    ) -> Option<String> {
        if request.headers().contains_key("x-refresh") {
            return None;
        }
        let receipt = cookie_values(request, RECEIPT).next()?;
        self.set(response, RECEIPT, "", 0);
        Some(receipt)
    }
}

/// The values of a request's cookies of one name. Other programs on the host set cookies too, and one of
/// theirs that is malformed must not hide ours.
pub(crate) fn cookie_values(request: &HttpRequest, name: &str) -> impl Iterator<Item = String> {
    let headers = request.headers().get_all(header::COOKIE);
    let pairs = headers.flat_map(|header| header.as_bytes().split(|byte| *byte == b';'));
    pairs.filter_map(move |pair| {
        let cookie = Cookie::parse_encoded(std::str::from_utf8(pair).ok()?).ok()?;
        (cookie.name() == name).then(|| cookie.value().to_owned())
    })
}
