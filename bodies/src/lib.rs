//! This crate makes bodies: it shapes stored events, and runs their transform on the result.
//!
//! What a receiver is sent, what an operator is shown and what a tenant may read all come from here. So a
//! column that is omitted from one of them is omitted from all.
//!
//! Internal to `graphpg-events`: any release may change this API.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use graphpg_events_config::Config;
use graphpg_events_outbox::{BodyError, BodyKind, SkipReason, Transformed};
use graphpg_events_pg::{Database, DatabaseError};
use graphpg_events_shape::{StoredEvent, compact, json_or_string};
use graphpg_events_shards::Directory;
use graphpg_events_transform::Transformer;
use parking_lot::Mutex;

/// Each call takes events that have the same transform, or none, and returns a result for each in their
/// order. Only an outage is an error.
pub struct BodyMaker {
    config: Arc<Config>,
    /// Transforms run here, apart from those of forwarded messages, which run on the shard that they came from.
    database: Database,
    directory: Directory,
    transformers: Mutex<BTreeMap<NameAndShard, Arc<Transformer>>>,
}

/// The name of a trigger or schedule, and that of a shard unless it is this database.
type NameAndShard = (String, Option<String>);

impl BodyMaker {
    pub fn new(config: Arc<Config>, database: Database, directory: Directory) -> Self {
        Self { config, database, directory, transformers: Mutex::default() }
    }

    /// Makes whole bodies.
    pub async fn bodies(
        &self,
        events: &[StoredEvent<'_>],
    ) -> Result<Vec<Transformed>, DatabaseError> {
        if self.transform_of(events).is_none() {
            return Ok(events.iter().map(|event| shaped(event.body())).collect());
        }
        Ok(bodies_from_data(events, self.data(events).await?))
    }

    /// Turns whole bodies of messages into those of a version.
    pub async fn in_version(
        &self,
        version: &str,
        bodies: &mut [Transformed],
    ) -> Result<(), DatabaseError> {
        let Some(name) = self.config.version_transform(version) else { return Ok(()) };
        let (mut inputs, mut places) = (Vec::new(), Vec::new());
        for place in bodies {
            if let Transformed::Result(body) = place {
                inputs.push(json_or_string(body));
                places.push(place);
            }
        }
        for (place, output) in
            places.into_iter().zip(self.transformer(&name, None).run(&inputs).await?)
        {
            *place = match output {
                Transformed::Result(body) => Transformed::Result(compact(&body)),
                Transformed::Skipped(_) => Transformed::Skipped(SkipReason::Version),
                other => other,
            };
        }
        Ok(())
    }

    /// Makes the part of each body that a trigger's transform decides, which for a message is its `data`.
    pub async fn data(
        &self,
        events: &[StoredEvent<'_>],
    ) -> Result<Vec<Transformed>, DatabaseError> {
        let mut results = Vec::from_iter(events.iter().map(|one| shaped(one.transform_input())));
        let Some(name) = self.transform_of(events) else { return Ok(results) };

        // An event that cannot be shaped keeps its error, and the transform does not see it.
        let (mut inputs, mut messages, mut places) = (Vec::new(), Vec::new(), Vec::new());
        for (event, result) in events.iter().zip(&mut results) {
            if let Transformed::Result(input) = result {
                inputs.push(std::mem::take(input));
                messages.extend(event.kind.message_id());
                *result = Transformed::Postponed;
                places.push(result);
            }
        }
        let outputs = if inputs.is_empty() {
            Vec::new()
        } else if messages.is_empty() {
            self.transformer(name, None).run(&inputs).await?
        } else {
            self.directory
                .transform(&messages, &inputs, |shard| self.transformer(name, shard))
                .await?
        };
        for (place, output) in places.into_iter().zip(outputs) {
            *place = output;
        }
        Ok(results)
    }

    fn transform_of<'a>(&self, events: &[StoredEvent<'a>]) -> Option<&'a str> {
        let first = events.first()?;
        self.config.transform_of(first.kind, first.trigger_name)
    }

    fn transformer(&self, name: &str, shard: Option<(&str, &Database)>) -> Arc<Transformer> {
        let (shard, database) = shard.unzip();
        let new = || {
            let (transform, database) =
                (self.config.transforms[name].clone(), database.unwrap_or(&self.database).clone());
            Arc::new(Transformer::new(transform, database, self.config.dispatcher.max_body))
        };
        self.transformers
            .lock()
            .entry((name.into(), shard.map(String::from)))
            .or_insert_with(new)
            .clone()
    }
}

/// Makes whole bodies from what [`BodyMaker::data`] has returned for these events.
pub fn bodies_from_data(
    events: &[StoredEvent<'_>],
    mut results: Vec<Transformed>,
) -> Vec<Transformed> {
    for (event, result) in events.iter().zip(&mut results) {
        match result {
            Transformed::Result(data) => *data = event.body_from_transform(data),
            Transformed::Request(body, parts) if parts.body == BodyKind::Json => {
                *body = compact(body)
            }
            _ => {}
        }
    }
    results
}

fn shaped(json: Result<String, BodyError>) -> Transformed {
    match json {
        Ok(json) => Transformed::Result(json),
        Err(error) => Transformed::Failed { error, took: Duration::ZERO },
    }
}
