//! `events.console` and `webhooks.api_tokens` name the people and programs that may come in.

use std::collections::BTreeMap;
use std::net::IpAddr;

use graphpg_events_dispatcher::Route;
use ipnet::IpNet;
use secrecy::{ExposeSecret, SecretString};

use crate::error::Mistake;
use crate::file::{self, Access, Role};
use crate::rules::check_count;
use crate::source::{Secrets, Source};
use crate::values::Hidden;

/// The variable that holds the token of an operator named `console`, whose role is `admin`.
pub const CONSOLE_TOKEN: &str = "GRAPHPG_CONSOLE_TOKEN";
/// The variable that holds tokens named `api`, whose access is `manage`.
pub const API_TOKEN: &str = "GRAPHPG_API_TOKEN";
/// A token must be too long to guess.
pub const SHORTEST_TOKEN: usize = 32;
/// The longest name in bytes that the audit trail is given.
pub const LONGEST_NAME: usize = 256;
const MAX_TOKENS: usize = 100;

/// A token with its holder's name, and with what that may do.
#[derive(Debug, Clone)]
pub struct NamedToken<T> {
    pub name: String,
    pub token: SecretString,
    pub grant: T,
}

#[derive(Debug, Clone, Default)]
pub struct ConsoleSettings {
    pub operators: Vec<NamedToken<Role>>,
    pub proxy: Option<SignInProxy>,
}

#[derive(Debug, Clone)]
pub struct SignInProxy {
    pub user_header: String,
    networks: Vec<IpNet>,
    default_role: Option<Role>,
    /// By the user in lower case, since providers differ in how they spell an address.
    roles: BTreeMap<String, Role>,
}

impl SignInProxy {
    pub fn is_at(&self, address: IpAddr) -> bool {
        self.networks.iter().any(|network| network.contains(&address.to_canonical()))
    }

    /// `user` must be in lower case.
    pub fn role_of(&self, user: &str) -> Option<Role> {
        self.roles.get(user).copied().or(self.default_role)
    }
}

pub(crate) fn console(
    keys: file::Console,
    source: &Source<'_>,
) -> Result<ConsoleSettings, Mistake> {
    let operators =
        keys.operators.into_iter().flatten().map(|(name, one)| (name, one.token, one.role));
    Ok(ConsoleSettings {
        operators: tokens("operators", operators.collect(), (CONSOLE_TOKEN, "console"), source)?,
        proxy: keys.proxy.map(proxy).transpose().map_err(|mistake| mistake.under(&["proxy"]))?,
    })
}

pub(crate) fn api_tokens(
    keys: &file::Webhooks,
    source: &Source<'_>,
) -> Result<Vec<NamedToken<Access>>, Mistake> {
    let given = keys
        .api_tokens
        .iter()
        .flatten()
        .map(|(name, one)| (name.clone(), one.token.clone(), one.access));
    tokens("api_tokens", given.collect(), (API_TOKEN, "api"), source)
}

/// Checks the tokens under `key`. Only a service needs them. `variable` holds further tokens, under `its_name`.
fn tokens<T>(
    key: &str,
    given: Vec<(String, Hidden, T)>,
    (variable, its_name): (&str, &str),
    source: &Source<'_>,
) -> Result<Vec<NamedToken<T>>, Mistake> {
    check_count(key, given.len(), MAX_TOKENS)?;
    let in_variable = (source.variable)(variable).unwrap_or_default();
    let mut tokens: Vec<NamedToken<T>> = Vec::new();
    for (name, Hidden(token), grant) in given {
        let token = token.expose_secret().trim();
        let holder = tokens
            .iter()
            .find(|other| other.token.expose_secret() == token)
            .map(|other| &*other.name);
        let holder = holder
            .or(in_variable.split_whitespace().any(|other| other == token).then_some(variable));
        if !(1..=LONGEST_NAME).contains(&name.len()) || name.contains(char::is_control) {
            let problem = format!("give it a name of 1 to {LONGEST_NAME} bytes, on one line");
            return Err(Mistake::at(&[key, &name], problem));
        } else if name == its_name && !in_variable.is_empty() {
            return Err(Mistake::at(
                &[key, &name],
                format!("{variable} goes by this name: choose another"),
            ));
        } else if source.secrets == Secrets::Needed && token.chars().count() < SHORTEST_TOKEN {
            let problem = format!(
                "it is shorter than {SHORTEST_TOKEN} characters: make one with `graphpg-events secret`"
            );
            return Err(Mistake::at(&[key, &name, "token"], problem));
        } else if let (Secrets::Needed, Some(holder)) = (source.secrets, holder) {
            let problem = format!(
                "{holder} has the same token, so nobody could tell the two apart: give each its own"
            );
            return Err(Mistake::at(&[key, &name, "token"], problem));
        }
        tokens.push(NamedToken { name, token: token.into(), grant });
    }
    Ok(tokens)
}

fn proxy(keys: file::SignInProxy) -> Result<SignInProxy, Mistake> {
    let user_header = keys.user_header.0.trim().to_ascii_lowercase();
    Route::check_header(&user_header, "").map_err(|error| Mistake::at(&["user_header"], error))?;
    let networks = Vec::from_iter(keys.networks.0.into_iter().map(|network| network.0));
    if networks.iter().any(|network| network.prefix_len() == 0) {
        let problem =
            "with this, anybody could sign in as anybody: list only the proxy's addresses";
        return Err(Mistake::at(&["networks"], problem));
    }
    let mut roles = BTreeMap::new();
    for (user, role) in keys.roles.into_iter().flatten() {
        if roles.insert(user.trim().to_ascii_lowercase(), role).is_some() {
            return Err(Mistake::at(
                &["roles", &user],
                "it is listed twice, in different case: remove one",
            ));
        }
    }
    if roles.is_empty() && keys.default_role.is_none() {
        return Err(Mistake::at(&[], "nobody could sign in: add `roles` or `default_role`"));
    }
    Ok(SignInProxy { user_header, networks, default_role: keys.default_role, roles })
}
