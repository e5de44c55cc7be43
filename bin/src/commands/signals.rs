//! This catches the signals that stop or reload a long-running command.

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::error::Error;

/// Resolves on SIGTERM or SIGINT. They are caught from this call on, not from the first poll.
pub(super) fn stop_signal() -> Result<impl Future<Output = ()>, Error> {
    let catch = |kind| signal(kind).map_err(Error::system("catch signals"));
    let mut terminate = catch(SignalKind::terminate())?;
    let mut interrupt = catch(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

pub(super) fn reload_signal() -> Result<Signal, Error> {
    signal(SignalKind::hangup()).map_err(Error::system("catch signals"))
}
