//! This makes the secrets of the commands `secret` and `demo`.

use graphpg_events_signer::Secret;

pub(super) fn new_secret() -> String {
    Secret::encode(&rand::random::<[u8; 32]>())
}
