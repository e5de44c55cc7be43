//! The tokens that open the console or the API, from the file and from a variable.

use graphpg_events_config::{NamedToken, SHORTEST_TOKEN};
use secrecy::ExposeSecret;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

#[derive(Debug, thiserror::Error)]
#[error("{0} is shorter than {SHORTEST_TOKEN} characters: make one with `graphpg-events secret`")]
pub struct ShortToken(&'static str);

/// Each token has its hash beside it, which is compared in constant time whatever its length.
pub(crate) struct Tokens<T>(Vec<([u8; 32], NamedToken<T>)>);

impl<T: Clone> Tokens<T> {
    pub(crate) fn of_file(tokens: &[NamedToken<T>]) -> Self {
        Self(
            tokens
                .iter()
                .map(|one| (Sha256::digest(one.token.expose_secret()).into(), one.clone()))
                .collect(),
        )
    }

    /// Adds a token from a variable. `place` says in the error where that is.
    pub(crate) fn add(
        &mut self,
        place: &'static str,
        name: &str,
        token: &str,
        grant: T,
    ) -> Result<(), ShortToken> {
        if token.chars().count() < SHORTEST_TOKEN {
            return Err(ShortToken(place));
        }
        self.0.push((
            Sha256::digest(token).into(),
            NamedToken { name: name.into(), token: token.into(), grant },
        ));
        Ok(())
    }

    pub(crate) fn find(&self, token: &str) -> Option<&NamedToken<T>> {
        let hash = Sha256::digest(token);
        self.0.iter().find(|(known, _)| known.ct_eq(&hash[..]).into()).map(|(_, found)| found)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &NamedToken<T>> {
        self.0.iter().map(|(_, token)| token)
    }
}
