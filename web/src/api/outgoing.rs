//! A tenant's request keeps its place until its answer has gone out. Otherwise a client that reads nothing could
//! make us hold one large answer for each connection.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use actix_web::body::{BodySize, MessageBody};
use actix_web::web::Bytes;

use crate::public::TenantPlace;

/// The server asks for the next piece only once it has written most of the last.
const PIECE: usize = 32 << 10;

pub(super) struct Outgoing {
    pub unsent: Bytes,
    pub _place: Option<TenantPlace>,
}

impl MessageBody for Outgoing {
    type Error = Infallible;

    fn size(&self) -> BodySize {
        BodySize::Sized(self.unsent.len() as u64)
    }

    fn poll_next(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Bytes, Infallible>>> {
        let length = self.unsent.len().min(PIECE);
        Poll::Ready((length > 0).then(|| Ok(self.unsent.split_to(length))))
    }
}
