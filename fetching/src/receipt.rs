//! A fetcher names a request by its receipt, which holds the event and the lease that it was fetched under. Each fetch
//! has a new lease, so the result of an earlier one is never taken for that of a later one.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use graphpg_events_outbox::{EndpointId, EventId, LeaseToken, Receipt};
use sha2::{Digest, Sha256};
use uuid::Uuid;

/// Some shells and parsers would take a receipt that starts with a hyphen or a digit for something else.
const PREFIX: &str = "rct_";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ReceiptId {
    pub(crate) event: EventId,
    pub(crate) token: LeaseToken,
}

impl ReceiptId {
    pub fn of(receipt: &Receipt) -> Self {
        Self { event: receipt.id, token: receipt.lease.token }
    }

    /// It ends in a checksum, which tells a mistake from a result that has come too late. It is no secret: only an
    /// endpoint's own leases are ever looked at for its results.
    pub fn text(self, endpoint: &EndpointId) -> String {
        let ids = [&self.event.0.as_bytes()[..], &self.token.0.to_be_bytes()].concat();
        let checksum = Sha256::new().chain_update(endpoint.as_str()).chain_update(&ids).finalize();
        format!("{PREFIX}{}", URL_SAFE_NO_PAD.encode([&ids, &checksum[..6]].concat()))
    }

    /// Returns nothing for a text that is damaged, or is another endpoint's.
    pub fn parse(text: &str, endpoint: &EndpointId) -> Option<Self> {
        let bytes = URL_SAFE_NO_PAD.decode(text.strip_prefix(PREFIX)?).ok()?;
        let (event, rest) = bytes.split_first_chunk()?;
        let token = LeaseToken(i64::from_be_bytes(*rest.first_chunk()?));
        Some(Self { event: EventId(Uuid::from_bytes(*event)), token })
            .filter(|parsed| parsed.text(endpoint) == text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_receipt_is_read_only_whole_and_at_its_own_endpoint() {
        let (own, other) = ("ep_1".into(), "ep_2".into());
        let receipt = ReceiptId { event: EventId(Uuid::from_u128(7)), token: LeaseToken(-9) };
        let text = receipt.text(&own);
        assert_eq!(ReceiptId::parse(&text, &own), Some(receipt));
        assert_eq!(ReceiptId::parse(&text, &other), None);
        assert!((0..text.len()).all(|end| ReceiptId::parse(&text[..end], &own).is_none()));
    }
}
