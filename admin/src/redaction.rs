//! Stored errors are written for the operator. They can name a setting, a table or a proxy, so a tenant
//! gets only those that are known to be about its own receiver.

/// How the errors start that say nothing of our side.
const ABOUT_THE_RECEIVER: [&str; 8] = [
    "the receiver answered HTTP ",
    "timeout: no reply within ",
    "the connection closed before a reply",
    "the connection broke before a reply",
    "the reply is not valid HTTP",
    "the URL is invalid",
    "the endpoint was deleted",
    "its content was deleted",
];

pub(crate) fn attempt<T>(stored_error: &mut Option<String>, duration: &mut Option<T>) {
    *stored_error = stored_error.as_deref().map(error);
    // The time that a lookup took would tell an internal name from one that does not exist.
    if stored_error.as_ref().is_some_and(|error| error.starts_with("cannot connect")) {
        *duration = None;
    }
}

/// Why an endpoint is disabled, as it goes on from "This endpoint".
pub(crate) fn disabled_reason(reason: &str) -> &'static str {
    if reason == "by request" {
        "was disabled on request"
    } else if reason.contains("410") {
        "was disabled because it answered 410 Gone"
    } else if reason.starts_with("every attempt has failed") {
        "was disabled because every attempt had failed for too long"
    } else {
        "was disabled by the sender"
    }
}

pub(crate) fn error(error: &str) -> String {
    if let Some(reason) = error.strip_prefix("the endpoint is disabled: ") {
        return format!("the endpoint {}", disabled_reason(reason));
    }
    if ABOUT_THE_RECEIVER.iter().any(|start| error.starts_with(start)) {
        return error.into();
    }
    let Some(cause) = error.strip_prefix("cannot connect: ") else {
        return "the request could not be made, for a reason on the sender's side".into();
    };
    // If these two read differently, a tenant could find out which internal names exist.
    if cause.contains("not public") || cause.contains("lookup") {
        "cannot connect: the host has no public address".into()
    } else if cause.contains("certificate") {
        "cannot connect: the host's certificate is expired, is not trusted, or is for another name"
            .into()
    } else if cause.contains("refused") {
        "cannot connect: the connection was refused".into()
    } else {
        "cannot connect to the host".into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_about_the_receiver_is_passed_on() {
        for (stored, shown) in [
            ("the receiver answered HTTP 500", "the receiver answered HTTP 500"),
            (
                "cannot connect: the address is not public, and webhooks.allow_networks does not include it",
                "no public address",
            ),
            (
                "cannot connect: failed to lookup address information: Name or service not known",
                "no public address",
            ),
            ("cannot connect to the proxy: Connection refused", "sender's side"),
            ("the transform failed: relation \"salaries\" does not exist", "sender's side"),
        ] {
            assert!(error(stored).ends_with(shown), "{stored}");
        }
    }
}
