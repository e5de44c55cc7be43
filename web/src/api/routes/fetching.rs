//! These routes are for endpoints that fetch. All but one take the endpoint's secret in place of a token.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use actix_rt::time::{sleep, timeout};
use actix_web::web::{Data, Payload};
use actix_web::{HttpMessage, HttpRequest, delete, post};
use graphpg_events_admin::{Admin, SelfService};
use graphpg_events_client::NewEndpoint;
use graphpg_events_dispatcher::{Report, SignedRequest};
use graphpg_events_fetching::{Fetcher, ReceiptId};
use graphpg_events_outbox::POLL;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::api::call::{Call, Caller, bearer_token};
use crate::api::input::from_json;
use crate::api::reply::{Answer, Reply};
use crate::connections::has_hung_up;
use crate::public::{Error, Gate, LARGEST_BODY, read_body};

const MAX_LIMIT: usize = 1000;
/// Load balancers commonly end a request that has had no answer for a minute.
const MAX_WAIT_SECONDS: u64 = 60;
/// How soon a fetch that waits gives up its place after its client has left.
const HANG_UP_CHECK: Duration = Duration::from_secs(1);

pub(super) fn routes(routes: &mut ServiceConfig) {
    routes.service(poll).service(create_temporary_endpoint).service(delete_temporary_endpoint);
}

/// A misspelt `results` would otherwise be dropped in silence, and every request would come again.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct PollIn {
    /// The most requests to answer with. With 0, it only records the results.
    #[schema(default = 50, maximum = 1000)]
    limit: Option<usize>,
    /// For how long to wait if there are none.
    #[schema(default = 20, maximum = 60)]
    wait_seconds: Option<u64>,
    results: Option<Vec<ResultIn>>,
}

