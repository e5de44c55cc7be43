//! Who may use which route. Every request of somebody who has signed in or shown a token is judged here, before
//! its handler runs. A route that is not listed is closed to all, so a new one cannot be open by mistake.

use graphpg_events_config::Access::{self, Manage, Read, Send};
use graphpg_events_config::Role::{self, Admin, Operate, View};

/// The least role that each of the console's pages and forms needs.
const CONSOLE: &[(&str, Role)] = &[
    ("GET /console", View),
    ("GET /console/sign-in", View),
    ("GET /console/sign-out", View),
    ("POST /console/sign-out", View),
    ("GET /console/destination", View),
    ("GET /console/events", View),
    ("GET /console/events/{id}", View),
    ("GET /console/messages", View),
    ("GET /console/endpoints", View),
    ("GET /console/endpoints/{id}", View),
    ("GET /console/tenants", View),
    ("GET /console/tenant", View),
    ("GET /console/audit", View),
    ("GET /console/replay", Operate),
    ("POST /console/replay", Operate),
    ("GET /console/discard", Operate),
    ("POST /console/discard", Operate),
    ("GET /console/messages/{id}/cancel", Operate),
    ("POST /console/messages/{id}/cancel", Operate),
    ("GET /console/endpoints/{id}/recover", Operate),
    ("POST /console/endpoints/{id}/recover", Operate),
    ("POST /console/pause", Operate),
    ("POST /console/resume", Operate),
    ("GET /console/endpoints/{id}/settings", Admin),
    ("POST /console/endpoints/{id}/settings", Admin),
    ("GET /console/endpoints/{id}/disable", Admin),
    ("POST /console/endpoints/{id}/disable", Admin),
    ("POST /console/endpoints/{id}/enable", Admin),
    ("GET /console/endpoints/{id}/end-grace", Admin),
    ("POST /console/endpoints/{id}/end-grace", Admin),
    ("POST /console/tenant", Admin),
];

/// What each of the portal's pages and forms needs. The first that fits counts.
const PORTAL: &[(&str, Access)] = &[
    ("GET /portal/{session}/endpoints/new", Manage),
    ("POST /portal/{session}/endpoints/new", Manage),
    ("GET /portal/{session}/endpoints/{id}/settings", Manage),
    ("POST /portal/{session}/endpoints/{id}/settings", Manage),
    ("GET /portal/{session}/endpoints/{id}/delete", Manage),
    ("POST /portal/{session}/endpoints/{id}/delete", Manage),
    ("GET /portal/{session}/endpoints/{id}/disable", Manage),
    ("POST /portal/{session}/endpoints/{id}/disable", Manage),
    ("GET /portal/{session}/endpoints/{id}/rotate", Manage),
    ("POST /portal/{session}/endpoints/{id}/rotate", Manage),
    ("GET /portal/{session}/endpoints/{id}/end-grace", Manage),
    ("POST /portal/{session}/endpoints/{id}/end-grace", Manage),
    ("GET /portal/{session}/endpoints/{id}/test", Manage),
    ("POST /portal/{session}/endpoints/{id}/test", Manage),
    ("GET /portal/{session}/endpoints/{id}/recover", Manage),
    ("POST /portal/{session}/endpoints/{id}/recover", Manage),
    ("POST /portal/{session}/endpoints/{id}/enable", Manage),
    ("POST /portal/{session}/endpoints/{id}/resend", Manage),
    ("GET /portal/{session}/endpoints/{id}/secret/reveal", Manage),
    ("GET /portal/{session}/listen", Manage),
    ("GET /portal/{session}", Read),
    ("GET /portal/{session}/endpoints/{id}", Read),
    ("GET /portal/{session}/endpoints/{id}/fetching", Read),
    ("GET /portal/{session}/endpoints/{id}/filter", Read),
    ("GET /portal/{session}/endpoints/{id}/secret", Read),
    ("GET /portal/{session}/messages", Read),
    ("GET /portal/{session}/messages/{id}", Read),
    ("GET /portal/{session}/event-types", Read),
    ("GET /portal/{session}/activity", Read),
];

