//! A destination with `oauth2` sends a bearer token. `grant` asks the token endpoint for one, and `tokens`
//! keeps it until it is about to expire or is refused.

mod grant;
mod tokens;

pub use grant::{AuthMethod, OAuth2};
pub(crate) use tokens::{Token, Tokens};
