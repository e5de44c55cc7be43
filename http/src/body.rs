//! This file reads a reply's body. What the caller wants of it is kept, and the rest is read only so that the
//! connection can be used again.

use bytes::{Buf, BytesMut};
use httparse::Status;

use crate::connection::Connection;
use crate::head::{Framing, read_more};

/// To reuse a connection is worth reading no more than this beyond what is kept.
const DRAINED_BYTES: usize = 64 << 10;

/// Reads the body, and puts its start in `kept`. Returns whether it found the body's end.
pub(crate) async fn read_body(
    connection: &mut Connection,
    framing: Framing,
    max_kept: usize,
    kept: &mut Vec<u8>,
) -> bool {
    let mut reader = BodyReader { connection, kept, max_kept, drained: 0 };
    match framing {
        Framing::Length(length) => reader.content(length).await.is_some(),
        Framing::Chunked => reader.chunks().await.is_some(),
        Framing::UntilClose => {
            reader.content(max_kept as u64).await;
            false
        }
    }
}

/// Each method returns `None` if the body breaks off, is malformed or is too long.
struct BodyReader<'a> {
    connection: &'a mut Connection,
    kept: &'a mut Vec<u8>,
    max_kept: usize,
    drained: usize,
}

impl BodyReader<'_> {
    async fn content(&mut self, mut length: u64) -> Option<()> {
        loop {
            let unread = &mut self.connection.unread;
            let arrived = length.min(unread.len() as u64) as usize;
            self.kept.extend(&unread[..arrived.min(self.max_kept - self.kept.len())]);
            unread.advance(arrived);
            length -= arrived as u64;
            if length == 0 {
                return Some(());
            }
            self.read_more().await?;
        }
    }

    async fn chunks(&mut self) -> Option<()> {
        loop {
            let Ok(Status::Complete((_, size))) = httparse::parse_chunk_size(&self.line().await?)
            else {
                return None;
            };
            if size == 0 {
                break;
            }
            self.content(size).await?;
            if self.line().await? != "\r\n" {
                return None;
            }
        }
        // Trailer fields may follow the last chunk, up to an empty line.
        while self.line().await? != "\r\n" {}
        Some(())
    }

    /// The next line, with its line break.
    async fn line(&mut self) -> Option<BytesMut> {
        loop {
            let unread = &mut self.connection.unread;
            if let Some(end) = unread.iter().position(|&byte| byte == b'\n') {
                return Some(unread.split_to(end + 1));
            } else if unread.len() >= DRAINED_BYTES {
                return None;
            }
            self.read_more().await?;
        }
    }

    async fn read_more(&mut self) -> Option<()> {
        if self.drained >= self.max_kept + DRAINED_BYTES {
            return None;
        }
        let read =
            read_more(&mut self.connection.stream, &mut self.connection.unread).await.ok()?;
        self.drained += read;
        (read > 0).then_some(())
    }
}
