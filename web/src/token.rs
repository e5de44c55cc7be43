//! The tokens in `GRAPHPG_CONSOLE_TOKEN` and `GRAPHPG_API_TOKEN` must be too long to guess.

const SHORTEST: usize = 32;

#[derive(Debug, thiserror::Error)]
#[error("{0} is shorter than {SHORTEST} characters: make one with `graphpg-events secret`")]
pub struct ShortToken(pub(crate) &'static str);

/// `name` says in the error which token it is.
pub(crate) fn check_length(name: &'static str, token: &str) -> Result<(), ShortToken> {
    if token.chars().count() < SHORTEST { Err(ShortToken(name)) } else { Ok(()) }
}
