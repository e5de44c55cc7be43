//! Finding out whether installed triggers still fit their tables, after each migration. The answer
//! goes into the table `capture`, where every instance, `status` and the console read it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use graphpg_events_pg::{Database, DatabaseError, Session};

use crate::catalog::Relation;
use crate::check::check_conditions;
use crate::columns::check_columns;
use crate::debounce::check_key;
use crate::definition::Definition;
use crate::layouts::remember;
use crate::plan::Installed;
use crate::problem::Problem;
use crate::settings::CaptureSettings;
use crate::state::State;
use crate::trigger::Trigger;

/// Which of the triggers that needed it were examined.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Examined {
    Nothing,
    /// The time ran out.
    Some,
    All,
}

#[derive(Default)]
pub(crate) struct Examiner {
    /// The stamp that each trigger's table had when the trigger was last examined.
    stamps: HashMap<String, String>,
}

impl Examiner {
    /// Examines the triggers that are broken, or whose tables have changed. It stops after `time`.
    pub(crate) async fn examine(
        &mut self,
        database: &Database,
        settings: &CaptureSettings,
        definitions: &[Definition],
        state: &State,
        time: Duration,
    ) -> Result<Examined, DatabaseError> {
        let started = Instant::now();
        let mut examined = Examined::Nothing;
        let by_name: HashMap<_, _> =
            state.installed.iter().map(|found| (&found.version.name, found)).collect();
        for (definition, table) in definitions.iter().zip(&state.tables) {
            let name = &definition.trigger.name;
            let Some(installed @ Installed { stamp: Some(stamp), .. }) = by_name.get(name) else {
                continue;
            };
            let earlier = self.stamps.get(name);
            if earlier == Some(stamp) && installed.broken.is_none() {
                continue;
            }
            if earlier != Some(stamp) && started.elapsed() > time {
                return Ok(Examined::Some);
            }
            examined = Examined::All;

            let mut session = database.session().await?;
            let table_name = installed.source.parse().unwrap_or_default();
            // From here on, an omitted attribute is known under any later name, and a dropped column's type is known.
            let record = remember(&mut session, &table_name, &installed.source).await?.record;
            if installed.version == definition.version {
                let trigger = &definition.trigger;
                let mut columns = check_columns(settings, trigger, &table_name, &record);
                if let Some(table) = table {
                    columns
                        .problems
                        .extend(check_key(&mut session, trigger, table, &record).await?);
                }
                let Some(conditions) =
                    broken_conditions(&mut session, settings, trigger, table).await?
                else {
                    continue;
                };
                let mismatches = columns
                    .problems
                    .iter()
                    .chain(&conditions)
                    .filter(|problem| problem.follows_a_migration());
                let mismatch = mismatches.map(Problem::to_string).chain(columns.troubles).next();
                session.query(include_str!("sql/note_mismatch.sql"), &[name, &mismatch]).await?;
            }
            self.stamps.insert(name.clone(), stamp.clone());
        }
        Ok(examined)
    }
}

/// Compiles a trigger's conditions. It returns nothing while a migration has the table locked.
async fn broken_conditions(
    session: &mut Session,
    settings: &CaptureSettings,
    trigger: &Trigger,
    table: &Option<Relation>,
) -> Result<Option<Vec<Problem>>, DatabaseError> {
    // A table that was renamed cannot be found by the name in the file.
    if table.is_none() {
        return Ok(Some(Vec::new()));
    }
    match check_conditions(session, settings.install, trigger, "SET LOCAL lock_timeout = '50ms';")
        .await
    {
        Err(error) if error.is_lock_timeout() => Ok(None),
        result => result.map(Some),
    }
}
