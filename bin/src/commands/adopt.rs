//! This is the command `adopt`, which moves a database into the file's environment.

use std::time::Duration;

use graphpg_events_admin::text::count;
use graphpg_events_capture::{Adoption, Contents};
use graphpg_events_config::Secrets;

use super::arguments::confirm;
use super::options::Outbox;
use crate::cli::Options;
use crate::error::Error;
use crate::output::say;

/// A copy can hold many undelivered events.
const DEADLINE: Duration = Duration::from_secs(3600);

pub(super) async fn adopt(options: &Options, keep: bool, yes: bool) -> Result<(), Error> {
    // Without its file, this would take the database out of every environment.
    let Outbox { database, config } = options.open_with(options.load(Secrets::Unneeded)?).await?;
    let database = database.with_deadline(DEADLINE);
    let adoption = Adoption::open(&database, &config.capture).await?;
    if keep {
        adoption.rename().await?;
    } else {
        let contents = adoption.look().await?;
        refuse_if_in_use(&contents)?;
        say!(
            "The database belongs to {}. Adopting it deletes {} and {}, ends all portal tokens, and disables {}, replacing all secrets and clearing all headers.",
            describe(&contents.environment),
            count(contents.pending, "pending event"),
            count(contents.dead, "dead event"),
            count(contents.endpoints, "endpoint")
        )?;
        if !yes {
            confirm()?;
            refuse_if_in_use(&adoption.look().await?)?;
        }
        adoption.disarm().await?;
    }
    Ok(say!("The database now belongs to {}.", describe(&config.capture.environment))?)
}

fn describe(environment: &Option<String>) -> String {
    match environment {
        Some(name) => format!("the environment `{name}`"),
        None => "no environment".into(),
    }
}

fn refuse_if_in_use(contents: &Contents) -> Result<(), Error> {
    if contents.instances == 0 {
        return Ok(());
    }
    Err(Error::Refused(format!(
        "this database is in use by {} of {}, so it does not look like a copy: check DATABASE_URL, or stop the engine first",
        count(contents.instances, "running instance"),
        describe(&contents.environment)
    )))
}
