//! Releases before 0.3.0 stored errors with no code. Their texts can no longer change, so the code is
//! worked out from how they start.

use graphpg_events_outbox::ErrorCode;

const STARTS: [(&str, ErrorCode); 9] = [
    ("the receiver answered HTTP ", ErrorCode::HttpStatus),
    ("timeout: no reply within ", ErrorCode::Timeout),
    ("the connection closed before a reply", ErrorCode::BadReply),
    ("the connection broke before a reply", ErrorCode::BadReply),
    ("the reply is not valid HTTP", ErrorCode::BadReply),
    ("the URL is invalid", ErrorCode::InvalidUrl),
    ("the endpoint is disabled: ", ErrorCode::EndpointDisabled),
    ("the endpoint was deleted", ErrorCode::EndpointDeleted),
    ("its content was deleted", ErrorCode::ContentDeleted),
];

pub(crate) fn code_of(text: &str) -> ErrorCode {
    let Some(cause) = text.strip_prefix("cannot connect: ") else {
        let known = STARTS.iter().find(|(start, _)| text.starts_with(start));
        return known.map_or(ErrorCode::Internal, |&(_, code)| code);
    };
    if cause.contains("not public") || cause.contains("lookup") {
        ErrorCode::NoPublicAddress
    } else if cause.contains("certificate") {
        ErrorCode::BadCertificate
    } else if cause.contains("refused") {
        ErrorCode::ConnectionRefused
    } else {
        ErrorCode::CannotConnect
    }
}
