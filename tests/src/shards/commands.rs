//! The commands and the console cover every shard.

use super::*;
use crate::console::sign_in;

fn ids(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|event| event["id"].as_str().unwrap()).collect()
}

#[test]
fn events_of_all_shards_are_listed_in_order_shown_replayed_and_discarded() {
    let all = Sharded::new(Receiver::new(|_| Reply::Status(500)));
    let home =
        all.configure("triggers: { t: { table: t, TO, retry: { max_attempts: 1 } } }").once();
    for shard in [&all.eu, &all.us, &all.us, &all.eu, &all.us] {
        shard.insert(1);
    }
    let status = home.once().json("status");
    assert_eq!(
        (
            &status["destinations"][0]["dead"]["count"],
            &status["destinations"][0]["trigger_problem"]
        ),
        (&json!(5), &Value::Null)
    );
    assert_eq!(
        (&status["shards"][1]["name"], &status["shards"][1]["dead"]["count"]),
        (&json!("us"), &json!(3))
    );

    let list = home.json("list");
    let newest_first = ids(&list);
    assert!(newest_first.len() == 5 && newest_first.iter().rev().is_sorted());
    assert_eq!(ids(&home.json("list --limit 2")), newest_first[..2]);
    assert_eq!(
        ids(&home.json(&format!("list --limit 2 --before {}", newest_first[1]))),
        newest_first[2..4]
    );
    assert_eq!(ids(&home.json("list --key id=2")).len(), 2);

    let [on_eu, on_us] =
        all.shards().map(|shard| shard.sql("SELECT id FROM ge.event ORDER BY id LIMIT 1"));
    assert_eq!(home.json(&format!("show {on_us}"))["body"]["new"]["id"], 1);
    assert_has(&home.run(&format!("show {on_eu}")).ok(), &["Shard", " eu\n"]);
    assert_eq!(home.json(&format!("discard {on_eu} {on_us}"))["discarded"], 2);
    home.run(&format!("show {on_us}")).fails(1, &["there is no event"]);
    assert_eq!(home.json("replay --status dead --dry-run")["events"], 3);
    assert_eq!(home.json("replay --status dead")["replayed"], 3);
}

#[test]
fn the_console_shows_every_shard_and_names_one_that_is_away() {
    const TOKEN: &str = "a token of more than thirty-two characters";
    let all = Sharded::new(Receiver::ok());
    let home = all.configure(TRIGGER).once();
    all.insert(1);
    let engine = Engine::spawn(home.command("").env("GRAPHPG_CONSOLE_TOKEN", TOKEN)).ready();
    all.settle();
    let (operator, [on_eu, on_us]) =
        (sign_in(&engine, TOKEN), all.shards().map(|shard| shard.sql("SELECT id FROM ge.event")));
    assert_has(&operator.get("/console").text, &["Shards", "eu", "us"]);
    assert_has(&operator.get("/console/events").text, &[&on_eu, &on_us]);
    assert_eq!(operator.get(&format!("/console/events/{on_us}")).status, 200);

    let server = Db::connect(&all.us.url.replace(&all.us.name, "postgres"));
    server.sql(&format!("DROP DATABASE {} (FORCE)", all.us.name));
    assert_has(&operator.get("/console/events").text, &[&on_eu, "Shard us was not reached"]);
}

#[test]
fn a_manual_install_has_a_script_for_the_home_and_one_for_each_shard() {
    let all = Sharded::new(Receiver::ok());
    let home = all.configure(&format!("install: manual, {}", SENDING.replace("KEYS", "")));
    home.psql(&home.url, &home.run("sql").ok());
    home.psql(&all.eu.url, &home.run("sql --shard eu").ok());
    home.run("check").fails(1, &["us: "]);
    home.psql(&all.us.url, &home.run("sql --pending --shard us").ok());
    home.run("check").ok();
    assert_eq!(home.run("sql --pending --shard eu").ok(), "");
    home.run("sql --shard asia").fails(2, &["no shard `asia`"]);

    home.endpoint("acme", "/");
    all.insert(1);
    assert_eq!(home.once().receiver.count(), 2);
}

#[test]
fn a_backfill_that_fails_on_one_shard_does_not_repeat_the_others() {
    let all = Sharded::new(Receiver::ok());
    all.insert(2);
    let home = all.configure(TRIGGER).once();
    all.us.sql("ALTER TABLE ge.event ADD CONSTRAINT refuses CHECK (false)");
    home.run("backfill t").fails(1, &["us: ", "refuses"]);
    all.us.sql("ALTER TABLE ge.event DROP CONSTRAINT refuses");
    assert_eq!(home.run("backfill t").ok().trim(), "Queued 2 rows.");
    assert_eq!(all.shards().map(|shard| shard.sql("SELECT count(*) FROM ge.event")), ["2", "2"]);
    assert_eq!(home.run("backfill t").ok().trim(), "Queued 4 rows.");
}

#[test]
fn backfill_retention_openapi_adopt_and_uninstall_cover_every_shard() {
    let all = Sharded::new(Receiver::ok());
    all.insert(2);
    let home = all.configure(&format!("{TRIGGER}, environment: live")).once();
    assert_eq!(home.run("backfill t").ok().trim(), "Queued 4 rows.");
    assert_has(&home.run("openapi").ok(), &["tenant"]);
    home.run("uninstall").fails(1, &["eu: 2 undelivered events", "us: 2 undelivered events"]);

    all.configure(&format!("{TRIGGER}, environment: staging, delivery: {{ retention: 1s }}"));
    home.run("run --once").fails(1, &["live"]);
    assert_has(&home.run("adopt --yes").ok(), &["its shards deletes 4 pending events"]);
    all.insert(1);
    assert_eq!(home.once().receiver.count(), 2);
    eventually("retention", || {
        home.once();
        all.shards().iter().all(|shard| shard.sql("SELECT count(*) FROM ge.event") == "0")
    });

    home.run("uninstall").ok();
    for database in [home, &all.eu, &all.us] {
        assert_eq!(database.sql("SELECT to_regnamespace('graphpg_events')"), "");
    }
    all.eu.insert(1);
}

#[test]
fn adopting_a_copy_of_the_home_spares_the_shards_of_production() {
    let all = Sharded::new(Receiver::ok());
    let _engine = start(all.configure(TRIGGER));
    all.home.endpoint("acme", "/");
    let copy = World::new();
    copy.sql("DROP TABLE t");
    copy.psql(&copy.url, &all.home.dump(&[]));
    let mut adopt = all.home.command("adopt --yes");
    Finished::run(adopt.env("DATABASE_URL", &copy.url)).fails(1, &["in use", "`shards`"]);
}
