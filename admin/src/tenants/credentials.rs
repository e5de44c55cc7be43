//! With a key, no credential may reach the database in the clear, where it would stay in the WAL. So the SQL function is
//! called with stand-ins that pass or fail its checks as the real values would, and those are then stored sealed.

use std::collections::BTreeMap;

use graphpg_events_client::{EndpointPatch, NewEndpoint};
use graphpg_events_outbox::EndpointId;
use graphpg_events_sealer::{choose_key, store};
use graphpg_events_sealing::{Credentials, Key, is_standard_secret, split_userinfo};
use graphpg_events_signer::Secret;
use postgres_types::Json;
use serde_json::{Value, json};

use crate::error::Error;
use crate::handle::Admin;
use crate::input::is_invisible;
use crate::scope::OneTenant;

/// The real values, for which a call has been given stand-ins.
#[derive(Default)]
pub(super) struct Withheld {
    pub secret: Option<String>,
    userinfo: Option<String>,
    headers: BTreeMap<String, String>,
}

/// A text of the same length, which has only those of its characters that SQL would refuse it for.
fn stand_in(text: &str, is_refused: impl Fn(char) -> bool) -> String {
    text.chars().map(|c| if is_refused(c) { c.into() } else { "x".repeat(c.len_utf8()) }).collect()
}

/// It keeps the prefix and the padding, from which SQL counts the bytes of the key.
fn secret_stand_in(secret: &str) -> String {
    let (prefix, key) = secret.strip_prefix("whsec_").map_or(("", secret), |key| ("whsec_", key));
    [prefix, &stand_in(key, |c| c == '\0' || c == '=')].concat()
}

impl Withheld {
    pub(super) fn from_new(new: &mut NewEndpoint) -> Self {
        let (url, secret, headers, has_signature) = new.credentials_mut();
        let mut withheld = Self::from_secret(secret, has_signature);
        withheld.take_userinfo(url);
        for (name, value) in headers {
            withheld.take_header(name, value);
        }
        withheld
    }

    pub(super) fn from_patch(patch: &mut EndpointPatch) -> Self {
        let mut withheld = Self::default();
        if let Some(Value::String(url)) = patch.fields_mut().get_mut("url") {
            withheld.take_userinfo(url);
        }
        if let Some(Value::Object(headers)) = patch.fields_mut().get_mut("headers") {
            for (name, value) in headers {
                if let Value::String(value) = value {
                    withheld.take_header(name, value);
                }
            }
        }
        withheld
    }

    /// If none is given, the secret is generated here, because SQL would write its own to the WAL.
    pub(super) fn from_secret(given: &mut Option<String>, has_signature: bool) -> Self {
        let secret = given.take().unwrap_or_else(|| Secret::encode(&rand::random::<[u8; 32]>()));
        if !is_standard_secret(&secret) {
            // Without a scheme SQL refuses it, and needs it to say why.
            *given = Some(if has_signature { secret_stand_in(&secret) } else { secret.clone() });
        }
        Self { secret: Some(secret), ..Self::default() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.secret.is_none() && self.userinfo.is_none() && self.headers.is_empty()
    }

    fn take_userinfo(&mut self, url: &mut String) {
        if let Some([scheme, userinfo, rest]) =
            split_userinfo(url).filter(|parts| parts[1] != "***")
        {
            self.userinfo = Some(userinfo.into());
            let is_refused =
                |c: char| c.is_control() || c.is_whitespace() || c == '\\' || is_invisible(c);
            *url = [scheme, &stand_in(userinfo, is_refused), rest].concat();
        }
    }

    fn take_header(&mut self, name: &str, value: &mut String) {
        let stand_in = stand_in(value, |c| c.is_ascii_control() && c != '\t');
        self.headers.insert(name.into(), std::mem::replace(value, stand_in));
    }
}

impl<S: OneTenant> Admin<S> {
    /// The key that this transaction must seal with, if there is one.
    pub(super) async fn sealing_key(&self) -> Result<Option<&Key>, Error> {
        Ok(choose_key(&mut *self.link().await?, self.keys()?).await?)
    }

    /// Puts the real values in place of their stand-ins. This must follow in the transaction that has stored those.
    pub(super) async fn seal(
        &self,
        id: &EndpointId,
        withheld: Withheld,
        key: &Key,
    ) -> Result<(), Error> {
        let mut credentials = self.credentials(id).await?;
        credentials.secret = withheld.secret.or(credentials.secret);
        credentials.url_userinfo = withheld.userinfo.or(credentials.url_userinfo);
        credentials
            .headers
            .extend(withheld.headers.into_iter().map(|(name, value)| (name, Some(value))));
        // An older value that does not open stays as it is, and must not keep a new one from being set.
        credentials.seal(key, self.keys()?).ok();
        Ok(store(&mut *self.link().await?, &[credentials]).await?)
    }

    /// The secret as it was given. The audit trail notes that it was revealed.
    pub async fn reveal_secret(&self, id: &EndpointId) -> Result<String, Error> {
        let secret = self.credentials(id).await?.open_secret(self.keys()?)?;
        self.note("secret.reveal", Some(id.as_str()), json!({})).await?;
        Ok(secret)
    }

    async fn credentials(&self, id: &EndpointId) -> Result<Credentials, Error> {
        let row =
            self.endpoint_row(id, "@schema@.credentials_json(endpoint) AS credentials", "").await?;
        Ok(row.try_get::<_, Json<_>>("credentials")?.0)
    }
}