#[derive(Deserialize, ToSchema)]
struct ResultIn {
    receipt: String,
    /// The status that a receiver would have answered with.
    #[schema(minimum = 200, maximum = 599)]
    status: u16,
    /// After a failure, its start is kept like that of a receiver's reply.
    response: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct PollOut {
    data: Vec<RequestOut>,
}

#[derive(Serialize, ToSchema)]
struct RequestOut {
    receipt: String,
    headers: BTreeMap<String, String>,
    /// The signature is of exactly this text.
    body: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct TemporaryEndpointIn {
    /// In these, `*` is any run of characters. With none, it gets every type.
    event_patterns: Option<Vec<String>>,
    /// Without it, a secret is generated.
    secret: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct TemporaryEndpointOut {
    id: String,
    secret: String,
}

/// Records the results of earlier requests, and gives the next ones. Its token is the endpoint's secret.
#[utoipa::path(request_body = PollIn, responses((status = OK, body = PollOut)))]
#[post("/poll/{endpoint_id}")]
async fn poll(gate: Data<Gate>, request: HttpRequest, body: Payload) -> Answer {
    let fetcher = admit(&gate, &request).await?;
    let given: PollIn = from_json(&read_body(&request, body, LARGEST_BODY).await?)?;
    let limit = at_most("limit", given.limit.unwrap_or(50), MAX_LIMIT)?;
    let wait = at_most("waitSeconds", given.wait_seconds.unwrap_or(20), MAX_WAIT_SECONDS)?;
    let results = read_results(&fetcher, given.results.unwrap_or_default())?;

    let (place, may_wait) = gate.place_for_fetch(&fetcher.tenant())?;
    request.extensions_mut().insert(place);

    // An error says that nothing has changed, so after results it is left to the next call.
    let has_results = !results.is_empty();
    let is_ending = results.values().any(|report| report.status == 410);
    if has_results {
        fetcher.report(results).await?;
    } else {
        fetcher.check_may_fetch()?;
    }
    let mut requests = Vec::new();
    if limit > 0 && !is_ending && fetcher.check_may_fetch().is_ok() {
        let ends =
            end_of_wait(&gate, &request, Duration::from_secs(if may_wait { wait } else { 0 }));
        requests = fetcher.fetch(limit, ends, || has_hung_up(&request)).await?;
        if requests.is_empty() && !may_wait && wait > 0 && !has_results {
            let problem = "there is nothing to fetch, and too many fetches wait already: try again in a few seconds";
            return Err(Error::TooMany(problem.into()));
        }
    }
    Reply::ok(&PollOut { data: requests.into_iter().map(|one| shown(&fetcher, one)).collect() })
}

async fn admit<'a>(gate: &'a Gate, request: &'a HttpRequest) -> Result<Fetcher<'a>, Error> {
    let id = request.match_info().query("endpoint_id");
    gate.admit_fetcher(request, id, bearer_token(request).unwrap_or_default()).await
}

fn at_most<T: Ord + std::fmt::Display>(field: &str, given: T, limit: T) -> Result<T, Error> {
    if given > limit {
        return Err(Error::invalid(field, &format!("is {given}, and the limit is {limit}")));
    }
    Ok(given)
}

/// Of two results for one receipt, the first counts, as it would in two calls.
fn read_results(
    fetcher: &Fetcher<'_>,
    given: Vec<ResultIn>,
) -> Result<HashMap<ReceiptId, Report>, Error> {
    let mut results = HashMap::with_capacity(given.len());
    for (index, ResultIn { receipt, status, response }) in given.into_iter().enumerate() {
        let invalid =
            |field, problem| Error::invalid(&format!("results.[{index}].{field}"), problem);
        let Some(receipt) = ReceiptId::parse(&receipt, &fetcher.id) else {
            return Err(invalid(
                "receipt",
                "is not one of this endpoint's: give it as it was fetched",
            ));
        };
        if !(200..600).contains(&status) {
            return Err(invalid(
                "status",
                "is not the status of a reply: give one from 200 to 599",
            ));
        }
        results.entry(receipt).or_insert(Report { status, response: response.unwrap_or_default() });
    }
    Ok(results)
}

async fn end_of_wait(gate: &Gate, request: &HttpRequest, wait: Duration) {
    let hung_up = async {
        while !has_hung_up(request) {
            sleep(HANG_UP_CHECK).await;
        }
    };
    // A timer is not ready at once, even for no time.
    if !wait.is_zero() {
        tokio::select! {
            _ = timeout(wait, hung_up) => {}
            () = gate.retired() => {}
        }
    }
}

fn shown(fetcher: &Fetcher<'_>, request: SignedRequest) -> RequestOut {
    RequestOut {
        receipt: ReceiptId::of(&request.receipt).text(&fetcher.id),
        headers: request
            .headers
            .iter()
            .map(|one| (one.name().into(), one.value().into()))
            .collect(),
        body: request.body,
    }
}

/// Adds an endpoint that fetches, for the tenant of a portal token. It is deleted within an hour of its last fetch.
#[utoipa::path(request_body = TemporaryEndpointIn, responses((status = CREATED, body = TemporaryEndpointOut)))]
#[post("/poll")]
async fn create_temporary_endpoint(call: Call) -> Answer {
    let Caller::Tenant(visitor) = &call.caller else {
        return Err(Error::Forbidden(
            "is an API token, and only a portal token says whose endpoint to add",
        ));
    };
    let given: TemporaryEndpointIn = call.body().await?;
    let mut new = NewEndpoint::new(POLL).description("Temporary, for listen --from");
    if let Some(patterns) = given.event_patterns.filter(|patterns| !patterns.is_empty()) {
        new = new.event_patterns(patterns);
    }
    if let Some(secret) = given.secret {
        new = new.secret(secret);
    }
    let create = async |admin: &Admin<SelfService>| {
        let created = admin.create_temporary_endpoint(&new).await?;
        Reply::stored(true, &TemporaryEndpointOut { id: created.id, secret: created.secret })
    };
    call.once(&visitor.admin, create).await
}

/// Deletes a temporary endpoint. Its token is the endpoint's secret, because the portal token may have expired.
#[utoipa::path(responses((status = NO_CONTENT)))]
#[delete("/poll/{endpoint_id}")]
async fn delete_temporary_endpoint(gate: Data<Gate>, request: HttpRequest) -> Answer {
    let fetcher = admit(&gate, &request).await?;
    if !fetcher.is_temporary {
        return Err(Error::Forbidden(
            "is an endpoint's secret, and may delete only a temporary endpoint",
        ));
    }
    let admin = gate.admin_of(&fetcher);
    admin.in_transaction(async |admin| admin.delete_endpoint(&fetcher.id).await).await?;
    Reply::no_content()
}
