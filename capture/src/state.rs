//! Reading what is installed in the database.

use std::collections::BTreeSet;
use std::time::Duration;

use graphpg_events_outbox::schema::InstalledSchema;
use graphpg_events_pg::{DatabaseError, Session};
use postgres_types::Json;

use crate::catalog::{Relation, find_relations};
use crate::definition::Version;
use crate::error::InstallError;
use crate::plan::Installed;
use crate::settings::CaptureSettings;

#[derive(Default)]
pub(crate) struct State {
    pub schema: Option<InstalledSchema>,
    pub installed: Vec<Installed>,
    /// The triggers as other live instances configure them.
    pub in_use: BTreeSet<Version>,
    /// The table of each trigger in the settings, if it exists.
    pub tables: Vec<Option<Relation>>,
}

impl State {
    /// Other instances count as live if they were seen within `instance_timeout`.
    pub(crate) async fn read(
        session: &mut Session,
        settings: &CaptureSettings,
        own_instance: i64,
        instance_timeout: Duration,
    ) -> Result<Self, InstallError> {
        let tables =
            find_relations(session, settings.triggers.iter().map(|trigger| &trigger.table)).await?;
        let Some(schema) = InstalledSchema::read(session).await? else {
            return Ok(Self { tables, ..Self::default() });
        };
        if !schema.accepts(&settings.schema) {
            return Err(InstallError::TooOld(schema.oldest_release));
        }
        let row = session
            .query_one(
                include_str!("sql/state.sql"),
                &[&own_instance, &instance_timeout.as_secs_f64()],
            )
            .await?;
        let Json(installed) = row.try_get("installed").map_err(DatabaseError::from)?;
        let Json(in_use) = row.try_get("in_use").map_err(DatabaseError::from)?;
        Ok(Self { schema: Some(schema), installed, in_use, tables })
    }
}
