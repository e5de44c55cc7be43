//! These are the settings `delivery.proxy` and `delivery.no_proxy`.

use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;
use secrecy::SecretString;
use url::{Host, Url};

use crate::request::basic_authorization;

/// No message repeats the URL, which may hold a password.
#[derive(Debug, thiserror::Error)]
pub enum ProxyError {
    #[error(
        "expected a URL such as http://proxy.internal:3128, with no path; https and SOCKS proxies are not supported"
    )]
    Url,
    #[error(
        "expected a host name, a domain such as .internal, an address or a range, with no port"
    )]
    Exception,
}

#[derive(Debug, Clone)]
pub struct Proxy {
    pub(super) host: String,
    pub(super) port: u16,
    /// The value of `Proxy-Authorization`.
    pub(super) authorization: Option<SecretString>,
    exceptions: Vec<NoProxy>,
}

impl Proxy {
    pub fn new(url: &str, exceptions: Vec<NoProxy>) -> Result<Self, ProxyError> {
        let url = Url::parse(url).or(Err(ProxyError::Url))?;
        match (url.scheme(), url.host_str(), url.path()) {
            ("http", Some(host), "/") => Ok(Self {
                host: host.trim_matches(['[', ']']).into(),
                port: url.port().unwrap_or(80),
                authorization: basic_authorization(&url).map(Into::into),
                exceptions,
            }),
            _ => Err(ProxyError::Url),
        }
    }

    /// Whether requests to this host, as its URL has it, go through the proxy.
    pub(crate) fn carries(&self, host: &str) -> bool {
        !self.exceptions.iter().any(|exception| exception.covers(host))
    }
}

/// Hosts that are reached directly.
#[derive(Debug, Clone)]
pub enum NoProxy {
    /// This name, and every name under it.
    Domain(String),
    /// The addresses in this range, where a URL has one in place of a name.
    Network(IpNet),
}

impl FromStr for NoProxy {
    type Err = ProxyError;

    fn from_str(text: &str) -> Result<Self, ProxyError> {
        let text = text.trim();
        if let Ok(network) = text.parse() {
            return Ok(Self::Network(network));
        }
        if let Ok(address) = text.trim_matches(['[', ']']).parse::<IpAddr>() {
            return Ok(Self::Network(address.into()));
        }
        match Host::parse(text.trim_start_matches("*.").trim_matches('.')) {
            Ok(Host::Domain(domain)) if !domain.contains(['*', ',']) => Ok(Self::Domain(domain)),
            _ => Err(ProxyError::Exception),
        }
    }
}

impl NoProxy {
    fn covers(&self, host: &str) -> bool {
        match self {
            Self::Domain(domain) => host
                .trim_end_matches('.')
                .strip_suffix(domain)
                .is_some_and(|start| start.is_empty() || start.ends_with('.')),
            Self::Network(network) => {
                host.parse::<IpAddr>().is_ok_and(|address| network.contains(&address))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exception_covers_whole_labels_and_written_addresses() {
        let exceptions =
            [".Internal", "example.com", "10.0.0.0/8", "::1"].map(|text| text.parse().unwrap());
        let proxy = Proxy::new("http://u:p@[::1]:3128", exceptions.into()).unwrap();
        for direct in ["a.internal", "internal", "a.b.example.com.", "10.9.9.9", "::1"] {
            assert!(!proxy.carries(direct), "{direct}");
        }
        for carried in ["notinternal", "example.com.evil.test", "11.0.0.1", "10.example"] {
            assert!(proxy.carries(carried), "{carried}");
        }
        for malformed in ["*", "a:80", "a,b", "http://a", "10.0.0.0/99"] {
            assert!(malformed.parse::<NoProxy>().is_err(), "{malformed}");
        }
    }
}
