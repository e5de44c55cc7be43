use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::{Receiver, Reply};

/// A token endpoint for the client credentials grant of RFC 6749. It knows the client `shop`, whose
/// secret is [`Self::SECRET`], and its tokens end in their numbers.
pub(crate) struct TokenEndpoint(pub Receiver);

impl TokenEndpoint {
    pub(crate) const SECRET: &str = "hunter2 &+";

    pub(crate) fn start(expires_in: u32) -> Self {
        let issued = Arc::new(AtomicUsize::new(0));
        Self(Receiver::new(move |request| {
            // The RFC has the secret form-encoded before it goes into the header.
            let is_known = request.header("authorization")
                == format!("Basic {}", STANDARD.encode("shop:hunter2+%26%2B"));
            let is_well_formed = request.header("content-type")
                == "application/x-www-form-urlencoded"
                && request.body().split('&').any(|field| field == "grant_type=client_credentials");
            let (status, body) = match (is_known, is_well_formed) {
                (false, _) => (
                    401,
                    json!({ "error": "invalid_client", "error_description": request.header("authorization") }),
                ),
                (_, false) => (400, json!({ "error": "invalid_request" })),
                _ => {
                    let token = Self::token(issued.fetch_add(1, SeqCst) + 1);
                    (
                        200,
                        json!({ "access_token": token, "token_type": "Bearer", "expires_in": expires_in }),
                    )
                }
            };
            Reply::with(status, "content-type: application/json\r\n", body.to_string().as_bytes())
        }))
    }

    /// It is as long as a large JWT.
    pub(crate) fn token(number: usize) -> String {
        format!("{}{number}", "hunter2.".repeat(300))
    }
}
