//! Each folder of `fixtures` that has a release's name holds what that release left behind: its dumps,
//! its file, and the requests that the release itself sends from them.

use std::process::Command;

use graphpg_events_pg::throwaway::Postgres;

use crate::support::*;

pub(super) const TABLES: &str = "CREATE TYPE status AS ENUM ('new', 'in-progress');
    CREATE TABLE orders (id bigint PRIMARY KEY, org text, status status, total numeric, paid_at timestamptz,
        scan bytea, details json, card_token text)";
pub(super) const GRANTS: &str = include_str!("../../fixtures/grants.sql");
/// Every secret that an endpoint of a fixture has had. The first was rotated out with no grace.
pub(super) const SECRETS: [&str; 3] =
    ["whsec_cmV2b2tlZC1yZXZva2VkLXJldm9rZWQt", "whsec_aW4tZ3JhY2UtaW4tZ3JhY2UtaW4tZ3Jh", SECRET];

/// A server of its own, because the dumps name roles.
pub(super) fn server_with_roles() -> Postgres {
    let server = own_server("");
    let roles = "CREATE ROLE sender LOGIN; CREATE ROLE reader LOGIN; CREATE ROLE manager LOGIN; CREATE ROLE revoked LOGIN";
    Db::connect(&server.url("postgres")).sql(roles);
    server
}

pub(super) struct Fixture {
    release: &'static str,
    pub home: World,
    pub shard: Option<World>,
}

impl Fixture {
    /// Empty databases, and the release's file.
    pub(super) fn empty(server: &Postgres, release: &'static str, receiver: Receiver) -> Self {
        let mut fixture = Self { release, home: World::on(server, "", receiver), shard: None };
        let file = fixture.read("graphpg.yaml");
        fixture.shard = file.contains("shards:").then(|| World::on(server, "", Receiver::ok()));
        fixture.sql("DROP TABLE t");
        fixture.home.write("graphpg.yaml", file);
        fixture.run_as("postgres", "auto");
        fixture
    }

    pub(super) fn restored(server: &Postgres, release: &'static str) -> Self {
        let fixture = Self::empty(server, release, Receiver::ok());
        for (world, dump) in fixture.dumps() {
            world.psql(&world.url, &fixture.read(dump));
        }
        fixture.home.sql(&format!(
            "UPDATE ge.endpoint SET url = regexp_replace(url, '^http://[^/]*', '{}')",
            fixture.home.receiver.url
        ));
        fixture
    }

    pub(super) fn path(&self, name: &str) -> std::path::PathBuf {
        project_path("tests/fixtures").join(self.release).join(name)
    }

    pub(super) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Each database, with the name of its dump.
    pub(super) fn dumps(&self) -> Vec<(&World, &'static str)> {
        self.databases().zip(["dump.sql", "shard.sql"]).collect()
    }

    pub(super) fn databases(&self) -> impl Iterator<Item = &World> {
        std::iter::once(&self.home).chain(&self.shard)
    }

    /// Runs the same statements in each database.
    #[track_caller]
    pub(super) fn sql(&self, sql: &str) -> Vec<String> {
        self.databases().map(|world| world.sql(sql)).collect()
    }

    pub(super) fn run_as(&mut self, role: &str, install: &str) {
        self.home.url = self.home.url_of(role);
        let shard = self.shard.as_ref().map(|shard| shard.url_of(role)).unwrap_or_default();
        let receiver = &self.home.receiver.url;
        self.home.write(".env", format!("RECEIVER={receiver}\nSHARD={shard}\nINSTALL={install}"));
    }

    /// Applies today's DDL to each database.
    pub(super) fn apply_ddl(&self) {
        for (world, command) in self.databases().zip(["sql", "sql --shard eu"]) {
            world.psql(&world.url_of("postgres"), &self.home.run(command).ok());
        }
    }

    /// Gives the tables that a release's SQL names the names that they have now, if an upgrade has renamed them.
    pub(super) fn with_current_names(&self, sql: &str) -> String {
        if self.home.sql("SELECT count(to_regclass('graphpg_events.throttle'))") == "0" {
            return sql.into();
        }
        sql.replace(".rest", ".throttle").replace(".death", ".dead_count")
    }

    /// After each step, delivers what is due. Returns the steps, each with its requests and the events' states.
    pub(super) fn deliver<'a>(
        &self,
        steps: impl IntoIterator<Item = &'a str>,
        binary: fn() -> Command,
    ) -> String {
        let stored: String = self.dumps().iter().map(|(_, dump)| self.read(dump)).collect();
        let mut report = String::new();
        for step in steps {
            self.home.sql(&self.with_current_names(step));
            if let Some(shard) = &self.shard {
                for statement in step.split("; ").filter(|sql| sql.starts_with("UPDATE ge.event")) {
                    shard.sql(statement);
                }
            }
            Finished::run(&mut self.home.command_of(binary(), "run --once")).ok();
            // A run can raise notices of its own, at times that differ from run to run.
            let mut requests = self.home.receiver.take();
            requests.retain(|request| request.path != "/notices" || stored.contains(request.id()));
            let mut lines = Vec::from_iter(requests.iter().map(describe));
            lines.sort();
            let states = self.sql(
                "SELECT trigger_name, status, count(*), sum(attempts), sum((SELECT count(*) FROM ge.attempt WHERE event_id = id))
                FROM ge.event WHERE trigger_name <> '_notices' GROUP BY 1, 2 ORDER BY 1, 2",
            );
            report += &format!("# {step}\n{}\n{}\n", lines.join("\n"), states.join("\n\n"));
        }
        report
    }

    /// Checks that a binary sends what `requests.txt` says, after the steps that it lists.
    #[track_caller]
    pub(super) fn assert_sends_the_same(&self, binary: fn() -> Command) {
        let expected = self.read("requests.txt");
        let sent =
            self.deliver(expected.lines().filter_map(|line| line.strip_prefix("# ")), binary);
        assert_same_lines(&sent, &expected);
    }
}

/// Shows only the first difference, since these texts are long.
#[track_caller]
pub(super) fn assert_same_lines(left: &str, right: &str) {
    assert_eq!(left.lines().zip(right.lines()).find(|(left, right)| left != right), None);
    assert_eq!(left.lines().count(), right.lines().count());
}

fn describe(request: &Request) -> String {
    let is_signed = !request.header("webhook-signature").is_empty();
    let verifies = SECRETS.map(|secret| is_signed && request.verifies(secret));
    format!(
        "{} {} {verifies:?} [{}] {}",
        request.path,
        request.id(),
        request.header("x-team"),
        request.body()
    )
}
