//! These are the API's answers: a status with JSON, for a success and for a failure alike.

use actix_web::body::BoxBody;
use actix_web::http::{StatusCode, header};
use actix_web::{HttpMessage, HttpRequest, HttpResponse, Responder, ResponseError};
use graphpg_events_outbox::TenantId;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::outgoing::Outgoing;
use crate::public::{Error, Place};

pub(super) type Answer = Result<Reply, Error>;

/// A success, in a form that can be stored for a repeat of its request.
#[derive(Serialize, Deserialize)]
pub(super) struct Reply {
    status: u16,
    json: Option<String>,
    /// The tenant that it tells of, if the request's path names none.
    #[serde(skip)]
    pub about: Option<TenantId>,
}

impl Reply {
    pub(super) fn new(status: StatusCode, body: &impl Serialize) -> Answer {
        Ok(Self {
            status: status.as_u16(),
            json: Some(serde_json::to_string(body).map_err(Error::internal)?),
            about: None,
        })
    }

    pub(super) fn ok(body: &impl Serialize) -> Answer {
        Self::new(StatusCode::OK, body)
    }

    pub(super) fn stored(is_new: bool, body: &impl Serialize) -> Answer {
        Self::new(if is_new { StatusCode::CREATED } else { StatusCode::OK }, body)
    }

    pub(super) fn no_content() -> Answer {
        Ok(Self { status: StatusCode::NO_CONTENT.as_u16(), json: None, about: None })
    }
}

impl Responder for Reply {
    type Body = BoxBody;

    fn respond_to(self, request: &HttpRequest) -> HttpResponse {
        let mut response =
            HttpResponse::build(StatusCode::from_u16(self.status).unwrap_or_default());
        match self.json {
            Some(json) => response
                .content_type("application/json")
                .body(Outgoing { unsent: json.into(), _place: request.extensions_mut().remove() }),
            None => response.finish(),
        }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Failure {
    code: &'static str,
    detail: String,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Invalid {
    detail: Vec<InvalidField>,
}

#[derive(Serialize, ToSchema)]
struct InvalidField {
    /// `body` or `query`, and then the path to the field.
    loc: Vec<String>,
    msg: String,
    r#type: &'static str,
}

impl ResponseError for Error {
    fn status_code(&self) -> StatusCode {
        self.status()
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status());
        let code = match self {
            Self::Invalid { place, field, .. } => {
                let place = match place {
                    Place::Body => "body",
                    Place::Query => "query",
                };
                let loc = [place]
                    .into_iter()
                    .chain(field.split_terminator('.'))
                    .map(String::from)
                    .collect();
                return response.json(Invalid {
                    detail: vec![InvalidField {
                        loc,
                        msg: self.to_string(),
                        r#type: "value_error",
                    }],
                });
            }
            Self::Unauthorized | Self::WrongSecret => {
                response.insert_header((header::WWW_AUTHENTICATE, "Bearer"));
                "authentication_failed"
            }
            Self::WrongMethod { allowed } => {
                response.insert_header((header::ALLOW, allowed.as_str()));
                "method_not_allowed"
            }
            Self::Forbidden(_) => "insufficient_access",
            Self::NotFound => "not_found",
            Self::IncompleteBody => "request_timeout",
            Self::Conflict(_) => "conflict",
            Self::TooLarge(_) => "payload_too_large",
            Self::TooMany(_) => "rate_limit_exceeded",
            Self::Unavailable => "unavailable",
            Self::Internal => "server_error",
        };
        response.json(Failure { code, detail: self.to_string() })
    }
}
