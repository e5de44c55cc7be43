//! Creating, upgrading and mending the schema under `install: auto`.

use graphpg_events_outbox::schema::{IndexBuild, InstalledSchema, Schema};
use graphpg_events_pg::Database;

use crate::error::InstallError;
use crate::locks::Tries;
use crate::script::lock_statement;
use crate::settings::CaptureSettings;

/// Whether a restore or a reset has left the schema in a state that [`upgrade_schema`] mends.
pub(crate) fn needs_mending(installed: &InstalledSchema, wanted: &Schema) -> bool {
    !installed.has_one_version
        || installed.migration < wanted.latest_migration()
        || (installed.has_loose_rights && !installed.is_newer_than(wanted))
}

/// Applies the migrations, replaces the functions that differ, and then builds the indexes. This is
/// one try.
pub(crate) async fn upgrade_schema(
    database: &Database,
    settings: &CaptureSettings,
    tries: &mut Tries,
) -> Result<(), InstallError> {
    let wanted = settings.schema;
    let sql = "SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
               WHERE relname IN ('event', 'intake') AND nspname = $1::name";
    let rows = database.query(sql, &[&database.schema()]).await?;
    let tables = rows.iter().map(|row| row.try_get("oid")).collect::<Result<Vec<u32>, _>>()?;
    let installed = match migrate(database, settings, tries, &tables).await {
        Err(InstallError::Locked) => {
            tries.failed(database, &tables).await?;
            return Err(InstallError::Locked);
        }
        result => result?,
    };
    *tries = Tries::default();

    let lacks_indexes =
        installed.is_some_and(|schema| !schema.unfinished_indexes(&wanted).is_empty());
    if lacks_indexes && wanted.build_indexes(database).await? == IndexBuild::Elsewhere {
        return Err(InstallError::Locked);
    }
    Ok(())
}

async fn migrate(
    database: &Database,
    settings: &CaptureSettings,
    tries: &Tries,
    tables: &[u32],
) -> Result<Option<InstalledSchema>, InstallError> {
    let (name, wanted) = (database.schema(), settings.schema);
    let without_indexes = Schema { indexes: &[], ..wanted };
    let mut session = tries.begin(database, tables).await?;
    match InstalledSchema::read(&mut session).await? {
        None => {
            session.run_script(&wanted.script(name)).await?;
            tracing::info!("creating schema {name}");
        }
        Some(schema) if !schema.has_one_version => {
            session.run_script(&without_indexes.script(name)).await?;
            tracing::info!(
                "mending schema {name}, whose table `version` was emptied or loaded twice"
            );
        }
        Some(schema) if schema.is_newer_than(&wanted) => {}
        Some(schema) if schema.is_behind(&wanted) || schema.release != wanted.release => {
            session.run_script(&lock_statement(name, settings, false)).await?;
            session.run_script(&without_indexes.script(name)).await?;
            tracing::info!(
                "upgrading schema {name} from release {} to {}",
                schema.release,
                wanted.release
            );
        }
        Some(schema) if schema.has_loose_rights => {
            session.query("SELECT @schema@.close_loose_rights()", &[]).await?;
            tracing::info!("closing the functions of schema {name}, which every role could call");
        }
        Some(_) => {}
    }
    // No writer may ever see the outbox of a shard that does not know it is one, as its messages would stay there.
    if settings.role.is_shard() {
        session.query("SELECT @schema@.become_shard()", &[]).await?;
    }
    let installed = InstalledSchema::read(&mut session).await?;
    session.commit().await?;
    Ok(installed)
}
