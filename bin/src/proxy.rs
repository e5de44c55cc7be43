//! The exporters and `listen --from` have no settings in the file, so they take their proxy from the usual variables.

use graphpg_events_config::variable;
use graphpg_events_http::Proxy;

pub(crate) fn proxy_from_environment(scheme: &str) -> Option<Proxy> {
    let in_any_case = |name: &str| variable(&name.to_uppercase()).or_else(|| variable(name));
    let url = in_any_case(&format!("{scheme}_proxy")).or_else(|| in_any_case("all_proxy"))?;
    let exceptions = in_any_case("no_proxy").unwrap_or_default();
    if exceptions.split(',').any(|host| host.trim() == "*") {
        return None;
    }
    let url = if url.contains("://") { url } else { format!("http://{url}") };
    Proxy::new(&url, exceptions.split(',').filter_map(|host| host.parse().ok()).collect()).ok()
}
