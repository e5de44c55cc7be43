//! This is the command `unseal`, after which the file needs no `encryption_keys`.

use graphpg_events_admin::text::count;
use graphpg_events_admin::{Admin, Operator};

use crate::error::Error;
use crate::output::say;

pub(super) async fn unseal(admin: &Admin<Operator>) -> Result<(), Error> {
    let endpoints = count(admin.unseal().await?, "endpoint");
    Ok(say!(
        "Unsealed {endpoints}. Remove `encryption_keys` from the file before the next start, or that seals them again."
    )?)
}
