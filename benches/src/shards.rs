//! What an event costs each part as shards are added. One machine cannot show them scale, but
//! it can show that the cost stays level, and that the home does no work.

use std::time::UNIX_EPOCH;

use graphpg_events_pg::connect::{Connection, Target};
use graphpg_events_pg::throwaway::Postgres;

use crate::lab::{Lab, ORDERS, SERVER, Setup, insert_orders, until_zero, wal_position};
use crate::sink::Sink;
use crate::{Result, median, per_second};

/// Each shard has the same backlog, so that the engine's start weighs the same on each event.
const EVENTS_PER_SHARD: usize = 100_000;
const SHARD_COUNTS: [usize; 3] = [1, 2, 4];
/// Linux counts CPU time in hundredths of a second.
const MICROSECONDS_PER_TICK: f64 = 10_000.0;

/// The CPU times are in microseconds for each event.
struct Cost {
    rate: f64,
    engine: f64,
    shards: f64,
    home: f64,
    home_wal: f64,
}

pub(crate) async fn shards(lab: &mut Lab) -> Result<()> {
    let servers =
        (0..4).map(|_| Postgres::start(SERVER)).collect::<std::result::Result<Vec<_>, _>>()?;
    let mut rounds = SHARD_COUNTS.map(|_| Vec::new());
    for _ in 0..lab.rounds() {
        for (count, rounds) in SHARD_COUNTS.into_iter().zip(&mut rounds) {
            rounds.push(drain(lab, &servers[..count]).await?);
        }
    }
    for (count, rounds) in SHARD_COUNTS.into_iter().zip(rounds) {
        let figure = |of: fn(&Cost) -> f64| median(&Vec::from_iter(rounds.iter().map(of)));
        let result = format!(
            "{}. CPU per event: engine {:.1} us, shards {:.1} us, home {:.2} us. WAL at the home: {:.2} B per event",
            per_second(figure(|cost| cost.rate)),
            figure(|cost| cost.engine),
            figure(|cost| cost.shards),
            figure(|cost| cost.home),
            figure(|cost| cost.home_wal),
        );
        lab.report(&format!("Drain of 100,000 on each shard, shards: {count}"), result);
    }
    Ok(())
}

async fn drain(lab: &Lab, servers: &[Postgres]) -> Result<Cost> {
    let (sink, count) = (Sink::start(0).await?, lab.scaled(EVENTS_PER_SHARD) * servers.len());
    let url = |server: &Postgres, database| {
        format!("postgres://postgres@127.0.0.1:{}/{database}", server.port())
    };
    let mut shards = Vec::new();
    for server in servers {
        let admin = connect(&url(server, "postgres")).await?;
        admin.client.batch_execute("DROP DATABASE IF EXISTS bench (FORCE)").await?;
        admin.client.batch_execute("CREATE DATABASE bench").await?;
        shards.push_mut(connect(&url(server, "bench")).await?).client.batch_execute(ORDERS).await?;
    }
    let urls = servers.iter().map(|server| url(server, "bench")).collect();
    let home = lab.prepare(&Setup { shards: urls, ..Setup::trigger(&sink.url(), "") }).await?;
    for shard in &shards {
        shard.client.batch_execute("CHECKPOINT").await?;
        shard.client.batch_execute(&insert_orders(count / shards.len())).await?;
        shard.client.batch_execute("ANALYZE").await?;
    }

    let of_shards = || servers.iter().map(cpu_of_server).sum::<Result<f64>>();
    let (shards_before, home_before, wal_before) =
        (of_shards()?, cpu_of_server(&lab.postgres)?, wal_position(&home).await?);
    let started = UNIX_EPOCH.elapsed()?.as_secs_f64();
    let engine = lab.engine()?;
    sink.wait_for(count).await?;
    for shard in &shards {
        until_zero(shard, "SELECT count(*) FROM graphpg_events.backlog(1)").await?;
    }
    let events = count as f64;
    Ok(Cost {
        engine: cpu_of(&engine.0.id().to_string())? / events,
        shards: (of_shards()? - shards_before) / events,
        home: (cpu_of_server(&lab.postgres)? - home_before) / events,
        home_wal: (wal_position(&home).await? - wal_before) / events,
        rate: events / (sink.last_arrival(count).await? - started),
    })
}

async fn connect(url: &str) -> Result<Connection> {
    Ok(Target::parse(url, &|_| None)?.connect().await?)
}

fn cpu_of_server(server: &Postgres) -> Result<f64> {
    let file = std::fs::read_to_string(server.data().join("postmaster.pid"))?;
    let pid = file.lines().next().unwrap_or_default();
    let children = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"))?;
    // A child that has just ended is counted with its parent, which is read last.
    let of_children: f64 = children.split_whitespace().filter_map(|child| cpu_of(child).ok()).sum();
    Ok(of_children + cpu_of(pid)?)
}

/// The microseconds that a process and its ended children have used. Needs Linux.
fn cpu_of(pid: &str) -> Result<f64> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let (_, fields) = stat.rsplit_once(") ").ok_or("cannot read a process's state")?;
    let ticks = fields
        .split(' ')
        .skip(11)
        .take(4)
        .map(str::parse::<f64>)
        .sum::<std::result::Result<f64, _>>()?;
    Ok(ticks * MICROSECONDS_PER_TICK)
}
