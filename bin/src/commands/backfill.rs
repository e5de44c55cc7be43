//! This is the command `backfill`, which queues an event for each row that a table already has.

use std::time::Duration;

use graphpg_events_admin::text::count;
use graphpg_events_capture::{
    Backfill, BackfillError, BackfillTurns, CaptureSettings, InstalledTriggers, Problem, Role,
    Trigger, check,
};
use graphpg_events_outbox::metric::HOME;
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
    if shards.is_empty() {
        let mut backfill = open(database, &config.capture, trigger, condition).await?;
        finish(&mut backfill).await?;
        return Ok(say!("Queued {}.", count(backfill.queued, "row"))?);
    }

    let mut backfills = Vec::new();
    match open(database, &config.capture, trigger, condition).await {
        Err(Error::Backfill(BackfillError::NoTable(_))) => {}
        backfill => backfills.push((HOME.to_owned(), backfill?)),
    }
    let settings = config.for_shard().capture;
    let open_shard = async |shard: &Shard| {
        Ok((shard.name.clone(), open(&shard.database, &settings, trigger, condition).await?))
    };
    backfills.extend(on_each_shard(&shards, open_shard).await?);
    let queued = finish_in_turn(backfills, BackfillTurns::new(database, name, condition)).await?;
    Ok(say!("Queued {}.", count(queued, "row"))?)
}

/// Returns how many rows it has queued.
async fn finish_in_turn(
    backfills: Vec<(String, Backfill)>,
    turns: BackfillTurns,
) -> Result<u64, Error> {
    let mut queued = 0;
    for (database, mut backfill) in backfills {
        if turns.has_ended(&database).await? {
            tracing::info!("skipping {database}, which had its turn in an earlier run");
            continue;
        }
        let finished = finish(&mut backfill).await;
        finished.map_err(|error| Error::Shards(vec![format!("{database}: {error}")]))?;
        turns.end(&database).await?;
        queued += backfill.queued;
    }
    turns.forget().await?;
    Ok(queued)
}

async fn open(
    database: &Database,
    settings: &CaptureSettings,
    trigger: &Trigger,
    condition: Option<&str>,
) -> Result<Backfill, Error> {
    let mut mismatches = check(database, settings, InstalledTriggers::Leniently).await?.mismatches;
    // A backfill creates no trigger, so it does not need the right to create one.
    mismatches.retain(|mismatch| {
        mismatch.trigger == trigger.name && !matches!(mismatch.problem, Problem::NoRight(_))
    });
    if !mismatches.is_empty() {
        return Err(Error::Mismatch(mismatches.iter().map(ToString::to_string).collect()));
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
