//! The catalogue lists the types of message that tenants can subscribe to. Every tenant may read it.

use chrono::{DateTime, Utc};
use graphpg_events_capture::{Trigger, describe};
use graphpg_events_shape::schema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::endpoints::EndpointSummary;
use crate::error::Error;
use crate::handle::Admin;
use crate::page::{Page, Paging};
use crate::scope::{Operator, Scope};

const SELECT: &str = "SELECT name, description, schema::text, example::text, archived, deprecated, group_name, created_at, updated_at
    FROM @schema@.event_type";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct EventType {
    pub name: String,
    pub description: String,
    /// The JSON Schema of its payloads.
    #[serde(deserialize_with = "json_in_text")]
    pub schema: Option<Value>,
    #[serde(deserialize_with = "json_in_text")]
    pub example: Option<Value>,
    /// An archived type is left out of the catalogue, but can still be sent.
    pub archived: bool,
    pub deprecated: bool,
    pub group_name: Option<String>,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
}

/// `jsonb` can nest more deeply than we read. One such value must not keep the whole list from being read.
fn json_in_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?
        .and_then(|text| serde_json::from_str(&text).ok()))
}

#[derive(Debug, Clone, Copy, Default)]
pub struct CatalogueSearch<'a> {
    /// It finds only the types that have this in their name, group or description, in any case.
    pub text: Option<&'a str>,
    pub with_archived: bool,
    pub is_descending: bool,
}

impl<S: Scope> Admin<S> {
    /// A page of the catalogue, by name.
    pub async fn event_types(
        &self,
        search: CatalogueSearch<'_>,
        paging: &Paging,
    ) -> Result<Page<EventType>, Error> {
        let (after, order) = if search.is_descending { ("<", "DESC") } else { (">", "") };
        let sql = format!(
            "{SELECT} WHERE ($1 IS NULL OR name {after} $1) AND ($2 OR NOT archived)
                AND strpos(lower(concat_ws(' ', name, group_name, description) COLLATE \"default\"), lower(coalesce($3, ''))) > 0
            ORDER BY name {order} LIMIT {} + 1",
            paging.limit
        );
        let found = self.rows(&sql, &[&paging.after, &search.with_archived, &search.text]).await?;
        Ok(Page::from_one_more(found, paging.limit, |last: &EventType| last.name.clone()))
    }

    /// Every type that is not archived.
    pub async fn catalogue(&self) -> Result<Vec<EventType>, Error> {
        Ok(self.rows(&format!("{SELECT} WHERE NOT archived ORDER BY name"), &[]).await?)
    }

    /// The part of the catalogue that the endpoint has chosen, by name or by pattern.
    pub async fn subscribed_types(
        &self,
        endpoint: &EndpointSummary,
    ) -> Result<Vec<EventType>, Error> {
        let sql = format!(
            "{SELECT} WHERE NOT archived AND (name = ANY ($1) OR @schema@.fits_patterns(name, $2)) ORDER BY name"
        );
        Ok(self.rows(&sql, &[&endpoint.event_types, &endpoint.event_patterns]).await?)
    }

    pub async fn count_event_types(&self) -> Result<u64, Error> {
        let sql = "SELECT count(*) AS types FROM @schema@.event_type WHERE NOT archived";
        Ok(self.link().await?.query_one(sql, &[]).await?.try_get::<_, i64>("types")?.unsigned_abs())
    }

    pub async fn event_type(&self, name: &str) -> Result<Option<EventType>, Error> {
        Ok(self.rows(&format!("{SELECT} WHERE name = $1"), &[&name]).await?.pop())
    }

    /// Gives each type that a trigger sends the schema of that trigger's rows, unless it has a schema or
    /// a transform decides its data.
    pub async fn add_schemas_of_triggers(&self, types: &mut [EventType]) -> Result<(), Error> {
        let capture = &self.config.capture;
        for trigger in capture
            .triggers
            .iter()
            .filter(|trigger| !self.config.transforms.contains_key(&trigger.name))
        {
            let mut lacking = Vec::from_iter(types.iter_mut().filter(|one| {
                one.schema.is_none() && !operations_of(trigger, &one.name).is_empty()
            }));
            if !lacking.is_empty()
                && let Some(table) = describe(&self.database, &capture.rules, trigger, None).await?
            {
                for one in &mut lacking {
                    one.schema = Some(schema::data(&table, &operations_of(trigger, &one.name)));
                }
            }
        }
        Ok(())
    }
}

/// The operations for which a trigger sends messages of this type.
fn operations_of(trigger: &Trigger, event_type: &str) -> Vec<&'static str> {
    let Some(send) = &trigger.send else { return Vec::new() };
    let operations =
        trigger.operations.keys().map(|operation| operation.as_str()).chain(["backfill"]);
    operations
        .filter(|operation| send.event_type.replace("{op}", operation) == event_type)
        .collect()
}

impl Admin<Operator> {
    /// Keeps other transactions from changing a type of this name, whether or not it exists yet, and returns it.
    pub async fn lock_event_type(&self, name: &str) -> Result<Option<EventType>, Error> {
        self.lock("event type", name).await?;
        self.event_type(name).await
    }

    /// Adds a type, or replaces its description, schema and example.
    pub async fn define_event_type(
        &self,
        name: &str,
        description: &str,
        schema: Option<&Value>,
        example: Option<&Value>,
    ) -> Result<(), Error> {
        self.call(async |outbox, client| {
            outbox.define_event_type(client, name, description, schema, example).await
        })
        .await
    }

    /// Adds or replaces a type, with all that is known of it but its times.
    pub async fn store_event_type(&self, new: &EventType) -> Result<(), Error> {
        self.define_event_type(
            &new.name,
            &new.description,
            new.schema.as_ref(),
            new.example.as_ref(),
        )
        .await?;
        self.describe_event_type(new).await
    }

    /// Changes all of a type but its schema and example, which may be nested too deeply to be read here.
    pub async fn describe_event_type(&self, new: &EventType) -> Result<(), Error> {
        let sql = "SELECT @schema@.define_event_type(name, $2, schema, example) FROM @schema@.event_type WHERE name = $1";
        self.change(sql, &[&new.name, &new.description]).await?;
        let sql = "UPDATE @schema@.event_type SET archived = $2, deprecated = $3, group_name = $4 WHERE name = $1";
        self.change(sql, &[&new.name, &new.archived, &new.deprecated, &new.group_name]).await?;
        Ok(())
    }

    /// Deletes a type. One that a trigger sends is listed again, as if it had never been defined.
    pub async fn delete_event_type(&self, name: &str) -> Result<(), Error> {
        self.change("DELETE FROM @schema@.event_type WHERE name = $1", &[&name]).await?;
        self.query("SELECT @schema@.list_types_of_triggers()", &[]).await?;
        Ok(())
    }
}
