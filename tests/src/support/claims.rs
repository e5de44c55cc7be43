//! Calls of the engine's own SQL functions, for the tests that check what one statement does or costs.

use serde_json::{Value, json};

use super::database::Db;

/// How many events instances hold.
pub(crate) const LEASED: &str = "SELECT count(*) FROM ge.leased_event";

/// A call of `claim` that reads the queue `t` from its start, but for these fields of the request.
pub(crate) fn claim_call(fields: Value) -> String {
    let mut request = json!({
        "queue": "t", "is_endpoint": false, "from_time": "1970-01-01T00:00:00Z",
        "max_events": 10, "max_heads": 10, "max_followers": 0, "max_bytes": 100_000,
    });
    request.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    format!(
        "ge.claim((random() * 1e15)::bigint, 60, '[{request}]', NULL, NULL, 100000, NULL, NULL, NULL, NULL, NULL)"
    )
}

impl Db {
    /// Looks for the events that are new since a snapshot. Returns their queues, and whether it has read them all.
    pub(crate) fn look(&self, seen: &str) -> String {
        self.sql(&format!(
            "SELECT string_agg(progress ->> 'queue', ' ' ORDER BY progress ->> 'queue'), bool_and((progress -> 'is_complete')::boolean)
             FROM ge.claim(1, 60, '[]', '{seen}', NULL, 100000, NULL, NULL, NULL, NULL, NULL)"
        ))
    }

    /// Runs a statement and rolls it back. Returns its result, and how many index scans and rows it cost `event`.
    pub(crate) fn cost_of(&self, statement: impl FnOnce(&Self) -> String) -> (String, usize) {
        let so_far = || -> usize {
            let sql = "SELECT idx_scan + idx_tup_fetch + seq_tup_read FROM pg_stat_xact_user_tables WHERE relname = 'event'";
            self.sql(sql).parse().unwrap()
        };
        self.sql("BEGIN");
        let before = so_far();
        let result = (statement(self), so_far() - before);
        self.sql("ROLLBACK");
        result
    }
}
