//! A proxy, a token endpoint or a broker serves many requests, so one that fails would be asked again at once by
//! each of them. A cooldown keeps its failure for a moment, and the others fail with that.

use std::sync::Arc;
use std::time::{Duration, Instant};

const LENGTH: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, thiserror::Error)]
#[error("{cause}")]
pub struct Cooldown {
    cause: Arc<str>,
    pub until: Instant,
}

impl Cooldown {
    pub fn start(cause: String) -> Self {
        Self { cause: cause.into(), until: Instant::now() + LENGTH }
    }

    pub fn is_over(&self) -> bool {
        Instant::now() >= self.until
    }
}