/// The API's routes that a portal token reaches too, within its own tenant.
const API_FOR_TENANTS: &[(&str, Access)] = &[
    ("GET /api/v1/app/{app_id}", Read),
    ("GET /api/v1/app/{app_id}/attempt/endpoint/{endpoint_id}", Read),
    ("GET /api/v1/app/{app_id}/attempt/msg/{msg_id}", Read),
    ("GET /api/v1/app/{app_id}/endpoint", Read),
    ("GET /api/v1/app/{app_id}/endpoint/{endpoint_id}", Read),
    ("GET /api/v1/app/{app_id}/endpoint/{endpoint_id}/headers", Read),
    ("GET /api/v1/app/{app_id}/endpoint/{endpoint_id}/msg", Read),
    ("GET /api/v1/app/{app_id}/endpoint/{endpoint_id}/stats", Read),
    ("GET /api/v1/app/{app_id}/msg", Read),
    ("GET /api/v1/app/{app_id}/msg/{msg_id}", Read),
    ("GET /api/v1/app/{app_id}/msg/{msg_id}/attempt/{attempt_id}", Read),
    ("GET /api/v1/app/{app_id}/msg/{msg_id}/endpoint", Read),
    ("GET /api/v1/event-type", Read),
    ("GET /api/v1/event-type/{name}", Read),
    ("GET /api/v1/app/{app_id}/endpoint/{endpoint_id}/secret", Manage),
    ("POST /api/v1/app/{app_id}/endpoint", Manage),
    ("POST /api/v1/app/{app_id}/endpoint/{endpoint_id}/secret/rotate", Manage),
    ("POST /api/v1/app/{app_id}/endpoint/{endpoint_id}/send-example", Manage),
    ("POST /api/v1/app/{app_id}/endpoint/{endpoint_id}/recover", Manage),
    ("POST /api/v1/app/{app_id}/msg/{msg_id}/endpoint/{endpoint_id}/resend", Manage),
    ("POST /api/v1/poll", Manage),
    ("PUT /api/v1/app/{app_id}/endpoint/{endpoint_id}", Manage),
    ("PATCH /api/v1/app/{app_id}/endpoint/{endpoint_id}", Manage),
    ("DELETE /api/v1/app/{app_id}/endpoint/{endpoint_id}", Manage),
    ("PUT /api/v1/app/{app_id}/endpoint/{endpoint_id}/headers", Manage),
    ("PATCH /api/v1/app/{app_id}/endpoint/{endpoint_id}/headers", Manage),
    ("DELETE /api/v1/app/{app_id}/msg/{msg_id}/content", Manage),
];

const API_FOR_THE_APPLICATION: &[(&str, Access)] = &[
    ("POST /api/v1/app/{app_id}/msg", Send),
    ("GET /api/v1/app", Read),
    ("POST /api/v1/app", Manage),
    ("PUT /api/v1/app/{app_id}", Manage),
    ("PATCH /api/v1/app/{app_id}", Manage),
    ("DELETE /api/v1/app/{app_id}", Manage),
    ("POST /api/v1/app/{app_id}/msg/{msg_id}/cancel", Manage),
    ("POST /api/v1/event-type", Manage),
    ("PUT /api/v1/event-type/{name}", Manage),
    ("PATCH /api/v1/event-type/{name}", Manage),
    ("DELETE /api/v1/event-type/{name}", Manage),
    ("POST /api/v1/auth/app-portal-access/{app_id}", Manage),
    ("POST /api/v1/auth/app/{app_id}/expire-all", Manage),
];

/// Whoever is asking.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Holder {
    Operator(Role),
    Application(Access),
    /// A portal token has `read` or `manage`.
    Tenant(Access),
}

pub(crate) enum Denied {
    NoRoute,
    Forbidden {
        route: &'static str,
        /// It goes on from "this token" or the like.
        reason: &'static str,
    },
}

impl Holder {
    pub(crate) fn check(self, method: &str, path: &str) -> Result<(), Denied> {
        let (route, reason) = match self {
            Self::Operator(role) => {
                let (route, needed) = find(CONSOLE, method, path)?;
                let reason = match needed {
                    Admin => "needs the role admin",
                    _ => "needs the role operate or admin",
                };
                (route, (role < needed).then_some(reason))
            }
            Self::Application(access) => {
                let found = find(API_FOR_THE_APPLICATION, method, path);
                let (route, needed) = found.or_else(|_| find(API_FOR_TENANTS, method, path))?;
                (route, lacks(access, needed))
            }
            Self::Tenant(access) => match find(API_FOR_THE_APPLICATION, method, path) {
                Ok((route, _)) => {
                    (route, Some("is a portal token, and only an API token may do this"))
                }
                Err(_) => {
                    let found = find(API_FOR_TENANTS, method, path);
                    let (route, needed) = found.or_else(|_| find(PORTAL, method, path))?;
                    (route, lacks(access, needed))
                }
            },
        };
        reason.map_or(Ok(()), |reason| Err(Denied::Forbidden { route, reason }))
    }
}

fn lacks(access: Access, needed: Access) -> Option<&'static str> {
    match access {
        Read if needed != Read => Some("is read-only"),
        Send if needed != Send => Some("may only create messages"),
        _ => None,
    }
}

/// A part in braces stands for any one part of a path.
fn find<T: Copy>(
    routes: &[(&'static str, T)],
    method: &str,
    path: &str,
) -> Result<(&'static str, T), Denied> {
    let fits = |(route, _): &&(&str, T)| {
        let Some(pattern) = route.strip_prefix(method).and_then(|rest| rest.strip_prefix(' '))
        else {
            return false;
        };
        let (wanted, given) = (pattern.split('/'), path.split('/'));
        wanted.clone().count() == given.clone().count()
            && wanted.zip(given).all(|(wanted, given)| wanted == given || wanted.starts_with('{'))
    };
    routes.iter().find(fits).copied().ok_or(Denied::NoRoute)
}

/// Every route that anybody may use, for the test that walks them.
pub fn guarded_routes() -> impl Iterator<Item = &'static str> {
    let others = [PORTAL, API_FOR_TENANTS, API_FOR_THE_APPLICATION].into_iter().flatten();
    CONSOLE.iter().map(|(route, _)| *route).chain(others.map(|(route, _)| *route))
}
