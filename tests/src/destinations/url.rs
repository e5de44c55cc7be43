use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::suite::{self, Arrival, Server};
use crate::support::*;

/// While it is down, it takes each request and resets the connection.
struct Http {
    receiver: Receiver,
    is_down: Arc<AtomicBool>,
}

impl Server for Http {
    const DROPS_REPEATS: bool = false;
    const IS_QUEUE: bool = false;

    fn create(&self, name: &str) -> String {
        format!("url: '{}/{name}'", self.receiver.url)
    }

    fn take(&self, _: &str) -> Vec<Arrival> {
        self.receiver.take().into_iter().map(|message| Arrival { message, key: None }).collect()
    }

    fn kill(&mut self) {
        self.is_down.store(true, SeqCst);
    }

    fn restart(&mut self) {
        self.is_down.store(false, SeqCst);
    }
}

#[test]
fn behaves_as_every_kind() {
    let is_down = Arc::new(AtomicBool::new(false));
    let seen = is_down.clone();
    let receiver =
        Receiver::new(move |_| if seen.load(SeqCst) { Reply::Reset } else { Reply::Status(200) });
    suite::run(Http { receiver, is_down });
}
