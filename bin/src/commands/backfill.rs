//! This is the command `backfill`, which queues an event for each row that a table already has.

use std::time::Duration;

use graphpg_events_admin::text::count;
use graphpg_events_capture::{Backfill, InstalledTriggers, Problem, check};

use super::options::Outbox;
use crate::error::Error;
use crate::output::{self, say};

const STATEMENT_DEADLINE: Duration = Duration::from_secs(300);

pub(super) async fn backfill(
    Outbox { database, config }: &Outbox,
    name: &str,
    condition: Option<&str>,
) -> Result<(), Error> {
    let Some(trigger) = config.trigger(name) else {
        let names: Vec<_> =
            config.capture.triggers.iter().map(|trigger| trigger.name.as_str()).collect();
        return Err(Error::WrongCall(format!(
            "the configuration file has no trigger `{name}`: it has [{}]",
            names.join(", ")
        )));
    };
    let mut misfits = check(database, &config.capture, InstalledTriggers::Leniently).await?.misfits;
    // A backfill creates no trigger, so it does not need the right to create one.
    misfits
        .retain(|misfit| misfit.trigger == name && !matches!(misfit.problem, Problem::NoRight(_)));
    if !misfits.is_empty() {
        return Err(Error::Misfit(misfits.iter().map(ToString::to_string).collect()));
    }

    let database = database.with_deadline(STATEMENT_DEADLINE);
    let mut backfill = Backfill::open(&database, trigger, condition).await?;
    if backfill.seen > 0 {
        tracing::info!("resuming after {}", count(backfill.seen, "row"));
    }
    let progress = output::progress(backfill.estimate).with_position(backfill.seen);
    while backfill.advance().await? {
        progress.set_length(backfill.estimate.max(backfill.seen));
        progress.set_position(backfill.seen);
    }
    progress.finish_and_clear();
    Ok(say!("Queued {}.", count(backfill.queued, "row"))?)
}
