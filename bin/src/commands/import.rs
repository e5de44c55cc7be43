//! This is the command `import`, which prints a configuration made from another product's.

use graphpg_events_config::{Imported, import_hasura};

use crate::cli::ImportCommand;
use crate::error::Error;
use crate::output;

pub(super) fn import(ImportCommand::Hasura { path }: ImportCommand) -> Result<(), Error> {
    let Imported { yaml, notes } = import_hasura(&path)?;
    for note in notes {
        eprintln!("{}", output::line(&note));
    }
    Ok(output::write(yaml.trim_end())?)
}
