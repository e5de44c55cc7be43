//! Fetchers that behave as badly as they can, at two instances, of which one is killed.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

const KEYS: u64 = 12;
const PER_KEY: u64 = 12;

#[test]
fn fetchers_that_crash_repeat_and_report_late_lose_nothing_and_keep_order() {
    let world = World::new();
    world.configure(
        "delivery: { lease: 2s },
        webhooks: { listen: '127.0.0.1:0', fetch_timeout: 1s, retry: { max_attempts: 100, backoff: 1ms, max_backoff: 1ms } }",
    );
    let ((doomed, api), (survivor, _)) =
        (world.start_with_api_token(), world.start_with_api_token());
    let fetcher = Fetcher::new(&world, &api, "acme");
    let instances = [fetcher.at(&survivor), fetcher];
    world.sql(&format!(
        "SELECT ge.send('acme', 'e', jsonb_build_array(key, n), ordering_key => key::text)
        FROM (SELECT * FROM generate_series(1, {PER_KEY}) n, generate_series(1, {KEYS}) key ORDER BY n) in_order"
    ));

    // For each key, the latest number for which a success has been sent, whether or not it has counted.
    let (acknowledged, is_done) = (Mutex::new(BTreeMap::<u64, u64>::new()), AtomicBool::new(false));
    let work = |seed| {
        let (mut random, mut to_report, mut old) =
            (StdRng::seed_from_u64(seed), Vec::new(), Vec::<Value>::new());
        while !is_done.load(Ordering::Relaxed) {
            to_report.extend(old.extract_if(.., |_| random.random_ratio(1, 10)));
            for result in to_report.iter().filter(|result: &&Value| result["status"] == 200) {
                let mut acknowledged = acknowledged.lock().unwrap();
                let latest = acknowledged.entry(result["of"][0].as_u64().unwrap()).or_default();
                *latest = result["of"][1].as_u64().unwrap().max(*latest);
            }
            let to = &instances[random.random_range(0..2)];
            let request =
                json!({"limit": 3, "waitSeconds": 1, "results": std::mem::take(&mut to_report)});
            let answer = to
                .api
                .request(&to.route())
                .body(request.to_string())
                .send()
                .and_then(|reply| reply.text());
            let answer: Value = serde_json::from_str(&answer.unwrap_or("{}".into())).unwrap();
            for fetched in answer["data"].as_array().into_iter().flatten() {
                let of = body(fetched)["data"].take();
                let before = acknowledged
                    .lock()
                    .unwrap()
                    .get(&of[0].as_u64().unwrap())
                    .copied()
                    .unwrap_or(0);
                assert!(of[1].as_u64().unwrap() <= before + 1, "{of} came after only {before}");
                let result = |status: u16| json!({"receipt": fetched["receipt"], "status": status, "of": of});
                match random.random_range(0..20) {
                    0 => {}
                    1 => old.push(result(200)),
                    2 => to_report.extend([result(500), result(200)]),
                    _ => {
                        to_report.push(result(200));
                        old.push(result(500));
                    }
                }
            }
        }
    };
    std::thread::scope(|scope| {
        let workers = Vec::from_iter((1..=3).map(|seed| scope.spawn(move || work(seed))));
        let until = |sql: &str| {
            eventually(sql, || {
                world.sql(sql) == "t" || workers.iter().any(|worker| worker.is_finished())
            })
        };
        let _stop = Stop(&is_done);
        until("SELECT count(*) > 40 FROM ge.event WHERE status = 'delivered'");
        drop(doomed);
        until("SELECT NOT EXISTS (TABLE ge.pending_event)");
    });
    assert_eq!(
        *acknowledged.lock().unwrap(),
        BTreeMap::from_iter((1..=KEYS).map(|key| (key, PER_KEY)))
    );
    let successes = "SELECT count(*), count(DISTINCT event_id) FROM ge.attempt WHERE error IS NULL";
    assert_eq!(world.sql(successes), format!("{0}|{0}", KEYS * PER_KEY));
    let overtaken = "SELECT count(*) FROM ge.event e JOIN ge.attempt a ON event_id = e.id JOIN ge.event earlier USING (order_key)
        WHERE earlier.order_seq < e.order_seq AND a.attempted_at < earlier.attempted_at";
    assert_eq!(
        [
            world.sql(overtaken),
            world.sql("SELECT count(*) = (SELECT sum(attempts) FROM ge.event) FROM ge.attempt")
        ],
        ["0", "t"]
    );
}

/// Ends the workers, also if the test fails.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
