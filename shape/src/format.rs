//! A format is the layout of a destination's bodies. `body.rs` writes our own, and `formats` has those
//! that other products define.

use crate::rules::Rules;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Graphpg,
    Hasura,
    Supabase,
    CloudEvents,
    /// The payload alone.
    Bare,
}

impl Format {
    pub fn content_type(self, is_batch: bool) -> &'static str {
        match self {
            Self::CloudEvents if is_batch => "application/cloudevents-batch+json",
            Self::CloudEvents => "application/cloudevents+json",
            _ => "application/json",
        }
    }

    /// The rules by which this format shapes rows, given those of the file.
    pub fn rules(self, of_file: &Rules) -> Rules {
        match self {
            Self::Hasura | Self::Supabase => of_file.omissions_only(),
            _ => of_file.clone(),
        }
    }
}

/// What the file says about one destination's bodies.
#[derive(Debug, Clone, Default)]
pub struct BodySettings {
    pub format: Format,
    /// Whether a request holds an array of bodies.
    pub is_batched: bool,
    /// A schedule's payload, as JSON.
    pub payload: Option<String>,
    /// How many attempts may follow an event's first.
    pub max_retries: u32,
    /// What Hasura called the trigger or schedule, if that cannot be its name here.
    pub hasura_name: Option<String>,
}

impl BodySettings {
    /// The name that the bodies of the trigger or schedule `name` have.
    pub fn name_in_body<'a>(&'a self, name: &'a str) -> &'a str {
        self.hasura_name.as_deref().unwrap_or(name)
    }
}
