//! How the released binary makes its fixture, with every kind of stored thing in every state.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use graphpg_events_pg::throwaway::Postgres;

use super::fixture::{Fixture, GRANTS, SECRETS, TABLES, server_with_roles};
use super::released;
use crate::support::*;

const RELEASE: &str = "0.2.0";
/// These deliver what is due, then what waits, then what endpoints have missed, and then everything again.
const STEPS: [&str; 4] = [
    "SELECT",
    "SELECT ge.resume(name) FROM ge.paused; DELETE FROM ge.rest; UPDATE ge.event SET deliver_at = now() WHERE status = 'pending'",
    "SELECT ge.update_endpoint(tenant_id, id, '{\"enabled\": true}'), ge.recover_endpoint(tenant_id, id, '-infinity') FROM ge.endpoint",
    "UPDATE ge.event SET status = 'pending', attempts = 0, deliver_at = now() WHERE id NOT IN (SELECT event_id FROM ge.unchecked) AND (message_id IN (SELECT message_id FROM ge.message_options WHERE is_expunged)) IS NOT TRUE",
];
/// What a repeat of this request gets is among the API's stored answers.
pub(super) const STORED_REQUEST: (&str, &str) =
    ("POST /auth/app-portal-access/acme", r#"{"expiry": 604800}"#);

struct Maker {
    fixture: Fixture,
    /// What the receiver answers.
    status: Arc<AtomicU16>,
}

impl Maker {
    fn new(server: &Postgres) -> Self {
        let status = Arc::new(AtomicU16::new(200));
        let answer = status.clone();
        let receiver = Receiver::new(move |request| match &*request.path {
            "/gone" => Reply::Status(410),
            "/busy" => Reply::Status(429),
            _ => Reply::with(answer.load(Ordering::SeqCst), "", b"reply"),
        });
        Self { fixture: Fixture::empty(server, RELEASE, receiver), status }
    }

    fn run(&self, arguments: &str) -> Finished {
        let mut command = self.fixture.home.command_of(released(), arguments);
        Finished::run(command.env("CATCH_UP", "latest"))
    }

    fn answer(&self, status: u16) {
        self.status.store(status, Ordering::SeqCst);
        self.run("run --once").ok();
    }

    fn add_endpoints(&self) {
        let (url, [revoked, in_grace, newest]) = (&self.fixture.home.receiver.url, SECRETS);
        self.fixture.home.sql(&format!(
            r#"SELECT ge.create_endpoint('acme', '{url}/rotated', secret => '{revoked}', headers => '{{"x-team": "billing"}}'),
                ge.create_endpoint('acme', '{url}/invoices', '{{invoice.paid}}', '{newest}', 'described', metadata => '{{"a": 1}}'),
                ge.create_endpoint('acme', '{url}/narrow', secret => '{newest}', event_patterns => '{{invoice.*}}', channels => '{{eu}}'),
                ge.create_endpoint('globex', '{url}/disabled', secret => '{newest}'), ge.create_endpoint('globex', '{url}/deleted'),
                ge.create_endpoint('initech', '{url}/gone', secret => '{newest}'), ge.create_endpoint('initech', '{url}/busy', secret => '{newest}');
            SELECT ge.rotate_endpoint_secret(tenant_id, id, '0', '{in_grace}'), ge.rotate_endpoint_secret(tenant_id, id, '1 day', '{newest}')
            FROM ge.endpoint WHERE url LIKE '%rotated';
            UPDATE ge.endpoint SET retired_secrets = jsonb_set(retired_secrets, '{{0,until}}', '"2999-01-01T00:00:00Z"');
            SELECT ge.update_endpoint(tenant_id, id, '{{"rate_limit": 100000}}') FROM ge.endpoint WHERE url LIKE '%invoices';
            SELECT ge.define_event_type('invoice.paid', 'Paid.', '{{"type": "object"}}', '{{"round": 0}}')"#
        ));
    }

    /// Ends by killing its instance, which stays registered.
    fn use_the_api(&self) {
        let home = &self.fixture.home;
        let mut command = home.command_of(released(), "");
        let engine = Engine::spawn(command.env("GRAPHPG_API_TOKEN", API_TOKEN)).ready();
        let api = Api::of(&engine);
        let application = json!({"name": "Acme", "uid": "acme", "metadata": {"plan": "pro"}});
        api.expect(200, "PUT /app/acme", application);
        api.with_key("unnamed").expect(201, "POST /app", json!({"name": "No uid"}));
        let url = format!("{}/named", home.receiver.url);
        let endpoint =
            json!({"url": url, "uid": "named", "secret": SECRET, "filterTypes": ["old"]});
        api.expect(201, "POST /app/acme/endpoint", endpoint);
        api.expect(201, "POST /event-type", json!({"name": "old", "description": "Archived."}));
        api.expect(204, "DELETE /event-type/old", "");
        let message = json!({"eventType": "old", "eventId": "expunged", "payload": {"a": 1}});
        api.with_key("message").expect(202, "POST /app/acme/msg", message);
        let access = api.with_key("access").expect(200, STORED_REQUEST.0, STORED_REQUEST.1);
        let tenant = api.with_token(access["token"].as_str().unwrap());
        let test = json!({"eventType": "invoice.paid"});
        tenant.expect(200, "POST /app/acme/endpoint/named/send-example", test);
        home.settle();
        api.expect(202, "POST /app/acme/msg/expunged/endpoint/named/resend", "");
        home.settle();
        api.expect(204, "DELETE /app/acme/msg/expunged/content", "");
        home.sql("UPDATE ge.tenant_actions SET since = '2999-01-01Z'");
        home.until("SELECT count(*) > 0 FROM ge.activity", "t");
    }

    /// Raises one event of every kind in each database.
    fn raise_events(&self, round: u32) {
        for (world, number) in self.fixture.databases().zip([round, round + 10]) {
            world.sql(&format!(
                r#"SET graphpg_events.context = '{{"user": {number}}}';
                INSERT INTO orders VALUES (9007199254740990 + {number}, 'acme', 'new', 19.90, '2026-12-01 08:30:00.125Z', '\x00ff',
                    '{{"a_b": 1e99, "é": "\n"}}', 'hidden');
                RESET graphpg_events.context;
                UPDATE orders SET status = 'in-progress'"#
            ));
        }
        for trigger in ["plain", "to_tenant"] {
            self.run(&format!("backfill {trigger}")).ok();
        }
        self.fixture.sql(&format!(
            r#"DELETE FROM orders;
            SELECT ge.send('acme', 'invoice.paid', '{{"round": {round}}}', 'key {round}'), ge.send('globex', 'other', '[]'),
                ge.send('acme', 'invoice.sent', '{{"round": {round}}}', channels => '{{eu}}'),
                ge.schedule('reminder', '2026-01-01Z', '{{"round": {round}}}'), ge.schedule('leap_day', '2026-01-01Z');
            UPDATE ge.event SET scheduled_for = scheduled_for - interval '4 years' * {round} WHERE from_cron AND scheduled_for > '2024-01-01Z';
            UPDATE ge.schedule_state SET last_slot = '2020-01-01Z'"#
        ));
    }

    /// Leaves messages that the home has accepted, and that their shard has failed to delete.
    fn interrupt_forwarding(&self) {
        let shard = self.fixture.shard.as_ref().unwrap();
        shard.sql(
            "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no commit'; END $$;
            CREATE CONSTRAINT TRIGGER fail AFTER DELETE ON ge.outbound INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION fail();
            SELECT ge.send('acme', 'accepted', '1')",
        );
        self.run("run --once").fails(1, &["no commit"]);
        shard.sql("DROP FUNCTION fail CASCADE");
    }

    fn fill(&self) {
        let (fixture, home) = (&self.fixture, &self.fixture.home);
        fixture.sql(TABLES);
        self.answer(200);
        fixture.sql(GRANTS);
        self.add_endpoints();
        self.use_the_api();

        // Events that are delivered or skipped, and a message that only its event keeps from retention.
        self.raise_events(1);
        home.sql(
            "UPDATE ge.message SET created_at = '1900-01-01Z' WHERE idempotency_key = 'key 1'",
        );
        self.answer(200);
        // Dead events, each after two attempts.
        self.raise_events(2);
        let hurry = "UPDATE ge.event SET deliver_at = now() WHERE status = 'pending' RETURNING 1";
        while !fixture.sql(hurry).concat().is_empty() {
            self.answer(500);
        }
        // Events that wait for a retry, or behind one with their key. One endpoint answers 410, and one 429.
        self.raise_events(3);
        home.sql("SELECT ge.send('initech', 'other', '1')");
        self.answer(503);
        home.sql("UPDATE ge.rest SET until = '2999-01-01Z'");
        self.interrupt_forwarding();

        // Events that a crashed instance had claimed.
        self.raise_events(4);
        fixture.sql(
            r#"SELECT FROM ge.find_work(NULL, 1, NULL, NULL);
            SELECT FROM ge.claim_events(1, 0, (
                SELECT jsonb_agg(jsonb_build_object('destination', name, 'is_endpoint', name LIKE 'ep\_%', 'events', 99,
                    'bytes', 1e6, 'followers', 9, 'longest_run', 9))
                FROM (SELECT DISTINCT coalesce(endpoint_id, trigger_name) FROM ge.event) d (name)), 10000000, '{to_tenant}', 1000000, NULL)"#,
        );
        // Events that are paused, far in the future, missed by a disabled endpoint, or left by a deleted one.
        home.sql(
            r#"SELECT ge.update_endpoint(tenant_id, id, '{"enabled": false}') FROM ge.endpoint WHERE url LIKE '%disabled';
            SELECT ge.delete_endpoint(tenant_id, id) FROM ge.endpoint WHERE url LIKE '%deleted';
            SELECT ge.pause('ordered'), ge.schedule('reminder', '2999-01-01Z'), ge.send('nobody', 'unheard', 'null')"#,
        );
        // Events in `intake` and messages in `outbound`, of which one is older than its tenant's erasure.
        self.raise_events(5);
        fixture.sql("SELECT ge.send('erased', 'other', '1')");
        home.sql("SELECT ge.erase_tenant('erased')");
        // Rows that their trigger could not judge, and a backfill that has failed in its second database.
        for (world, id) in fixture.databases().zip([1, 2]) {
            world.sql(&format!("INSERT INTO orders (id, org, total) VALUES ({id}, 'acme', 0)"));
        }
        for id in [1, 2] {
            self.run(&format!("backfill plain --where 1/(id-{id})<>0")).fails(1, &["by zero"]);
        }
        fixture.sql("UPDATE ge.schedule_state SET last_slot = now(); ALTER TABLE orders RENAME card_token TO token");
    }

    fn save(&self) {
        // Only the newest psql knows the backslash commands that fence a dump.
        let is_fence =
            |line: &str| line.starts_with("\\restrict") || line.starts_with("\\unrestrict");
        for (world, name) in self.fixture.dumps() {
            let dump = world.dump(&[]);
            let lines = dump.lines().filter(|line| !is_fence(line)).flat_map(|line| [line, "\n"]);
            std::fs::write(self.fixture.path(name), String::from_iter(lines)).unwrap();
        }
    }
}

/// `UPDATE_FIXTURE=1` makes the fixture anew. Use the oldest PostgreSQL, whose dump loads in all.
#[test]
#[ignore = "needs the released binary: run `make test-upgrade`"]
fn the_release_itself_sends_what_the_fixture_says() {
    let server = server_with_roles();
    if std::env::var_os("UPDATE_FIXTURE").is_some() {
        let maker = Maker::new(&server);
        maker.fill();
        maker.save();
        let fixture = Fixture::restored(&server, RELEASE);
        std::fs::write(fixture.path("requests.txt"), fixture.deliver(STEPS, released)).unwrap();
    }
    Fixture::restored(&server, RELEASE).assert_sends_the_same(released);
}
