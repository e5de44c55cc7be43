//! Stored errors are written for the operator. They can name a setting, a table or a proxy, so a tenant
//! gets only those whose code says that they are about its own receiver.

use graphpg_events_outbox::ErrorCode;

use crate::legacy_errors;

pub(crate) fn attempt<T>(
    stored_error: &mut Option<String>,
    code: Option<ErrorCode>,
    duration: &mut Option<T>,
) {
    use ErrorCode::{BadCertificate, CannotConnect, ConnectionRefused, NoPublicAddress};

    let Some(text) = stored_error else { return };
    let code = code.unwrap_or_else(|| legacy_errors::code_of(text));
    *text = error(text, Some(code));
    // The time that a lookup took would tell an internal name from one that does not exist.
    if matches!(code, NoPublicAddress | BadCertificate | ConnectionRefused | CannotConnect) {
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
    } else if reason.starts_with("nobody has fetched") {
        "was disabled because nobody had fetched its messages for too long"
    } else {
        "was disabled by the sender"
    }
}

pub(crate) fn error(text: &str, code: Option<ErrorCode>) -> String {
    match code.unwrap_or_else(|| legacy_errors::code_of(text)) {
        ErrorCode::HttpStatus | ErrorCode::Timeout | ErrorCode::BadReply | ErrorCode::InvalidUrl | ErrorCode::EndpointDeleted | ErrorCode::ContentDeleted => text.into(),
        ErrorCode::EndpointDisabled => {
            let reason = text.split_once(": ").map_or(text, |(_, reason)| reason);
            format!("the endpoint {}", disabled_reason(reason))
        }
        ErrorCode::NoPublicAddress => "cannot connect: the host has no public address".into(),
        ErrorCode::BadCertificate => "cannot connect: the host's certificate is expired, is not trusted, or is for another name".into(),
        ErrorCode::ConnectionRefused => "cannot connect: the connection was refused".into(),
        ErrorCode::CannotConnect => "cannot connect to the host".into(),
        ErrorCode::Internal => "the request could not be made, for a reason on the sender's side".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_an_error_with_no_code_only_what_is_about_the_receiver_is_passed_on() {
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
            assert!(error(stored, None).ends_with(shown), "{stored}");
        }
    }

    #[test]
    fn the_code_decides_and_not_the_text() {
        assert_eq!(error("reworded", Some(ErrorCode::Timeout)), "reworded");
        let shown = error("the receiver answered HTTP 500 salaries", Some(ErrorCode::Internal));
        assert!(shown.ends_with("sender's side"));
    }

    #[test]
    fn an_unknown_code_is_read_as_internal() {
        assert_eq!(serde_json::from_str::<ErrorCode>(r#""new""#).unwrap(), ErrorCode::Internal);
    }
}
