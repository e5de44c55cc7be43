//! This reads a filter on events from the fields of a search.

use graphpg_events_admin::{BadInput, Filter, parse_status, parse_time};

use crate::fields::Fields;

pub(super) fn filter(fields: &Fields) -> Result<Filter, BadInput> {
    Ok(Filter {
        status: fields.get("status").map(parse_status).transpose()?,
        trigger: fields.get("trigger").map(Into::into),
        tenant: fields.get("tenant").map(Into::into),
        endpoint: fields.get("endpoint").map(Into::into),
        message: fields.get("message").map(Into::into),
        since: fields.get("since").map(parse_time).transpose()?,
        ..Filter::default()
    })
}
