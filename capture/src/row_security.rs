//! Security linters advise row-level security for every table. On ours, it would hide rows from the engine.

use graphpg_events_pg::Session;
use graphpg_events_pg::sql::identifier;

use crate::error::InstallError;

/// Fails if row-level security applies to this role in the outbox, or to the owner, as whom writers store events.
pub async fn check_row_security(session: &mut Session) -> Result<(), InstallError> {
    let sql = "SELECT array_agg(relname::text ORDER BY relname) AS tables
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_roles owner ON owner.oid = relowner
        WHERE nspname = $1::name AND relrowsecurity
            AND ((row_security_active(c.oid) AND has_any_column_privilege(c.oid, 'SELECT'))
                OR (relforcerowsecurity AND NOT (rolsuper OR rolbypassrls)))";
    let schema = session.schema().to_owned();
    match session.query_one(sql, &[&schema]).await?.try_get("tables")? {
        Some(tables) => Err(InstallError::RowSecurity { schema: identifier(&schema), tables }),
        None => Ok(()),
    }
}
