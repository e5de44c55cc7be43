//! An endpoint's filter decides which messages it gets, and its version decides what their bodies look like.

use std::sync::Arc;
use std::time::Duration;

use graphpg_events_bodies::{BodyMaker, bodies_from_data};
use graphpg_events_config::Config;
use graphpg_events_debouncer::{Judged, Judgement};
use graphpg_events_filter::{Filter, FilterError};
use graphpg_events_outbox::{BodyError, ClaimedEvent, Endpoint, SkipReason, Transformed};
use graphpg_events_pg::DatabaseError;
use graphpg_events_shape::StoredEvent;

/// Matching takes at worst a few nanoseconds for each byte of the filter times each byte of the data. More than this goes
/// to a thread of its own, so that a tenant's filter cannot hold up the Dispatchers that share a thread with its own.
const MAX_WORK_ON_SHARED_THREAD: usize = 1_000_000;

/// A destination of the file has the default.
#[derive(Default)]
pub(super) struct Choices {
    filter_text: Option<String>,
    /// Only an UPDATE by hand can have stored a filter that is invalid.
    filter: Option<Result<Arc<Filter>, FilterError>>,
    version: Option<String>,
    pub is_version_transformed: bool,
}

impl Choices {
    pub(super) fn new(Endpoint { filter, version, .. }: &Endpoint, config: &Config) -> Self {
        let transform = version.as_ref().and_then(|version| config.version_transform(version));
        Self {
            filter_text: filter.clone(),
            filter: filter.as_deref().map(|text| text.parse().map(Arc::new)),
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
        let mut bodies = if self.has_filter() {
            let exempt = events.iter().map(|event| event.skips_filter).collect();
            bodies_from_data(stored, self.filtered(maker.data(stored).await?, exempt).await)
        } else {
            maker.bodies(stored).await?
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
    ) -> Result<Vec<Judged>, DatabaseError> {
        let mut judged = Vec::with_capacity(stored.len());
        // A transform returns only so much at a time.
        while judged.len() < stored.len() {
            let mut data = maker.data(&stored[judged.len()..]).await?;
            let made =
                data.iter().take_while(|data| !matches!(data, Transformed::Postponed)).count();
            data.truncate(made.max(1));
            let exempt = vec![false; data.len()];
            judged.extend(self.filtered(data, exempt).await.into_iter().map(
                |result| match result {
                    Transformed::Result(_) | Transformed::Request(..) => Ok(Judgement::Passes),
                    Transformed::Skipped(reason) => Ok(Judgement::Skipped(reason)),
                    Transformed::Failed { error: BodyError::Unavailable(cause), .. } => Err(cause),
                    Transformed::Failed { .. } | Transformed::Postponed => Ok(Judgement::Unknown),
                },
            ));
        }
        Ok(judged)
    }

    /// Skips each `data` that neither matches the filter nor is exempt from it.
    async fn filtered(&self, mut results: Vec<Transformed>, exempt: Vec<bool>) -> Vec<Transformed> {
        let filter = match &self.filter {
            None => return results,
            Some(Ok(filter)) => filter.clone(),
            Some(Err(error)) => {
                return unavailable(results.len(), &format!("its endpoint's {error}"));
            }
        };
        let size = |result: &Transformed| {
            if let Transformed::Result(data) = result { data.len() } else { 0 }
        };
        let work = results.iter().map(size).sum::<usize>()
            * self.filter_text.as_ref().map_or(0, String::len);
        let count = results.len();
        let apply = move || {
            for (result, is_exempt) in results.iter_mut().zip(exempt) {
                if matches!(result, Transformed::Result(data) if !is_exempt && !filter.matches(data))
                {
                    *result = Transformed::Skipped(SkipReason::Filtered);
                }
            }
            results
        };
        if work <= MAX_WORK_ON_SHARED_THREAD {
            return apply();
        }
        let applied = actix_rt::task::spawn_blocking(apply).await;
        applied.unwrap_or_else(|error| unavailable(count, &error.to_string()))
    }
}

fn unavailable(count: usize, cause: &str) -> Vec<Transformed> {
    let failure = || Transformed::Failed {
        error: BodyError::Unavailable(cause.into()),
        took: Duration::ZERO,
    };
    std::iter::repeat_with(failure).take(count).collect()
}
