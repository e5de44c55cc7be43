//! A transform reads the application's tables, so at the home it must run on the shard that a message came from.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use graphpg_events_outbox::{BodyError, MessageId, Transformed};
use graphpg_events_pg::{Database, DatabaseError};
use graphpg_events_transform::Transformer;

use crate::directory::Directory;

impl Directory {
    /// Runs a transform on the inputs of these messages, each on its own shard. `transformer` makes it for a
    /// shard's database, or with none for the home's. A shard that is away delays only its own messages.
    pub async fn transform(
        &self,
        messages: &[&MessageId],
        inputs: &[String],
        transformer: impl Fn(Option<(&str, &Database)>) -> Arc<Transformer>,
    ) -> Result<Vec<Transformed>, DatabaseError> {
        if !self.is_listed() {
            return transformer(None).run(inputs).await;
        }
        let sql = "SELECT ARRAY(SELECT (SELECT payload ->> 'shard' FROM @schema@.message WHERE id = given) FROM unnest($1) given) AS shards";
        let shards: Vec<Option<String>> =
            self.home().query_one(sql, &[&messages.to_vec()]).await?.try_get("shards")?;
        let mut by_shard: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (index, shard) in shards.into_iter().enumerate() {
            by_shard.entry(shard).or_default().push(index);
        }

        let run = async |(shard, indexes): (Option<String>, Vec<usize>)| {
            let own = Vec::from_iter(indexes.iter().map(|&index| inputs[index].clone()));
            let Some(name) = shard else {
                return transformer(None)
                    .run(&own)
                    .await
                    .map(|results| indexes.into_iter().zip(results));
            };
            let results = match self.named(&name) {
                Some(shard) => transformer(Some((&name, &shard.database)))
                    .run(&own)
                    .await
                    .map_err(|error| format!("shard {name}: {error}")),
                None => Err(format!("the file has no shard {name} to run its transform on")),
            };
            let results =
                results.unwrap_or_else(|cause| own.iter().map(|_| unavailable(&cause)).collect());
            Ok(indexes.into_iter().zip(results))
        };
        let results = BTreeMap::from_iter(
            try_join_all(by_shard.into_iter().map(run)).await?.into_iter().flatten(),
        );
        Ok(results.into_values().collect())
    }
}

fn unavailable(cause: &str) -> Transformed {
    Transformed::Failed { error: BodyError::Unavailable(cause.into()), took: Duration::ZERO }
}
