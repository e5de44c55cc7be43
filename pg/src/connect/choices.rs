//! Some connection options take one of a few words. Each of them is read into an enum here.

use tokio_postgres::config::{ChannelBinding, SslNegotiation};

/// The value of an option that takes one of a few words.
pub(super) trait Choice: Copy + 'static {
    /// Each word that is allowed, with its meaning.
    const WORDS: &[(&str, Self)];
    /// The same words, as an error message lists them.
    const EXPECTED: &str;
    /// Whether the words may be written in any case.
    const IGNORES_CASE: bool = false;
}

/// The option `sslmode` says whether to encrypt, and how far to trust the server's certificate.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SslMode {
    /// Never encrypt.
    Disable,
    /// Encrypt only if the server refuses a plain connection.
    Allow,
    /// Encrypt if the server can.
    Prefer,
    /// Always encrypt.
    Require,
    /// Always encrypt, and check who issued the certificate.
    VerifyCa,
    /// Always encrypt, and check both the issuer and the host name.
    VerifyFull,
}

impl SslMode {
    pub(super) fn must_verify(self) -> bool {
        matches!(self, Self::VerifyCa | Self::VerifyFull)
    }
}

impl Choice for SslMode {
    const WORDS: &[(&str, Self)] = &[
        ("disable", Self::Disable),
        ("allow", Self::Allow),
        ("prefer", Self::Prefer),
        ("require", Self::Require),
        ("verify-ca", Self::VerifyCa),
        ("verify-full", Self::VerifyFull),
    ];
    const EXPECTED: &str = "disable, allow, prefer, require, verify-ca or verify-full";
}

/// The option `sslcertmode` says whether the client may show a certificate of its own.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SslCertMode {
    Disable,
    Allow,
}

impl Choice for SslCertMode {
    const WORDS: &[(&str, Self)] = &[("disable", Self::Disable), ("allow", Self::Allow)];
    const EXPECTED: &str = "disable or allow";
}

/// The options `ssl_min_protocol_version` and `ssl_max_protocol_version` each name one of these.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum TlsVersion {
    V1_0,
    V1_1,
    V1_2,
    V1_3,
}

impl Choice for TlsVersion {
    const WORDS: &[(&str, Self)] = &[
        ("TLSv1", Self::V1_0),
        ("TLSv1.1", Self::V1_1),
        ("TLSv1.2", Self::V1_2),
        ("TLSv1.3", Self::V1_3),
    ];
    const EXPECTED: &str = "TLSv1, TLSv1.1, TLSv1.2 or TLSv1.3";
    const IGNORES_CASE: bool = true;
}

/// The option `load_balance_hosts` says in which order the hosts are tried.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum HostOrder {
    AsWritten,
    Random,
}

impl Choice for HostOrder {
    const WORDS: &[(&str, Self)] = &[("disable", Self::AsWritten), ("random", Self::Random)];
    const EXPECTED: &str = "disable or random";
}

/// The option `target_session_attrs` says which kind of server will do. The engine must write, so
/// the words that ask for a standby are left out.
#[derive(Clone, Copy)]
pub(super) enum ServerKind {
    Any,
    ReadWrite,
    Primary,
}

impl Choice for ServerKind {
    const WORDS: &[(&str, Self)] =
        &[("any", Self::Any), ("read-write", Self::ReadWrite), ("primary", Self::Primary)];
    const EXPECTED: &str = "any, read-write or primary";
}

impl Choice for ChannelBinding {
    const WORDS: &[(&str, Self)] =
        &[("disable", Self::Disable), ("prefer", Self::Prefer), ("require", Self::Require)];
    const EXPECTED: &str = "disable, prefer or require";
}

impl Choice for SslNegotiation {
    const WORDS: &[(&str, Self)] = &[("postgres", Self::Postgres), ("direct", Self::Direct)];
    const EXPECTED: &str = "postgres or direct";
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_lists_its_words<T: Choice>() {
        let words: Vec<_> = T::WORDS.iter().map(|(word, _)| *word).collect();
        assert_eq!(T::EXPECTED.replace(" or ", ", "), words.join(", "));
    }

    #[test]
    fn each_error_lists_the_words_that_are_allowed() {
        assert_lists_its_words::<SslMode>();
        assert_lists_its_words::<SslCertMode>();
        assert_lists_its_words::<TlsVersion>();
        assert_lists_its_words::<HostOrder>();
        assert_lists_its_words::<ServerKind>();
        assert_lists_its_words::<ChannelBinding>();
        assert_lists_its_words::<SslNegotiation>();
    }
}
