//! An endpoint's secrets, headers' values and URL password, as its row has them. Each is either in the clear or sealed.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use serde::{Deserialize, Serialize};

use crate::keys::{Key, Keys, OpenError};

/// The fields are columns of the table `endpoint`. They hold secrets, so it has no `Debug`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Credentials {
    pub id: String,
    pub secret: Option<String>,
    is_unprefixed: Option<bool>,
    pub url_userinfo: Option<String>,
    pub headers: BTreeMap<String, Option<String>>,
    retired_secrets: Vec<Retired>,
    sealed: Sealed,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Sealed {
    secret: Option<String>,
    /// Set if the secret is valid only for an endpoint with a `signature`, which SQL can no longer find out.
    needs_signature: Option<bool>,
    userinfo: Option<String>,
    headers: BTreeMap<String, Option<String>>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Retired {
    secret: Option<String>,
    sealed: Option<String>,
    until: String,
    is_unprefixed: Option<bool>,
}

/// What the requests to an endpoint need.
pub struct Opened {
    pub url: String,
    pub headers: BTreeMap<String, String>,
    /// The newest comes first.
    pub secrets: Vec<String>,
    /// The same as their user spelled them, which is what a signature scheme takes for its keys.
    pub secrets_as_given: Vec<String>,
}

/// The two places of one value. What is in the clear is the newer, if both are there.
struct Slot<'a> {
    /// The endpoint and the kind of value, to which a sealed one is bound.
    context: String,
    clear: &'a mut Option<String>,
    sealed: &'a mut Option<String>,
}

impl Slot<'_> {
    fn unseal(&mut self, keys: &Keys) -> Result<(), OpenError> {
        if let (None, Some(sealed)) = (&self.clear, &self.sealed) {
            *self.clear = Some(keys.open(&self.context, sealed)?);
        }
        *self.sealed = None;
        Ok(())
    }

    fn seal(&mut self, key: &Key, keys: &Keys) -> Result<(), OpenError> {
        if self.clear.is_some() || !self.sealed.as_ref().is_some_and(|text| key.has_sealed(text)) {
            self.unseal(keys)?;
            *self.sealed = self.clear.take().map(|text| key.seal(&self.context, text));
        }
        Ok(())
    }
}

impl Credentials {
    /// Seals every value with `key`. One that `keys` cannot open stays as it is, and is the error.
    pub fn seal(&mut self, key: &Key, keys: &Keys) -> Result<(), OpenError> {
        if let Some(secret) = &self.secret {
            self.sealed.needs_signature = (!is_standard_secret(secret)).then_some(true);
        }
        self.change_each(|mut slot| slot.seal(key, keys))
    }

    /// Puts every value in the clear. One that `keys` cannot open stays as it is, and is the error.
    pub fn unseal(&mut self, keys: &Keys) -> Result<(), OpenError> {
        self.change_each(|mut slot| slot.unseal(keys))
    }

    /// `url` is the endpoint's, with `***` in place of any user and password.
    pub fn open(mut self, url: &str, keys: &Keys) -> Result<Opened, OpenError> {
        self.unseal(keys)?;
        let url = match split_userinfo(url).zip(self.url_userinfo) {
            Some(([scheme, _, rest], userinfo)) => [scheme, &userinfo, rest].concat(),
            None => url.into(),
        };
        let mut opened = Opened {
            url,
            headers: BTreeMap::new(),
            secrets: Vec::new(),
            secrets_as_given: Vec::new(),
        };
        for (name, value) in self.headers {
            opened.headers.insert(name, value.ok_or(OpenError::Damaged)?);
        }
        let retired = self.retired_secrets.into_iter().map(|old| (old.secret, old.is_unprefixed));
        for (secret, is_unprefixed) in
            [(self.secret, self.is_unprefixed)].into_iter().chain(retired)
        {
            let secret = secret.ok_or(OpenError::Damaged)?;
            opened.secrets_as_given.push(as_given(&secret, is_unprefixed));
            opened.secrets.push(secret);
        }
        Ok(opened)
    }

    /// The newest secret as its user spelled it, whether or not the other values open.
    pub fn open_secret(mut self, keys: &Keys) -> Result<String, OpenError> {
        let context = format!("{} secret", self.id);
        Slot { context, clear: &mut self.secret, sealed: &mut self.sealed.secret }.unseal(keys)?;
        Ok(as_given(&self.secret.ok_or(OpenError::Damaged)?, self.is_unprefixed))
    }

