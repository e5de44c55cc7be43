//! These checks on an endpoint's URL come before those of the database.

use graphpg_events_config::Config;
use graphpg_events_http::permits;
use graphpg_events_outbox::POLL;
use url::{Host, Url};

use super::Error;

/// Refuses a URL that no attempt could be made to. It judges only a literal address. If it looked
/// names up, a tenant could find out which internal ones exist.
pub(crate) fn check_address(config: &Config, url: &str) -> Result<(), Error> {
    if url == POLL {
        return Ok(());
    }
    let Ok(url) = Url::parse(url) else {
        return Err(Error::invalid(
            "url",
            "is not an http(s) URL: write it as https://host[:port]/path, with no spaces",
        ));
    };
    let allowed =
        config.dispatcher.webhooks.as_ref().map_or(&[][..], |webhooks| &webhooks.allow_networks);
    let address = match url.host() {
        Some(Host::Ipv4(address)) => address.into(),
        Some(Host::Ipv6(address)) => address.into(),
        _ => return Ok(()),
    };
    if !permits(address, allowed) {
        return Err(Error::invalid(
            "url",
            "has no public address: give one that can be reached from the internet",
        ));
    }
    Ok(())
}
