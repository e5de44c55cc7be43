//! The keys `oauth2` and `client_cert` say how a destination proves who we are. They are checked here.

use graphpg_events_dispatcher::{AuthMethod, OAuth2, Route};
use graphpg_events_http::ClientCert;
use secrecy::ExposeSecret;

use crate::error::Mistake;
use crate::file;
use crate::pem_file::read_pem;
use crate::source::{Secrets, Source};
use crate::values::{Hidden, List, Text, Url};

/// The fields of the token request that `params` would repeat.
const OWN_FIELDS: [&str; 4] = ["grant_type", "client_id", "client_secret", "scope"];

pub(crate) fn oauth2(keys: file::OAuth2, url: &Url, route: &Route) -> Result<OAuth2, Mistake> {
    let has_password = |url: &Url| {
        Route::check_url(url.0.expose_secret())
            .is_ok_and(|url| !url.username().is_empty() || url.password().is_some())
    };
    let signature = route.scheme().map(|scheme| scheme.header());
    let mut names = route.header_names.iter().map(String::as_str).chain(signature);
    if has_password(url) || names.any(|name| name.eq_ignore_ascii_case("authorization")) {
        return Err(Mistake::at(
            &["oauth2"],
            "this sets the Authorization header, and so does `headers`, `signature` or a user in `url`: remove one",
        ));
    }
    if has_password(&keys.token_url) {
        return Err(Mistake::at(
            &["oauth2", "token_url"],
            "this has a user: give that as `client_id` and `client_secret`",
        ));
    }
    let mut params = Vec::new();
    if let Some(Text(audience)) = &keys.audience {
        params.push(("audience".into(), audience.as_str().into()));
    }
    for (name, List(values)) in keys.params.unwrap_or_default() {
        if OWN_FIELDS.contains(&name.as_str()) || (name == "audience" && keys.audience.is_some()) {
            return Err(Mistake::at(
                &["oauth2", "params", &name],
                "the request takes this field from the keys beside `params`: remove it here",
            ));
        }
        params.extend(values.into_iter().map(|Hidden(value)| (name.clone(), value)));
    }
    Ok(OAuth2 {
        token_url: keys.token_url.0,
        client_id: keys.client_id.0,
        client_secret: keys.client_secret.0,
        scope: keys.scope.map(|scope| scope.0),
        auth_method: match keys.auth_method {
            None | Some(file::AuthMethod::Basic) => AuthMethod::Basic,
            Some(file::AuthMethod::Body) => AuthMethod::Body,
        },
        params,
    })
}

/// Reads the certificate and its key. Only delivering needs them.
pub(crate) fn client_cert(
    keys: file::ClientCert,
    has_tls: bool,
    source: &Source<'_>,
) -> Result<Option<ClientCert>, Mistake> {
    if source.secrets == Secrets::Unneeded {
        return Ok(None);
    }
    if !has_tls {
        return Err(Mistake::at(
            &["client_cert"],
            "this needs TLS: make `url` an https URL or turn it on for the queue, or remove this",
        ));
    }
    let chain = read_pem(&source.directory.join(keys.cert_file.0), "certificate")
        .map_err(|problem| Mistake::at(&["client_cert", "cert_file"], problem))?;
    let key_mistake = |problem: String| Mistake::at(&["client_cert", "key_file"], problem);
    let mut private_keys =
        read_pem(&source.directory.join(keys.key_file.0), "key that is not encrypted")
            .map_err(key_mistake)?;
    match ClientCert::new(chain, private_keys.swap_remove(0)) {
        Ok(certificate) => Ok(Some(certificate)),
        Err(error) => Err(key_mistake(error.to_string())),
    }
}
