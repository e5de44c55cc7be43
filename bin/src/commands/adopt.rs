//! This is the command `adopt`, which says what a restored database is: the real one, or a copy to be made safe.

use std::time::Duration;

use futures_util::future::try_join_all;
use graphpg_events_admin::text::count;
use graphpg_events_capture::{Adoption, Contents};
use graphpg_events_config::Secrets;

use super::arguments::confirm;
use super::options::{Outbox, on_each_shard, own_actor, shards_of};
use crate::cli::Options;
use crate::error::Error;
use crate::output::say;

/// A copy can hold many undelivered events.
const DEADLINE: Duration = Duration::from_secs(3600);

pub(super) async fn adopt(options: &Options, keep: bool, yes: bool) -> Result<(), Error> {
    // Without its file, this would take the database out of every environment.
    let Outbox { database, config } = options.open_with(options.load(Secrets::Unneeded)?).await?;
    let mut shards = shards_of(&database, &config).await?;
    for shard in &mut shards {
        shard.database = shard.database.with_deadline(DEADLINE);
    }
    let (database, shard_settings) = (database.with_deadline(DEADLINE), config.for_shard().capture);
    let mut adoptions = on_each_shard(&shards, async |shard| {
        Ok(Adoption::open(&shard.database, &shard_settings).await?)
    })
    .await?;
    adoptions.push(Adoption::open(&database, &config.capture).await?);
    let actor = serde_json::json!(own_actor()).to_string();
    if keep {
        try_join_all(adoptions.iter().map(|adoption| adoption.keep(&actor))).await?;
    } else {
        let all = look_at_unused(&adoptions).await?;
        let total = |of: fn(&Contents) -> u64| all.iter().map(of).sum::<u64>();
        say!(
            "The database belongs to {}. Adopting it{} deletes {} and {}, ends all portal tokens, and disables {}, replacing all secrets and clearing all headers and URL passwords.",
            describe(&all.last().and_then(|home| home.environment.clone())),
            if shards.is_empty() { "" } else { " and its shards" },
            count(total(|contents| contents.pending), "pending event"),
            count(total(|contents| contents.dead), "dead event"),
            count(total(|contents| contents.endpoints), "endpoint")
        )?;
        if !yes {
            confirm()?;
            look_at_unused(&adoptions).await?;
        }
        try_join_all(adoptions.iter().map(|adoption| adoption.disarm(&actor))).await?;
    }
    match &config.capture.environment {
        Some(name) => {
            Ok(say!("The database is adopted, and belongs to the environment `{name}`.")?)
        }
        None => Ok(say!("The database is adopted.")?),
    }
}

async fn look_at_unused(adoptions: &[Adoption<'_>]) -> Result<Vec<Contents>, Error> {
    let all = try_join_all(adoptions.iter().map(Adoption::look)).await?;
    all.iter().try_for_each(refuse_if_in_use)?;
    Ok(all)
}

fn describe(environment: &Option<String>) -> String {
    match environment {
        Some(name) => format!("the environment `{name}`"),
        None => "no environment".into(),
    }
}

fn refuse_if_in_use(contents: &Contents) -> Result<(), Error> {
    // An engine may run on a database that is known to be a copy, where it holds the endpoints' events back. That
    // says nothing of the shards, which may still be production's.
    if contents.instances == 0 || contents.copied_endpoints > 0 {
        return Ok(());
    }
    Err(Error::Refused(format!(
        "this database is in use by {} of {}, so it does not look like a copy: check DATABASE_URL and any `shards`, or stop the engine first",
        count(contents.instances, "running instance"),
        describe(&contents.environment)
    )))
}
