//! What a route adds to each request if its settings ask for that: a second signature, and shared headers.

use super::shared_headers::SharedHeaders;
use super::signature::Signature;

/// These headers are written anew for each request, and replace any others of their names.
#[derive(Clone, Default)]
pub struct Additions {
    pub(crate) signature: Option<Signature>,
    pub(crate) shared_headers: SharedHeaders,
}

impl Additions {
    pub fn signature(signature: Option<Signature>) -> Self {
        Self { signature, ..Self::default() }
    }

    pub(super) fn has(&self, name: &str) -> bool {
        let signatures = self.signature.iter().flat_map(|it| it.scheme.header_names());
        signatures.chain(self.shared_headers.names()).any(|ours| name.eq_ignore_ascii_case(ours))
    }
}
