//! A transform reads the application's tables, so at the home it must run on the shard that a message came from.

use std::collections::BTreeMap;
use std::sync::Arc;

use graphpg_events_outbox::{BodyError, MessageId, Transformed};
use graphpg_events_pg::{Database, DatabaseError};
use graphpg_events_transform::Transformer;

use crate::directory::Directory;

impl Directory {
    /// Runs a transform on the inputs of these messages, each on its own shard. `transformer` makes it for a
    /// shard's database, or with none for the home's. A shard that is away fails only its own messages.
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

        let mut results = BTreeMap::new();
        for (name, indexes) in by_shard {
            let own = Vec::from_iter(indexes.iter().map(|&index| inputs[index].clone()));
            let transformed = match name.map(|name| self.named(&name).ok_or(name)) {
                None => Ok(transformer(None).run(&own).await?),
                Some(Ok(shard)) => {
                    let result = transformer(Some((&shard.name, &shard.database))).run(&own).await;
                    result.map_err(|error| format!("shard {}: {error}", shard.name))
                }
                Some(Err(name)) => Err(format!("the file has no shard {name} to run it on")),
            };
            let failed = |cause: &String| Transformed::Failed {
                error: BodyError::Transform(cause.clone()),
                took: Default::default(),
            };
            results.extend(indexes.iter().copied().zip(
                transformed.unwrap_or_else(|cause| own.iter().map(|_| failed(&cause)).collect()),
            ));
        }
        Ok(results.into_values().collect())
    }
}
