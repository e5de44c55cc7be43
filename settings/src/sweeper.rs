//! These settings say how long the Sweeper keeps what has ended.

use std::time::Duration;

#[derive(Debug, Clone, Copy)]
pub struct SweeperSettings {
    pub retention: Duration,
    pub dead_retention: Duration,
    pub payload_retention: Option<Duration>,
    pub audit_retention: Duration,
}
