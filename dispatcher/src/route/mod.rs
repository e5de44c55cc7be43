//! A route says where a destination's requests go, which headers they carry, and which secrets sign them. It is in
//! `request.rs`, and the other files have its parts.

mod additions;
mod error;
mod headers;
mod parts;
mod request;
mod shared_headers;
mod signature;

pub use additions::Additions;
pub use error::RouteError;
pub use headers::MAX_HEADERS;
pub use parts::method;
pub use request::{Route, RouteOptions};
pub use shared_headers::SharedHeader;
pub(crate) use shared_headers::{SharedHeaders, Subject, sendable};
pub use signature::Signature;
