//! This carries out what a button asks for.

use graphpg_events_admin::Change;

use super::action::Action;
use super::error::Error;
use super::visit::Visit;

/// Returns how many things the action changed.
pub(super) async fn perform(visit: &Visit<'_>, action: Action) -> Result<u64, Error> {
    let admin = visit.admin;
    match action {
        Action::Replay => {
            let filter = super::filter::filter(&visit.fields)?;
            let ids = match visit.fields.get("id") {
                Some(id) => vec![id.into()],
                None => Vec::new(),
            };
            Ok(admin.select(&ids, &filter).await?.apply(Change::Replay, |_| ()).await?)
        }
        Action::Pause => Ok(admin.pause(visit.required("name")?).await?.into()),
        Action::Resume => Ok(admin.resume(visit.required("name")?).await?.into()),
        Action::Enable => {
            let tenant = admin.for_tenant(visit.required("tenant")?.into());
            tenant.enable_endpoint(&visit.required("id")?.into()).await?;
            Ok(1)
        }
        Action::Recover => {
            let tenant = admin.for_tenant(visit.required("tenant")?.into());
            Ok(tenant.recover_endpoint(&visit.required("id")?.into(), None, None).await?)
        }
    }
}
