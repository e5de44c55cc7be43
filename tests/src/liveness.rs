//! These tests check that `/live` fails while an actor is stuck, and that a stopped actor lets go.
//!
//! To block a thread of the real binary, a test fills the pipe that the binary logs to, and then
//! makes that thread log. An actor counts as stuck after about 30 seconds.

use std::fs::File;
use std::io::{self, BufRead, BufReader, PipeReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use actix::{Actor, Arbiter, Context, Handler, System};
use graphpg_events_listener::Listener;
use graphpg_events_outbox::Heartbeats;
use graphpg_events_outbox::messages::{Stop, Wake};
use graphpg_events_pg::Database;
use graphpg_events_pg::connect::Target;

use crate::support::*;

/// The binary, with a stderr that nobody reads. It is killed when this is dropped.
struct UnreadEngine {
    child: Child,
    log: PipeReader,
    live_url: String,
}

impl UnreadEngine {
    /// Returns once the engine is ready and the pipe is full, so that its next line blocks.
    fn start(world: &World) -> Self {
        let (log, stderr) = io::pipe().unwrap();
        let mut command = world.command("");
        command.env("RUST_LOG", "info,graphpg_events_dispatcher=debug");
        let child = command.stdin(Stdio::null()).stderr(stderr).spawn().unwrap();
        let mut engine = Self { child, log, live_url: String::new() };
        for line in BufReader::new(&engine.log).lines() {
            let line = line.unwrap();
            if let Some((_, url)) = line.split_once("listening on ") {
                engine.live_url = format!("{url}/live");
            } else if line.contains("ready, and delivering") {
                break;
            }
        }
        // The pipe is opened anew, so that only our own writes to it do not block.
        let mut filler = File::options()
            .write(true)
            .custom_flags(nix::libc::O_NONBLOCK)
            .open(format!("/proc/self/fd/{}", engine.log.as_raw_fd()))
            .unwrap();
        while filler.write(b"\n").is_ok() {}
        assert_eq!(get(&engine.live_url).0, 200);
        engine
    }

    /// Waits until `/live` fails, and returns the actor that it names.
    fn stuck_actor(&self) -> String {
        let answer = found("/live to fail", || match get(&self.live_url) {
            (503, answer) => Some(answer),
            _ => None,
        });
        let actor = answer.strip_suffix(" has stopped or is stuck\n").unwrap();
        actor.strip_prefix("the ").unwrap().into()
    }

    /// Reads the log from now on, and waits until `/live` passes again.
    fn recover(&self) {
        let mut log = self.log.try_clone().unwrap();
        std::thread::spawn(move || io::copy(&mut log, &mut io::sink()));
        eventually("/live to pass", || get(&self.live_url).0 == 200);
    }
}

impl Drop for UnreadEngine {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[test]
fn live_fails_while_a_dispatchers_thread_is_blocked() {
    let world = World::new();
    let engine = UnreadEngine::start(world.trigger("", ""));
    // The Dispatcher logs the attempt.
    world.insert(1);
    assert_eq!(engine.stuck_actor(), "Dispatcher");
    engine.recover();
}

#[test]
fn live_fails_while_the_main_thread_is_blocked() {
    let world = World::new();
    let engine = UnreadEngine::start(world.trigger("", ""));
    // The Watcher logs the disabled trigger, and so blocks every actor that shares its thread.
    world.sql("ALTER TABLE t DISABLE TRIGGER USER");
    let actor = engine.stuck_actor();
    let on_that_thread = ["Claimer", "Watcher", "Sweeper", "Gauges", "Listener", "Scheduler"];
    assert!(on_that_thread.contains(&&*actor), "{actor}");
    engine.recover();
}

/// Stands in for the Claimer.
struct IgnoresWakes;

impl Actor for IgnoresWakes {
    type Context = Context<Self>;
}

impl Handler<Wake> for IgnoresWakes {
    type Result = ();

    fn handle(&mut self, _: Wake, _: &mut Context<Self>) {}
}

#[test]
fn a_stopped_listener_lets_go_of_its_lock() {
    let locks = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
    let world = World::new();
    let target = Target::parse(&world.url, &|_| None).unwrap();
    let database = Database::new(target.clone(), "graphpg_events", 3);
    let heartbeats = Heartbeats::default();

    let _system = System::new();
    let thread = Arbiter::new();
    let listener = Listener::start_in_arbiter(&thread.handle(), {
        let heartbeats = heartbeats.clone();
        move |_| Listener::new(database, target, IgnoresWakes.start().recipient(), &heartbeats)
    });
    world.until(locks, "1");
    block_on(listener.send(Stop)).unwrap();
    world.until(locks, "0");
    assert_eq!(heartbeats.stuck(Instant::now() + Duration::from_secs(3600)), None);
    thread.stop();
}
