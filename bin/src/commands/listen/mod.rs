//! This is the command `listen`, which prints webhooks until it is stopped. It either serves an address that they are
//! sent to, or fetches them from a sender.

mod fetching;
mod forwarding;
mod sender;
mod serving;

use crate::cli::{ListenOptions, Options};
use crate::error::Error;

pub(super) async fn listen(options: &Options, listen: ListenOptions) -> Result<(), Error> {
    match &listen.from {
        Some(_) if options.listen.is_some() => Err(Error::WrongCall(
            "--from opens no port: give --forward-to in place of --listen".into(),
        )),
        Some(from) => fetching::fetch(from, &listen).await,
        None => serving::serve(options, &listen.secret).await,
    }
}
