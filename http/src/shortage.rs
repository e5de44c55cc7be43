//! A shortage is this machine's own lack of something that a connection needs. It is no fault of
//! the receiver's, so it is told apart from the other reasons for which a request fails.

use std::io;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use parking_lot::Mutex;

/// A shortage is over, and the next one is logged, once none has been met for this long.
const OVER_AFTER: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Shortage {
    #[error(
        "this process has run out of file descriptors: raise `ulimit -n` (LimitNOFILE under systemd), \
         or lower webhooks.max_in_flight and delivery.concurrency"
    )]
    ProcessDescriptors,
    #[error(
        "this machine has run out of file descriptors: raise the sysctl fs.file-max, \
         or lower webhooks.max_in_flight and delivery.concurrency"
    )]
    MachineDescriptors,
    #[error(
        "this machine has run out of local ports: widen the sysctl net.ipv4.ip_local_port_range, \
         or lower webhooks.max_in_flight and delivery.concurrency"
    )]
    Ports,
    #[error(
        "this machine has run out of network buffers: raise the sysctl net.ipv4.tcp_mem, \
         or lower webhooks.max_in_flight and delivery.concurrency"
    )]
    Buffers,
    #[error(
        "this process has run out of memory: raise its limit, \
         or lower webhooks.max_in_flight and delivery.concurrency"
    )]
    Memory,
}

impl Shortage {
    /// Logs the shortage, unless the process is in one already.
    pub fn report(self) {
        static LAST_MET: Mutex<Option<Instant>> = Mutex::new(None);
        let last_met = LAST_MET.lock().replace(Instant::now());
        if last_met.is_none_or(|at| at.elapsed() > OVER_AFTER) {
            tracing::warn!("events are waiting, at no cost in attempts, because {self}");
        }
    }

    /// The shortage that an error reports. A lack of ports is known only where the error was made
    /// from a `Shortage`, because the system's code for it has other meanings too.
    pub fn behind(error: &io::Error) -> Option<Self> {
        if let Some(inner) = error.get_ref() {
            return inner.downcast_ref().copied();
        }
        match Errno::from_raw(error.raw_os_error()?) {
            Errno::EMFILE => Some(Self::ProcessDescriptors),
            Errno::ENFILE => Some(Self::MachineDescriptors),
            Errno::ENOBUFS => Some(Self::Buffers),
            Errno::ENOMEM => Some(Self::Memory),
            _ => None,
        }
    }
}
