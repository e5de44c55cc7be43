//! This finds out who is asking: a user whom the proxy names, or an operator who has signed in with a token.

use std::time::Duration;

use actix_web::{HttpRequest, HttpResponseBuilder};
use graphpg_events_admin::{Actor, Admin, Operator, SessionId, Via};
use graphpg_events_config::{CONSOLE_TOKEN, LONGEST_NAME, Role};
use secrecy::ExposeSecret;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::cookie;
use super::error::Error;
use crate::parts::form::Forms;
use crate::refusals::{Refusal, Refusals};
use crate::rights::{Denied, Holder};
use crate::token::{ShortToken, Tokens};

const LIFETIME: Duration = Duration::from_secs(12 * 3600);

pub struct Console {
    operators: Tokens<Role>,
    admin: Admin<Operator>,
    refusals: Refusals,
}

/// Somebody who is signed in.
pub(super) struct Session {
    pub name: String,
    pub role: Role,
    /// Whoever has come through the proxy signs out there.
    pub is_through_proxy: bool,
    pub forms: Forms,
    /// It acts under their name.
    pub admin: Admin<Operator>,
    id: SessionId,
}

impl Console {
    /// `in_variable` is the token of one more operator than the file has.
    pub fn new(
        in_variable: Option<&str>,
        admin: Admin<Operator>,
        refusals: Refusals,
    ) -> Result<Self, ShortToken> {
        let mut operators = Tokens::of_file(&admin.config().console.operators);
        if let Some(token) = in_variable {
            operators.add(CONSOLE_TOKEN, "console", token.trim(), Role::Admin)?;
        }
        Ok(Self { operators, admin, refusals })
    }

    pub(super) fn takes_tokens(&self) -> bool {
        self.operators.iter().next().is_some()
    }

    /// Begins a session and sets its cookie, if this is an operator's token. Returns whether it is.
    pub(super) async fn sign_in(
        &self,
        request: &HttpRequest,
        token: &str,
        response: &mut HttpResponseBuilder,
    ) -> Result<bool, Error> {
        let Some(operator) = self.operators.find(token) else {
            self.refusals.count(&self.admin, request, Refusal::of_stranger(Via::Console));
            return Ok(false);
        };
        let id = format!("{:x}", rand::random::<u128>());
        self.begin(request, &operator.name, operator.grant, &session_id("token", &id)).await?;
        cookie::set(
            request,
            response,
            &id,
            operator.token.expose_secret(),
            LIFETIME.as_secs() as i64,
        );
        Ok(true)
    }

    pub(super) async fn session(&self, request: &HttpRequest) -> Result<Option<Session>, Error> {
        let from_proxy = self.user_of_proxy(request)?;
        let is_through_proxy = from_proxy.is_some();
        let Some((name, role, id)) = from_proxy.or_else(|| self.operator_of_cookie(request)) else {
            return Ok(None);
        };
        let token = match self.admin.form_token(&id).await? {
            Some(token) => token,
            None if is_through_proxy => self.begin(request, &name, role, &id).await?,
            None => return Ok(None),
        };
        let admin = self.admin.retrying_shards().acting_as(Actor::new(&name, Via::Console));
        Ok(Some(Session { name, role, is_through_proxy, forms: Forms { token }, admin, id }))
    }

    /// Refuses what the session's role may not do, and counts that for the audit trail.
    pub(super) fn check_right(
        &self,
        request: &HttpRequest,
        session: &Session,
        method: &str,
        path: &str,
    ) -> Result<(), Error> {
        match Holder::Operator(session.role).check(method, path) {
            Ok(()) => Ok(()),
            Err(Denied::NoRoute) => Err(Error::NoPage),
            Err(Denied::Forbidden { route, reason }) => {
                self.count_refusal(request, &session.name, Some(route), reason);
                Err(Error::Forbidden(reason))
            }
        }
    }

    fn operator_of_cookie(&self, request: &HttpRequest) -> Option<(String, Role, SessionId)> {
        self.operators.iter().find_map(|operator| {
            let id = cookie::signed_by(request, operator.token.expose_secret())?;
            Some((operator.name.clone(), operator.grant, session_id("token", &id)))
        })
    }

    /// Only the address of the connection is trusted, since anybody can send a header that names another.
    fn user_of_proxy(
        &self,
        request: &HttpRequest,
    ) -> Result<Option<(String, Role, SessionId)>, Error> {
        let Some(proxy) = &self.admin.config().console.proxy else { return Ok(None) };
        let values = Vec::from_iter(request.headers().get_all(&proxy.user_header));
        if values.iter().all(|value| value.is_empty())
            || !request.peer_addr().is_some_and(|peer| proxy.is_at(peer.ip()))
        {
            return Ok(None);
        }
        // A proxy that adds to the browser's own header would let the browser choose the user.
        let name = str::from_utf8(values[0].as_bytes()).ok().map(str::trim);
        let Some(name) = name
            .filter(|name| values.len() == 1 && name.len() <= LONGEST_NAME && !name.contains(','))
        else {
            self.count_refusal(
                request,
                "unknown",
                None,
                "the proxy's header does not name one user",
            );
            return Err(Error::NotOneUser);
        };
        // One user is one actor, however the provider spells the address.
        let name = &name.to_ascii_lowercase();
        let Some(role) = proxy.role_of(name) else {
            self.count_refusal(request, name, None, "has no role");
            return Err(Error::NoRole(name.into()));
        };
        Ok(Some((name.into(), role, session_id("proxy", name))))
    }

    /// Returns the session's form token.
    async fn begin(
        &self,
        request: &HttpRequest,
        name: &str,
        role: Role,
        id: &SessionId,
    ) -> Result<String, Error> {
        let address = request.peer_addr().map(|peer| peer.ip().to_canonical());
        let detail = json!({"role": role.as_str(), "address": address});
        Ok(self
            .admin
            .acting_as(Actor::new(name, Via::Console))
            .sign_in(id, LIFETIME, detail)
            .await?)
    }

    pub(super) fn count_refusal(
        &self,
        request: &HttpRequest,
        name: &str,
        route: Option<&'static str>,
        reason: &'static str,
    ) {
        let refusal =
            Refusal { actor: Actor::new(name, Via::Console), tenant: None, route, reason };
        self.refusals.count(&self.admin, request, refusal);
    }
}

impl Session {
    pub(super) fn may(&self, method: &str, path: &str) -> bool {
        Holder::Operator(self.role).check(method, path).is_ok()
    }

    /// Ends it on every instance, and for every copy of its cookie.
    pub(super) async fn sign_out(&self) -> Result<(), Error> {
        Ok(self.admin.sign_out(&self.id).await?)
    }
}

fn session_id(kind: &str, name: &str) -> SessionId {
    Sha256::digest(format!("{kind}:{name}")).into()
}
