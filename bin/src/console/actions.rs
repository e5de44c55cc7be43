//! What the buttons do.

use graphpg_events_client::{EndpointPatch, Outbox};

use super::Visit;
use crate::error::Error;
use crate::inspect::{self, Action, Batch};
use crate::output::count;

/// Returns how many things it changed.
pub(super) async fn perform(visit: &Visit<'_>, action: &str) -> Result<u64, Error> {
    let Visit { database, config, fields, .. } = visit;
    let field = |name: &str| {
        fields.get(name).ok_or_else(|| Error::WrongCall(format!("the form has no {name}")))
    };
    let api = Outbox::in_schema(&config.schema);
    match action {
        "replay" => {
            let ids: Vec<_> = fields.get("id").into_iter().map(String::from).collect();
            Batch::select(database, &ids, &super::pages::filter(fields)?)
                .await?
                .apply(database, Action::Replay, |_| ())
                .await
        }
        "pause" | "resume" => {
            inspect::set_paused(database, config, field("name")?, action == "pause")
                .await
                .map(u64::from)
        }
        "enable" => {
            let (tenant, id, patch) =
                (field("tenant")?, field("id")?, EndpointPatch::default().enabled(true));
            Ok(database
                .session()
                .await?
                .call(async |client| api.update_endpoint(client, tenant, id, &patch).await)
                .await
                .map(|_| 1)?)
        }
        "recover" => {
            let (tenant, id, since) =
                (field("tenant")?, field("id")?, chrono::DateTime::UNIX_EPOCH);
            Ok(database
                .session()
                .await?
                .call(async |client| api.recover_endpoint(client, tenant, id, since).await)
                .await?
                .into())
        }
        _ => Err(Error::Refused("there is no such action".into())),
    }
}

/// What the action that led to this page did. The words are ours, so a link cannot plant any.
pub(super) fn receipt(visit: &Visit<'_>) -> Option<String> {
    let events = count(visit.fields.get("count")?.parse().ok()?, "event");
    Some(match visit.fields.get("did")? {
        "replay" => format!("Replayed {events}."),
        "recover" => format!("Queued {events}."),
        "pause" => "Paused.".into(),
        "resume" => "Resumed.".into(),
        "enable" => "Enabled. Recover it to send what it missed.".into(),
        _ => return None,
    })
}
