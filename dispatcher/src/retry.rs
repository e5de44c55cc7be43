//! The retry policy decides how long an event waits after a failed attempt, and when it is dead.

use std::time::Duration;

const MAX_BACKOFF_AFTER_429: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy)]
pub struct RetryPolicy {
    pub max_attempts: u32,
    pub backoff: Duration,
    pub max_backoff: Duration,
}

impl RetryPolicy {
    /// The wait after failure number `failures`, or none if that was the last attempt. `jitter` is
    /// from -1 to 1.
    pub(crate) fn wait(
        &self,
        failures: u32,
        retry_after: Option<Duration>,
        jitter: f64,
    ) -> Option<Duration> {
        if failures >= self.max_attempts {
            return None;
        }
        let doubled = self.backoff.as_secs_f64() * 2f64.powi(failures.clamp(1, 128) as i32 - 1);
        let jittered = doubled * (1.0 + 0.2 * jitter);
        let wait = Duration::from_secs_f64(jittered.min(self.max_backoff.as_secs_f64()));
        Some(wait.max(retry_after.unwrap_or_default()).min(self.max_backoff))
    }

    /// How long a destination gets no request after it has answered 429.
    pub(crate) fn backoff_after_429(&self, retry_after: Option<Duration>) -> Duration {
        retry_after.unwrap_or(self.backoff).min(self.max_backoff).min(MAX_BACKOFF_AFTER_429)
    }
}

/// How long an event waits when we cannot make its body. There is no count of attempts to double by, so
/// the wait grows with the time for which the event has been due.
pub(crate) fn wait_for_own_trouble(due_for: Duration) -> Duration {
    (due_for / 4).clamp(Duration::from_secs(1), Duration::from_secs(60))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const DEFAULT: RetryPolicy = RetryPolicy {
        max_attempts: 10,
        backoff: Duration::from_secs(10),
        max_backoff: Duration::from_secs(3600),
    };

    #[test]
    fn waits_double_until_the_event_dies() {
        let waits: Vec<_> = (1..=10)
            .map(|failures| DEFAULT.wait(failures, None, 0.0).map(|wait| wait.as_secs()))
            .collect();
        assert_eq!(waits[..9], [10, 20, 40, 80, 160, 320, 640, 1280, 2560].map(Some));
        assert_eq!(waits[9], None);
    }

    #[test]
    fn retry_after_only_lengthens_and_only_to_the_cap() {
        let wait =
            |seconds| DEFAULT.wait(1, Some(Duration::from_secs(seconds)), 0.0).unwrap().as_secs();
        assert_eq!([120, 1, u64::MAX].map(wait), [120, 10, 3600]);
    }

    #[test]
    fn the_backoff_after_a_429_is_the_least_of_what_was_asked_the_cap_and_a_minute() {
        let seconds = Duration::from_secs;
        assert_eq!(DEFAULT.backoff_after_429(None), seconds(10));
        assert_eq!(DEFAULT.backoff_after_429(Some(seconds(3))), seconds(3));
        assert_eq!(DEFAULT.backoff_after_429(Some(seconds(600))), seconds(60));
        let capped = RetryPolicy { max_backoff: seconds(20), ..DEFAULT };
        assert_eq!(capped.backoff_after_429(Some(seconds(30))), seconds(20));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_wait_is_within_a_fifth_of_the_formula_or_at_the_cap(
            failures in 1..2000u32, backoff in 1..100_000u64, cap in 1..10_000_000u64, jitter in -1.0..=1.0f64,
        ) {
            let policy = RetryPolicy { max_attempts: u32::MAX, backoff: Duration::from_millis(backoff), max_backoff: Duration::from_millis(cap) };
            let wait = policy.wait(failures, None, jitter).unwrap().as_secs_f64() * 1000.0;
            let exact = backoff as f64 * 2f64.powi(failures as i32 - 1);
            prop_assert!(wait >= (exact * 0.8).min(cap as f64) - 0.001 && wait <= (exact * 1.2).min(cap as f64) + 0.001);
        }
    }
}
