//! A traceparent names a span of a distributed trace, as W3C Trace Context defines it.

use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Traceparent {
    pub trace_id: [u8; 16],
    pub span_id: [u8; 8],
    pub flags: u8,
}

impl Traceparent {
    /// Reads one in the form to which the SQL function `valid_traceparent` has brought it.
    pub fn stored(text: &str) -> Option<Self> {
        let mut fields = text.strip_prefix("00-")?.split('-');
        Some(Self {
            trace_id: u128::from_str_radix(fields.next()?, 16).ok()?.to_be_bytes(),
            span_id: u64::from_str_radix(fields.next()?, 16).ok()?.to_be_bytes(),
            flags: u8::from_str_radix(fields.next()?, 16).ok()?,
        })
    }

    pub fn is_sampled(self) -> bool {
        self.flags & 1 == 1
    }
}

impl fmt::Display for Traceparent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (trace, span) = (hex::encode(self.trace_id), hex::encode(self.span_id));
        write!(f, "00-{trace}-{span}-{:02x}", self.flags)
    }
}
