//! These are the commands `pause` and `resume`.

use graphpg_events_admin::text::shortened;
use graphpg_events_admin::{Admin, Operator};
use graphpg_events_outbox::EVERYTHING;

use crate::error::Error;
use crate::output::say;

pub(super) async fn pause(admin: &Admin<Operator>, name: &str) -> Result<(), Error> {
    if admin.pause(name).await? {
        Ok(say!("Paused {}.", in_words(name))?)
    } else {
        Ok(say!("{} was paused already.", in_words(name))?)
    }
}

pub(super) async fn resume(admin: &Admin<Operator>, name: &str) -> Result<(), Error> {
    if admin.resume(name).await? {
        say!("Resumed {}.", in_words(name))?;
    } else {
        say!("{} was not paused.", in_words(name))?;
    }
    let others = admin.paused_names().await?;
    if others.iter().any(|other| other == EVERYTHING) {
        tracing::warn!("everything is still paused: `resume --all` ends that");
    } else if name == EVERYTHING && !others.is_empty() {
        say!("Still paused by name: {}", shortened(&others.join(", "), 1000))?;
    }
    Ok(())
}

fn in_words(name: &str) -> &str {
    if name == EVERYTHING { "everything" } else { name }
}