    /// Goes on after an error, and returns the first.
    fn change_each(
        &mut self,
        change: impl Fn(Slot<'_>) -> Result<(), OpenError>,
    ) -> Result<(), OpenError> {
        let mut first_error = None;
        let mut visit = |kind: &str, clear: &mut Option<String>, sealed: &mut Option<String>| {
            if let Err(error) =
                change(Slot { context: format!("{} {kind}", self.id), clear, sealed })
            {
                first_error.get_or_insert(error);
            }
        };
        visit("secret", &mut self.secret, &mut self.sealed.secret);
        // A rotation needs no key, so it retires a secret as that is sealed.
        for retired in &mut self.retired_secrets {
            visit("secret", &mut retired.secret, &mut retired.sealed);
        }
        visit("userinfo", &mut self.url_userinfo, &mut self.sealed.userinfo);
        for (name, value) in &mut self.headers {
            visit(
                &format!("header {name}"),
                value,
                self.sealed.headers.entry(name.clone()).or_default(),
            );
        }
        first_error.map_or(Ok(()), Err)
    }
}

fn as_given(secret: &str, is_unprefixed: Option<bool>) -> String {
    secret.strip_prefix("whsec_").filter(|_| is_unprefixed == Some(true)).unwrap_or(secret).into()
}

/// Splits a URL around its user and password, if it has any.
pub fn split_userinfo(url: &str) -> Option<[&str; 3]> {
    let (scheme, rest) = url.split_at(url.find("//")? + 2);
    let (userinfo, rest) = rest.split_at(rest.split(['/', '?', '#']).next()?.rfind('@')?);
    Some([scheme, userinfo, rest])
}

/// Whether an endpoint with no `signature` can have this secret. The SQL function `secret_flaw` says why not.
pub fn is_standard_secret(secret: &str) -> bool {
    let is_marked = ["whpk_", "whsk_", "whpk1_", "whsk1_", "v1,", "v1a,"]
        .iter()
        .any(|mark| secret.starts_with(mark));
    let key_bytes = match secret.strip_prefix("whsec_") {
        Some(key) => {
            STANDARD.decode(key).or(STANDARD_NO_PAD.decode(key)).map_or(0, |key| key.len())
        }
        None if is_marked || secret.contains("whsec_") => 0,
        None => secret.len(),
    };
    (24..=75).contains(&key_bytes)
}

/// Whether a secret is too short for an endpoint that fetches. The SQL function of this name says the same.
pub fn is_short_secret(secret: &str) -> bool {
    let encoded = secret.strip_prefix("whsec_").map(|key| key.trim_end_matches('='));
    encoded.map_or(secret.len(), |key| key.len() * 3 / 4) < 24
}

#[cfg(test)]
mod tests {
    use super::*;

    const URL: &str = "https://***@example.com/a@b";

    fn keys(letters: &[&str]) -> Keys {
        Keys(letters.iter().map(|letter| letter.repeat(32).parse().unwrap()).collect())
    }

    fn sealed(id: &str, keys: &Keys) -> Credentials {
        let mut credentials = Credentials {
            id: id.into(),
            secret: Some("the secret".into()),
            url_userinfo: Some("user:pass".into()),
            headers: [("a", "1"), ("A", "2")]
                .map(|(name, value)| (name.into(), Some(value.into())))
                .into(),
            ..Credentials::default()
        };
        credentials.seal(&keys.0[0], keys).unwrap();
        credentials
    }

    #[test]
    fn any_of_the_keys_opens_what_it_has_sealed() {
        let credentials = sealed("ep_1", &keys(&["a"]));
        let opened = credentials.clone().open(URL, &keys(&["b", "a"])).unwrap();
        assert_eq!(opened.url, "https://user:pass@example.com/a@b");
        assert_eq!(Vec::from_iter(opened.headers.into_values()), ["2", "1"]);
        assert_eq!(opened.secrets, ["the secret"]);
        let missing = OpenError::MissingKey(keys(&["a"]).ids().remove(0));
        assert_eq!(credentials.open(URL, &keys(&["b"])).err(), Some(missing));
    }

    #[test]
    fn a_value_opens_only_in_its_own_place() {
        let keys = keys(&["a"]);
        let own = sealed("ep_1", &keys);
        let copies: [fn(&mut Sealed, Sealed); 4] = [
            |own, other| own.secret = other.secret,
            |own, _| own.userinfo = own.secret.clone(),
            |own, _| _ = own.headers.insert("a".into(), own.secret.clone()),
            |own, _| _ = own.headers.insert("a".into(), own.headers["A"].clone()),
        ];
        for copy in copies {
            let mut changed = own.clone();
            copy(&mut changed.sealed, sealed("ep_2", &keys).sealed);
            assert_eq!(changed.open(URL, &keys).err(), Some(OpenError::Damaged));
        }
    }

    #[test]
    fn what_cannot_be_opened_stays_and_the_rest_is_sealed() {
        let (old, new) = (keys(&["a"]), keys(&["b"]));
        let mut credentials = sealed("ep_1", &old);
        credentials.secret = Some("rotated".into());
        assert!(credentials.seal(&new.0[0], &new).is_err());
        assert!(credentials.secret.is_none());
        assert_eq!(credentials.clone().open_secret(&new).unwrap(), "rotated");
        assert_eq!(credentials.open(URL, &keys(&["a", "b"])).unwrap().headers["a"], "1");
    }
}
