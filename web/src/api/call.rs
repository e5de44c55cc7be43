//! A [`Call`] is a request whose token has been checked. Handlers reach the database only through it.
//!
//! It has already refused a portal token on another tenant's path, and any token on a route that it has no right to.

use std::cell::Cell;
use std::collections::HashMap;
use std::pin::Pin;

use actix_web::http::header::AUTHORIZATION;
use actix_web::web::{Data, Payload};
use actix_web::{FromRequest, HttpMessage, HttpRequest, dev};
use graphpg_events_admin::{
    Admin, EndpointSummary, Operator, SelfService, Tenant, TenantMessage, Via,
};
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;
use tokio::sync::OwnedSemaphorePermit;

use super::input::{from_json, from_query};
use crate::connections;
use crate::public::{Error, Gate, LARGEST_BODY, Visitor, longest_body, read_body};
use crate::rights::Holder;

/// The limit on connections keeps bodies up to this size within bounds, so they never wait behind large ones.
const SMALL_BODY: usize = 32 << 10;

pub(super) enum Caller {
    /// The holder of an API token.
    Application(Admin<Operator>),
    Tenant(Visitor),
}

pub(super) struct Call {
    pub caller: Caller,
    holder: Holder,
    pub request: HttpRequest,
    pub token: String,
    /// The parts of the path that its pattern names.
    parts: HashMap<String, String>,
    unread_body: Cell<Option<Payload>>,
    room_for_body: Cell<Option<OwnedSemaphorePermit>>,
}

impl FromRequest for Call {
    type Error = Error;
    type Future = Pin<Box<dyn Future<Output = Result<Self, Error>>>>;

    fn from_request(request: &HttpRequest, payload: &mut dev::Payload) -> Self::Future {
        Box::pin(Self::admit(
            request.clone(),
            Payload::from_request(request, payload).into_inner().ok(),
        ))
    }
}

impl Call {
    async fn admit(request: HttpRequest, body: Option<Payload>) -> Result<Self, Error> {
        let gate = request.app_data::<Data<Gate>>().ok_or(Error::Internal)?;
        let token = bearer_token(&request).unwrap_or_default().to_owned();
        let (holder, caller) = match gate.admit_application(&token) {
            Some((admin, access)) => {
                connections::favour(&request);
                (Holder::Application(access), Caller::Application(admin))
            }
            None => {
                let visitor = gate.admit_tenant(&request, &token, Via::Api).await?;
                request.extensions_mut().insert(visitor.place.clone());
                (Holder::Tenant(visitor.access), Caller::Tenant(visitor))
            }
        };
        // The router has left the escapes for `/`, `+` and `%` as they were.
        let decoded = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let parts: HashMap<_, _> = request
            .match_info()
            .iter()
            .map(|(name, part)| (name.to_owned(), decoded(part)))
            .collect();
        if parts.values().any(|part| part.contains('\0')) {
            return Err(Error::NotFound);
        }
        if let Caller::Tenant(visitor) = &caller
            && parts.get("app_id").is_some_and(|id| id != visitor.admin.id().as_str())
        {
            gate.count_refusal(&request, &visitor.admin, None, "is another tenant's");
            return Err(Error::NotFound);
        }
        let call = Self {
            caller,
            holder,
            request,
            token,
            parts,
            unread_body: Cell::new(body),
            room_for_body: Cell::new(None),
        };
        call.check_right(
            call.request.method().as_str(),
            &call.request.match_pattern().unwrap_or_default(),
        )?;
        Ok(call)
    }

    /// A handler asks this itself only if it is about to do what another route is for.
    pub(super) fn check_right(&self, method: &str, path: &str) -> Result<(), Error> {
        let gate = self.request.app_data::<Data<Gate>>().ok_or(Error::Internal)?;
        self.holder.check(method, path).map_err(|denied| match &self.caller {
            Caller::Application(admin) => gate.refuse(&self.request, admin, denied),
            Caller::Tenant(visitor) => gate.refuse(&self.request, &visitor.admin, denied),
        })
    }

    pub(super) fn may(&self, method: &str, path: &str) -> bool {
        self.holder.check(method, path).is_ok()
    }

    pub(super) fn is_by_tenant(&self) -> bool {
        matches!(self.caller, Caller::Tenant(_))
    }

    /// Access to everything, which a portal token does not give.
    pub(super) fn operator(&self) -> Result<&Admin<Operator>, Error> {
        match &self.caller {
            Caller::Application(admin) => Ok(admin),
            Caller::Tenant(_) => {
                Err(Error::Forbidden("is a portal token, and only an API token may do this"))
            }
        }
    }

    /// The path's tenant, which need not exist, for what only an API token may do.
    pub(super) fn tenant_of_operator(&self) -> Result<Admin<Tenant>, Error> {
        Ok(self.operator()?.for_tenant(self.part("app_id").into()))
    }

    /// The path's tenant, which must exist. One that has a portal token does.
    pub(super) async fn tenant(&self) -> Result<Admin<SelfService>, Error> {
        if let Caller::Tenant(visitor) = &self.caller {
            return Ok(visitor.admin.clone());
        }
        let admin = self.tenant_of_operator()?;
        if admin.is_known().await? { Ok(admin.on_its_behalf()) } else { Err(Error::NotFound) }
    }

    /// The path's tenant and its endpoint.
    pub(super) async fn endpoint(&self) -> Result<(Admin<SelfService>, EndpointSummary), Error> {
        let admin = self.tenant().await?;
        let endpoint = admin.endpoint(self.part("endpoint_id")).await?;
        Ok((admin, endpoint))
    }

    /// The path's tenant and its message, without the payload.
    pub(super) async fn message(&self) -> Result<(Admin<SelfService>, TenantMessage), Error> {
        let admin = self.tenant().await?;
        let message = admin.message(self.part("msg_id")).await?;
        Ok((admin, message))
    }

    pub(super) fn part(&self, name: &str) -> &str {
        self.parts.get(name).map_or("", String::as_str)
    }

    /// Reads those keys of the query that a `T` has.
    pub(super) fn query<T: DeserializeOwned>(&self) -> Result<T, Error> {
        from_query(self.request.query_string())
    }

    pub(super) async fn body<T: DeserializeOwned>(&self) -> Result<T, Error> {
        self.read_json(LARGEST_BODY).await
    }

    /// Reads a body that may be large, once there is room for it. It keeps the room until the call ends.
    pub(super) async fn large_body<T: DeserializeOwned>(&self, largest: usize) -> Result<T, Error> {
        let bytes = longest_body(&self.request, largest)?;
        if bytes > SMALL_BODY {
            let gate = self.request.app_data::<Data<Gate>>().ok_or(Error::Internal)?;
            self.room_for_body.set(Some(gate.admit_body(bytes).await?));
        }
        self.read_json(largest).await
    }

    async fn read_json<T: DeserializeOwned>(&self, largest: usize) -> Result<T, Error> {
        let payload = self.unread_body.take().ok_or(Error::Internal)?;
        from_json(&read_body(&self.request, payload, largest).await?)
    }
}

pub(super) fn bearer_token(request: &HttpRequest) -> Option<&str> {
    let (scheme, token) =
        str::from_utf8(request.headers().get(AUTHORIZATION)?.as_bytes()).ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
