//! The WAL and the disk that an event takes, from its capture to its deletion.

use crate::Result;
use crate::lab::{Lab, Setup, insert_orders, number, until_zero, wal_position};
use crate::sink::Sink;

const EVENTS: usize = 100_000;

/// Bytes for each event.
struct Cost {
    wal: f64,
    disk: f64,
}

/// Measures the life of the events that these statements raise.
async fn cost(lab: &Lab, writes: &str, count: usize) -> Result<Cost> {
    let sink = Sink::start(0).await?;
    let setup = Setup::trigger(&sink.url(), "skippable: true");
    let database = lab.prepare(&setup).await?;

    // The same writes without capture show how much of the WAL is the application's own.
    let before = wal_position(&database).await?;
    database.client.batch_execute(&format!("SET graphpg_events.skip = on; {writes}")).await?;
    let uncaptured = wal_position(&database).await? - before;

    let before = wal_position(&database).await?;
    database.client.batch_execute(&format!("RESET graphpg_events.skip; {writes}")).await?;
    let engine = lab.engine()?;
    sink.wait_for(count).await?;
    drop(engine);
    sink.last_arrival(count).await?;
    let vacuum = "VACUUM graphpg_events.event";
    database.client.batch_execute(vacuum).await?;
    let disk = number(&database, "pg_total_relation_size('graphpg_events.event')").await?;

    lab.configure(&setup.delivery("retention: 1s"))?;
    let _engine = lab.engine()?;
    until_zero(&database, "SELECT count(*) FROM graphpg_events.event").await?;
    database.client.batch_execute(vacuum).await?;
    let wal = wal_position(&database).await? - before - uncaptured;
    Ok(Cost { wal: wal / count as f64, disk: disk / count as f64 })
}

pub(crate) async fn storage(lab: &mut Lab) -> Result<()> {
    let count = lab.scaled(EVENTS);
    let compared = |today: f64, released: f64| {
        format!("{today:.0} B, {:.2} of that of release 0.2.0", today / released)
    };

    let bulk = insert_orders(count);
    let released = lab.with_the_release(async |lab| cost(lab, &bulk, count).await).await?;
    let today = cost(lab, &bulk, count).await?;
    lab.report("Disk for a retained event", compared(today.disk, released.disk));
    lab.report("WAL for the life of an event of a bulk insert", compared(today.wal, released.wal));

    let single =
        format!("DO $$ BEGIN FOR i IN 1..{count} LOOP {}; END LOOP; END $$", insert_orders(1));
    let released = lab.with_the_release(async |lab| cost(lab, &single, count).await).await?;
    let today = cost(lab, &single, count).await?;
    lab.report("WAL for the life of an event of single inserts", compared(today.wal, released.wal));
    Ok(())
}
