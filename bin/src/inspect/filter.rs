//! Which events an operator means.

use chrono::{DateTime, NaiveDate, NaiveTime, Utc};
use clap::Args;
use graphpg_events_outbox::WEBHOOKS;
use graphpg_events_pg::Database;
use graphpg_events_pg::sql::{literal, text_array};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::error::Error;
use graphpg_events_config::Config;

#[derive(Debug, thiserror::Error)]
pub(crate) enum BadInput {
    #[error("`{0}` is not an id: give an event's UUID, or a message's msg_…")]
    Id(String),
    #[error(
        "`{0}` is not a time: give a time ago such as 2h, a date such as 2026-12-01, or an RFC 3339 time"
    )]
    Time(String),
    #[error("`{0}` is not a status: give pending, delivered or dead")]
    Status(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    Pending,
    Delivered,
    Dead,
}

impl Status {
    pub(crate) const ALL: [Self; 3] = [Self::Pending, Self::Delivered, Self::Dead];

    pub(crate) fn as_str(self) -> &'static str {
        ["pending", "delivered", "dead"][self as usize]
    }
}

impl std::str::FromStr for Status {
    type Err = BadInput;

    fn from_str(text: &str) -> Result<Self, BadInput> {
        Self::ALL
            .into_iter()
            .find(|status| status.as_str() == text)
            .ok_or_else(|| BadInput::Status(text.into()))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Args)]
pub(crate) struct Filter {
    /// pending, delivered or dead
    #[arg(long)]
    pub status: Option<Status>,
    /// A trigger or a schedule, or _webhooks for tenants' events
    #[arg(long, value_name = "NAME")]
    pub trigger: Option<String>,
    /// For this tenant's endpoints
    #[arg(long)]
    pub tenant: Option<String>,
    /// For this endpoint
    #[arg(long, value_name = "ID")]
    pub endpoint: Option<String>,
    /// Of this message
    #[arg(long, value_name = "ID")]
    pub message: Option<String>,
    /// Created since: a time ago such as 2h, a date, or an RFC 3339 time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub since: Option<DateTime<Utc>>,
}

pub(crate) fn parse_time(text: &str) -> Result<DateTime<Utc>, BadInput> {
    let ago = || {
        Utc::now().checked_sub_signed(
            chrono::TimeDelta::from_std(humantime::parse_duration(text).ok()?).ok()?,
        )
    };
    let date = || Some(text.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN).and_utc());
    let time = text
        .parse()
        .ok()
        .or_else(date)
        .or_else(ago)
        .filter(|time| time.timestamp() < 250_000_000_000);
    time.map(|time| time.max(DateTime::UNIX_EPOCH)).ok_or_else(|| BadInput::Time(text.into()))
}

pub(super) enum Id {
    Event(Uuid),
    Message(String),
}

impl Id {
    pub(super) fn parse(text: &str) -> Result<Self, BadInput> {
        match text.trim() {
            message if message.starts_with("msg_") && !message.contains('\0') => {
                Ok(Self::Message(message.into()))
            }
            event => event.parse().map(Self::Event).or(Err(BadInput::Id(text.into()))),
        }
    }

    pub(super) fn unknown(&self) -> Error {
        let (kind, id) = match self {
            Self::Event(id) => ("event", id.to_string()),
            Self::Message(id) => ("message", id.clone()),
        };
        Error::Refused(format!(
            "there is no {kind} {id}: retention may have deleted it, and `graphpg-events list` shows what exists"
        ))
    }
}

impl Filter {
    /// A condition on the event `e`.
    pub(super) fn condition(&self) -> String {
        let equal = [
            ("status", self.status.map(Status::as_str)),
            ("endpoint_id", self.endpoint.as_deref()),
            ("message_id", self.message.as_deref()),
        ];
        let mut terms: Vec<_> = equal
            .iter()
            .filter_map(|(column, value)| Some(format!("e.{column} = {}", literal((*value)?))))
            .collect();
        terms.extend(
            self.trigger.as_deref().map(|name| format!("e.trigger_name = {}", literal(name))),
        );
        terms.extend(self.tenant.as_deref().map(|tenant| {
            format!(
                "(SELECT tenant_id FROM @schema@.message WHERE id = e.message_id) = {}",
                literal(tenant)
            )
        }));
        // Ids start with their time, which lets an index do the work.
        terms.extend(self.since.map(|since| {
            let first_id = Uuid::from_u128(
                u128::from((since.timestamp_millis() - 1).max(0).unsigned_abs()) << 80,
            );
            format!("e.id >= '{first_id}' AND e.created_at >= '{}'", since.to_rfc3339())
        }));
        if terms.is_empty() { "true".into() } else { terms.join(" AND ") }
    }

    /// Refuses a name or id that nothing has, as an empty result would hide the slip.
    pub(crate) async fn check(&self, database: &Database, config: &Config) -> Result<(), Error> {
        let exists = async |sql: &str, value: &String| {
            Ok::<_, Error>(
                !super::rows::<serde_json::Value>(database, sql, &[value]).await?.is_empty(),
            )
        };
        if let Some(name) = &self.trigger {
            let names = known_names(database, config).await?;
            if !names.contains(name) && name != WEBHOOKS {
                return Err(unknown_name(name, &names));
            }
        }
        let endpoint = "SELECT FROM @schema@.endpoint WHERE id = $1 UNION ALL (SELECT FROM @schema@.event WHERE endpoint_id = $1 LIMIT 1)";
        if let Some(id) = &self.endpoint
            && !exists(endpoint, id).await?
        {
            return Err(Error::Refused(format!(
                "there is no endpoint {id}: `graphpg-events endpoint list` shows them"
            )));
        }
        match &self.message {
            Some(id) if !exists("SELECT FROM @schema@.message WHERE id = $1", id).await? => {
                Err(Id::Message(id.clone()).unknown())
            }
            _ => Ok(()),
        }
    }
}

/// Every trigger and schedule that the file, an instance or an event names.
pub(super) async fn known_names(
    database: &Database,
    config: &Config,
) -> Result<Vec<String>, Error> {
    let configured = text_array(
        config
            .capture
            .names
            .iter()
            .chain(config.capture.triggers.iter().map(|trigger| &trigger.name)),
    );
    let mut session = super::by_index(database).await?;
    let rows = session
        .query(&include_str!("sql/names.sql").replace("@configured@", &configured), &[])
        .await?;
    session.commit().await?;
    Ok(rows.iter().map(|row| row.get(0)).collect())
}

pub(super) fn unknown_name(name: &str, names: &[String]) -> Error {
    let valid = if names.is_empty() {
        "there are none".into()
    } else {
        format!("there are {}", names.join(", "))
    };
    Error::Refused(format!("no trigger or schedule is named `{name}`: {valid}"))
}
