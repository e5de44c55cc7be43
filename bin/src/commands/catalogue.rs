//! These are the commands about the catalogue of event types: `event-type define` and `event-type list`.

use graphpg_events_admin::text::shortened;
use graphpg_events_admin::{Admin, Operator};
use serde_json::json;

use super::arguments::parse_json;
use crate::cli::{EventTypeCommand, Format};
use crate::error::Error;
use crate::output;

pub(super) async fn event_type(
    admin: &Admin<Operator>,
    command: EventTypeCommand,
    format: Format,
) -> Result<(), Error> {
    match command {
        EventTypeCommand::Define { name, description, schema, example } => {
            let schema = schema.map(|text| parse_json("--schema", &text)).transpose()?;
            let example = example.map(|text| parse_json("--example", &text)).transpose()?;
            admin.define_event_type(&name, &description, schema.as_ref(), example.as_ref()).await?;
            Ok(output::result(format, &json!({ "defined": name }), &format!("Defined {name}."))?)
        }
        EventTypeCommand::List => {
            let mut types = admin.catalogue().await?;
            if format.json {
                admin.add_schemas_of_triggers(&mut types).await?;
                return Ok(output::json(&types)?);
            }
            let rows = types.into_iter().map(|one| [one.name, shortened(&one.description, 100)]);
            Ok(output::table(["NAME", "DESCRIPTION"], rows)?)
        }
    }
}
