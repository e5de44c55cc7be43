//! This is the command `backfill`, which queues an event for each row that a table already has.

use std::time::Duration;

use graphpg_events_admin::text::count;
use graphpg_events_capture::{
    Backfill, BackfillError, CaptureSettings, InstalledTriggers, Problem, Role, Trigger, check,
};
use graphpg_events_pg::Database;
use graphpg_events_shards::Shard;

use super::options::{Outbox, on_each_shard, shards_of};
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
    // Under Citus, the coordinator reads the rows of all workers.
    let shards = if config.capture.role == Role::Home {
        shards_of(database, config).await?
    } else {
        Vec::new()
    };
    let mut backfills = Vec::new();
    match open(database, &config.capture, trigger, condition).await {
        Err(Error::Backfill(BackfillError::NoTable(_))) if !shards.is_empty() => {}
        backfill => backfills.push((None, backfill?)),
    }
    let settings = config.for_shard().capture;
    let open_shard = async |shard: &Shard| {
        Ok((Some(shard.name.clone()), open(&shard.database, &settings, trigger, condition).await?))
    };
    backfills.extend(on_each_shard(&shards, open_shard).await?);

    // The databases take their turns in a fixed order, so those before an unfinished one are done.
    let first = backfills.iter().position(|(_, backfill)| backfill.seen > 0).unwrap_or(0);
    for (shard, _) in &backfills[..first] {
        tracing::info!(
            "skipping {}, which had its turn in the earlier run",
            shard.as_deref().unwrap_or("the home")
        );
    }
    let mut queued = 0;
    for (shard, backfill) in &mut backfills[first..] {
        match (finish(backfill).await, shard) {
            (Err(error), Some(name)) => {
                return Error::of_shards(vec![(name.clone(), error.to_string())]);
            }
            (result, _) => result?,
        }
        queued += backfill.queued;
    }
    Ok(say!("Queued {}.", count(queued, "row"))?)
}

async fn open(
    database: &Database,
    settings: &CaptureSettings,
    trigger: &Trigger,
    condition: Option<&str>,
) -> Result<Backfill, Error> {
    let mut misfits = check(database, settings, InstalledTriggers::Leniently).await?.misfits;
    // A backfill creates no trigger, so it does not need the right to create one.
    misfits.retain(|misfit| {
        misfit.trigger == trigger.name && !matches!(misfit.problem, Problem::NoRight(_))
    });
    if !misfits.is_empty() {
        return Err(Error::Misfit(misfits.iter().map(ToString::to_string).collect()));
    }
    Ok(Backfill::open(&database.with_deadline(STATEMENT_DEADLINE), trigger, condition).await?)
}

async fn finish(backfill: &mut Backfill) -> Result<(), Error> {
    if backfill.seen > 0 {
        tracing::info!("resuming after {}", count(backfill.seen, "row"));
    }
    let progress = output::progress(backfill.estimate).with_position(backfill.seen);
    while backfill.advance().await? {
        progress.set_length(backfill.estimate.max(backfill.seen));
        progress.set_position(backfill.seen);
    }
    progress.finish_and_clear();
    Ok(())
}
