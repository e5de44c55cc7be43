//! These routes read and change the catalogue of event types.

use std::collections::BTreeMap;

use actix_web::{delete, get, patch, post, put};
use chrono::{DateTime, Utc};
use graphpg_events_admin::{Admin, CatalogueSearch, EventType, Operator, Scope};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};
use utoipa_actix_web::service_config::ServiceConfig;

use crate::api::call::{Call, Caller};
use crate::api::input::{Verbatim, change, check_fits_path, check_length, refuse_unsupported};
use crate::api::list::{List, Order, OrderQuery, PageQuery};
use crate::api::reply::{Answer, Reply};
use crate::public::Error;

/// A type has one schema, which the API gives under this key.
const VERSION: &str = "1";

pub(super) fn routes(routes: &mut ServiceConfig) {
    routes
        .service(list_event_types)
        .service(create_event_type)
        .service(get_event_type)
        .service(put_event_type)
        .service(patch_event_type)
        .service(delete_event_type);
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct EventTypeIn {
    /// Only a POST takes it, and needs it.
    name: Option<String>,
    /// Only a PATCH may leave it out.
    description: Option<String>,
    archived: Option<bool>,
    deprecated: Option<bool>,
    /// A JSON Schema under the key `1`. The first of its `examples` is the type's example.
    #[serde(default, deserialize_with = "change")]
    #[schema(value_type = Option<Option<BTreeMap<String, Value>>>)]
    schemas: Option<Option<Verbatim<BTreeMap<String, Value>>>>,
    #[serde(default, deserialize_with = "change")]
    group_name: Option<Option<String>>,
    #[schema(ignore)]
    feature_flag: Option<Value>,
    #[schema(ignore)]
    feature_flags: Option<Value>,
}

impl EventTypeIn {
    /// The type that the request describes whole.
    fn whole(self, name: &str) -> Result<EventType, Error> {
        if self.description.is_none() {
            return Err(Error::invalid("description", "is missing"));
        }
        self.applied_to(EventType { name: name.into(), ..EventType::default() })
    }

    fn applied_to(self, mut changed: EventType) -> Result<EventType, Error> {
        refuse_unsupported("featureFlag", self.feature_flag.as_ref())?;
        refuse_unsupported("featureFlags", self.feature_flags.as_ref())?;
        changed.description = self.description.unwrap_or(changed.description);
        changed.archived = self.archived.unwrap_or(changed.archived);
        changed.deprecated = self.deprecated.unwrap_or(changed.deprecated);
        changed.group_name = self.group_name.unwrap_or(changed.group_name);
        check_length("groupName", changed.group_name.as_ref().map_or(0, String::len), 512)?;
        if let Some(given) = self.schemas {
            let mut schemas = given.map(|schemas| schemas.0).unwrap_or_default();
            changed.schema = schemas.remove(VERSION);
            changed.example =
                changed.schema.as_ref().and_then(|schema| schema["examples"].get(0)).cloned();
            if !schemas.is_empty() {
                return Err(Error::invalid(
                    "schemas",
                    "can have only the key \"1\", as a type has one schema",
                ));
            }
        }
        Ok(changed)
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct EventTypeOut {
    name: String,
    description: String,
    archived: bool,
    deprecated: bool,
    schemas: Option<BTreeMap<String, Value>>,
    group_name: Option<String>,
    created_at: DateTime<Utc>,
    updated_at: DateTime<Utc>,
}

impl From<EventType> for EventTypeOut {
    fn from(stored: EventType) -> Self {
        let mut schema = stored.schema;
        if let Some(example) = stored.example
            && let Value::Object(schema) = schema.get_or_insert(json!({}))
            && let Value::Array(examples) = schema.entry("examples").or_insert(json!([]))
            && examples.first() != Some(&example)
        {
            examples.insert(0, example);
        }
        Self {
            name: stored.name,
            description: stored.description,
            archived: stored.archived,
            deprecated: stored.deprecated,
            schemas: schema.map(|schema| BTreeMap::from([(VERSION.into(), schema)])),
            group_name: stored.group_name,
            created_at: stored.created_at,
            updated_at: stored.updated_at,
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ListQuery {
    include_archived: Option<bool>,
    /// Gives each type its `schemas`.
    with_content: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct DeleteQuery {
    /// Deletes the type, in place of archiving it.
    expunge: Option<bool>,
}

/// Lists the event types by name.
#[utoipa::path(params(PageQuery, OrderQuery, ListQuery), responses((status = OK, body = List<EventTypeOut>)))]
#[get("/event-type")]
async fn list_event_types(call: Call) -> Answer {
    match &call.caller {
        Caller::Application(admin) => list(&call, admin).await,
        Caller::Tenant(visitor) => list(&call, &visitor.admin).await,
    }
}

async fn list(call: &Call, admin: &Admin<impl Scope>) -> Answer {
    let query: ListQuery = call.query()?;
    let search = CatalogueSearch {
        text: None,
        with_archived: query.include_archived == Some(true),
        is_descending: call.is_descending(Order::Ascending)?,
    };
    let mut page = admin.event_types(search, &call.paging()?).await?;
    if query.with_content != Some(true) {
        return Reply::list(page, |stored| EventTypeOut { schemas: None, ..stored.into() });
    }
    admin.add_schemas_of_triggers(&mut page.items).await?;
    Reply::list(page, EventTypeOut::from)
}

/// Gives one event type.
#[utoipa::path(responses((status = OK, body = EventTypeOut)))]
#[get("/event-type/{name}")]
async fn get_event_type(call: Call) -> Answer {
    match &call.caller {
        Caller::Application(admin) => show(admin, call.part("name")).await,
        Caller::Tenant(visitor) => show(&visitor.admin, call.part("name")).await,
    }
}

async fn show(admin: &Admin<impl Scope>, name: &str) -> Answer {
    let mut found = admin.event_type(name).await?.ok_or(Error::NotFound)?;
    admin.add_schemas_of_triggers(std::slice::from_mut(&mut found)).await?;
    Reply::ok(&EventTypeOut::from(found))
}

async fn store(admin: &Admin<Operator>, new: &EventType) -> Result<EventTypeOut, Error> {
    admin.store_event_type(new).await?;
    Ok(admin.event_type(&new.name).await?.ok_or(Error::NotFound)?.into())
}

/// Adds an event type, or brings back an archived one.
#[utoipa::path(request_body = EventTypeIn, responses((status = CREATED, body = EventTypeOut)))]
#[post("/event-type")]
async fn create_event_type(call: Call) -> Answer {
    let admin = call.operator()?;
    let mut given: EventTypeIn = call.body().await?;
    let name = given.name.take().ok_or_else(|| Error::invalid("name", "is missing"))?;
    let new = given.whole(&name)?;
    let create = async |admin: &Admin<Operator>| {
        match admin.lock_event_type(&name).await? {
            None => check_fits_path("name", &name)?,
            Some(known) if known.archived => {}
            Some(_) => return Err(Error::Conflict("another event type has this name".into())),
        }
        Reply::stored(true, &store(admin, &new).await?)
    };
    call.once(admin, create).await
}

/// Replaces an event type, or adds it.
#[utoipa::path(request_body = EventTypeIn, responses((status = OK, body = EventTypeOut), (status = CREATED, body = EventTypeOut)))]
#[put("/event-type/{name}")]
async fn put_event_type(call: Call) -> Answer {
    let admin = call.operator()?;
    let new = call.body::<EventTypeIn>().await?.whole(call.part("name"))?;
    let replace = async |admin: &Admin<Operator>| {
        let is_new = admin.lock_event_type(&new.name).await?.is_none();
        if is_new {
            check_fits_path("name", &new.name)?;
        }
        Reply::stored(is_new, &store(admin, &new).await?)
    };
    admin.in_transaction(replace).await
}

/// Changes the fields that are given.
#[utoipa::path(request_body = EventTypeIn, responses((status = OK, body = EventTypeOut)))]
#[patch("/event-type/{name}")]
async fn patch_event_type(call: Call) -> Answer {
    let admin = call.operator()?;
    let given: EventTypeIn = call.body().await?;
    let change = async |admin: &Admin<Operator>| {
        let known = admin.lock_event_type(call.part("name")).await?.ok_or(Error::NotFound)?;
        if given.schemas.is_some() {
            return Reply::ok(&store(admin, &given.applied_to(known)?).await?);
        }
        admin.describe_event_type(&given.applied_to(known)?).await?;
        let changed = admin.event_type(call.part("name")).await?.ok_or(Error::NotFound)?;
        Reply::ok(&EventTypeOut::from(changed))
    };
    admin.in_transaction(change).await
}

/// Archives an event type, which takes it out of the catalogue. Messages of it can still be sent.
#[utoipa::path(params(DeleteQuery), responses((status = NO_CONTENT)))]
#[delete("/event-type/{name}")]
async fn delete_event_type(call: Call) -> Answer {
    let admin = call.operator()?;
    let DeleteQuery { expunge } = call.query()?;
    let remove = async |admin: &Admin<Operator>| {
        let known = admin.lock_event_type(call.part("name")).await?.ok_or(Error::NotFound)?;
        if expunge == Some(true) {
            admin.delete_event_type(&known.name).await?;
        } else {
            admin.describe_event_type(&EventType { archived: true, ..known }).await?;
        }
        Reply::no_content()
    };
    admin.in_transaction(remove).await
}
