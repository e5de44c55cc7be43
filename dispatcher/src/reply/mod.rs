//! This module reads a receiver's reply, by RFC 9112.
//!
//! The status alone decides a delivery's outcome, so a reply with malformed headers still counts.
//! Where such a reply ends is in doubt, though, and so its connection is not used again.

mod body;
mod head;

pub use body::KEPT_BYTES;
pub(crate) use body::{Keep, read_body};
pub(crate) use head::{Head, HeadError};
