//! An endpoint's filter decides which messages it gets, and its version decides what their bodies look like.

use std::time::Duration;

use graphpg_events_bodies::BodyMaker;
use graphpg_events_config::Config;
use graphpg_events_debouncer::Judgement;
use graphpg_events_filter::{Filter, FilterError};
use graphpg_events_outbox::{BodyError, ClaimedEvent, Endpoint, SkipReason, Transformed};
use graphpg_events_pg::DatabaseError;
use graphpg_events_shape::StoredEvent;

/// A destination of the file has the default.
#[derive(Default)]
pub(super) struct Choices {
    filter_text: Option<String>,
    /// Only an UPDATE by hand can have stored a filter that is invalid.
    filter: Option<Result<Filter, FilterError>>,
    version: Option<String>,
    pub is_version_transformed: bool,
}

impl Choices {
    pub(super) fn new(Endpoint { filter, version, .. }: &Endpoint, config: &Config) -> Self {
        let transform = version.as_ref().and_then(|version| config.version_transform(version));
        Self {
            filter_text: filter.clone(),
            filter: filter.as_deref().map(str::parse),
            version: version.clone(),
            is_version_transformed: transform.is_some(),
        }
    }

    pub(super) fn are_those_of(&self, endpoint: &Endpoint) -> bool {
        self.filter_text == endpoint.filter && self.version == endpoint.version
    }

    pub(super) fn has_filter(&self) -> bool {
        self.filter.is_some()
    }

    /// `stored` has an entry for each of `events`.
    pub(super) async fn bodies(
        &self,
        maker: &BodyMaker,
        events: &[ClaimedEvent],
        stored: &[StoredEvent<'_>],
    ) -> Result<Vec<Transformed>, DatabaseError> {
        let mut bodies = match &self.filter {
            None => maker.bodies(stored).await?,
            Some(Ok(filter)) => {
                let passes =
                    |index: usize, data: &str| events[index].skips_filter || filter.matches(data);
                maker.filtered_bodies(stored, passes).await?
            }
            Some(Err(error)) => {
                let error = || BodyError::Unavailable(format!("its endpoint's {error}"));
                events
                    .iter()
                    .map(|_| Transformed::Failed { error: error(), took: Duration::ZERO })
                    .collect()
            }
        };
        if let Some(version) = &self.version {
            maker.in_version(version, &mut bodies).await?;
        }
        Ok(bodies)
    }

    /// Applies the filter to the messages that a debounced group may hold.
    pub(super) async fn judge(
        &self,
        maker: &BodyMaker,
        stored: &[StoredEvent<'_>],
    ) -> Result<Vec<Judgement>, DatabaseError> {
        let judge = |result: &Transformed| match (result, &self.filter) {
            (Transformed::Result(data), Some(Ok(filter))) if filter.matches(data) => {
                Judgement::Passes
            }
            (Transformed::Result(_), Some(Ok(_))) => Judgement::Skipped(SkipReason::Filtered),
            (Transformed::Skipped(reason), _) => Judgement::Skipped(*reason),
            _ => Judgement::Unknown,
        };
        let mut judgements = Vec::with_capacity(stored.len());
        // A transform returns only so much at a time.
        while judgements.len() < stored.len() {
            let results = maker.data(&stored[judgements.len()..]).await?;
            let made = results
                .iter()
                .take_while(|result| !matches!(result, Transformed::Postponed))
                .count();
            judgements.extend(results[..made.max(1)].iter().map(judge));
        }
        Ok(judgements)
    }
}
