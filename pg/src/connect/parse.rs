//! A connection string is split into keys and values here. It can be a URL such as
//! `postgres://user@host/shop`, keywords such as `host=db dbname=shop`, or just a database's name.

use percent_encoding::percent_decode_str;

use super::error::TargetError::{self, Malformed};
use super::orm;
use super::pairs::Pairs;

pub(super) fn pairs(text: &str) -> Result<Pairs, TargetError> {
    let text = text.trim();
    if let Some((scheme, rest)) = text.split_once("://")
        && orm::is_postgres(scheme)
    {
        return url(rest, scheme.contains('+'));
    }
    let (first_key, _) = split_or_all(text, '=');
    if first_key.contains("://") {
        Err(Malformed("a URL must start with postgres:// or postgresql://"))
    } else if text.contains('=') {
        keywords(text)
    } else {
        Ok(vec![("dbname".into(), text.into())])
    }
}

/// Reads `user:password@host:port,host:port/dbname?key=value`, in which every part is optional.
///
/// The `url` crate cannot read this form, which allows several hosts, no host, and a directory as
/// the host.
fn url(text: &str, names_driver: bool) -> Result<Pairs, TargetError> {
    let (credentials, rest) = match text.split_once('@') {
        Some((credentials, rest)) if !credentials.contains('/') => (credentials, rest),
        _ => ("", text),
    };
    let (user, password) = split_or_all(credentials, ':');
    let (rest, query) = split_or_all(rest, '?');
    let (addresses, dbname) = split_or_all(rest, '/');
    if addresses.contains('@') {
        return Err(Malformed("it has more than one @; write one in a password as %40"));
    }
    let (hosts, ports): (Vec<_>, Vec<_>) = addresses.split(',').map(host_and_port).unzip();

    let parts = [
        ("user", user),
        ("password", password),
        ("host", &hosts.join(",")),
        ("port", &ports.join(",")),
        ("dbname", dbname),
    ];
    let mut pairs = Pairs::new();
    for (key, value) in parts {
        if !value.is_empty() {
            pairs.push((key.into(), decode(value)?));
        }
    }
    // SQLAlchemy reads a plus sign as a space, and libpq does not.
    let query = if names_driver { &query.replace('+', " ") } else { query };
    pairs.extend(orm::translate(&parameters(query)?, names_driver)?);
    Ok(pairs)
}

/// Splits `host:port`. An IPv6 address has colons of its own, so it is written in brackets.
fn host_and_port(address: &str) -> (&str, &str) {
    if let Some(bracketed) = address.strip_prefix('[')
        && let Some((host, port)) = bracketed.split_once(']')
    {
        return (host, port.trim_start_matches(':'));
    }
    split_or_all(address, ':')
}

/// Reads what follows the `?` of a URL.
fn parameters(query: &str) -> Result<Pairs, TargetError> {
    let mut pairs = Pairs::new();
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        let Some((key, value)) = parameter.split_once('=') else {
            return Err(Malformed("a parameter after ? has no ="));
        };
        pairs.push((decode(key)?, decode(value)?));
    }
    Ok(pairs)
}

fn decode(text: &str) -> Result<String, TargetError> {
    match percent_decode_str(text).decode_utf8() {
        Ok(decoded) => Ok(decoded.into()),
        Err(_) => Err(Malformed("a percent-encoded part is not UTF-8")),
    }
}

/// Splits at the first separator. If there is none, all of the text is the first part.
fn split_or_all(text: &str, separator: char) -> (&str, &str) {
    text.split_once(separator).unwrap_or((text, ""))
}

/// Reads `key=value key='a value'`.
fn keywords(mut rest: &str) -> Result<Pairs, TargetError> {
    let mut pairs = Pairs::new();
    while !rest.is_empty() {
        let Some((key, after_key)) = rest.split_once('=') else {
            return Err(Malformed("a word has no =; put a value with spaces in 'quotes'"));
        };
        let (value, after_value) = keyword_value(after_key.trim_start())?;
        pairs.push((key.trim().into(), value));
        rest = after_value.trim_start();
    }
    Ok(pairs)
}

/// Reads the value at the start of `text`, and returns it with the text that follows. A value ends
/// at its closing quote, or at a space if it is not quoted. A backslash escapes any character.
fn keyword_value(text: &str) -> Result<(String, &str), TargetError> {
    let is_quoted = text.starts_with('\'');
    let mut characters = text.strip_prefix('\'').unwrap_or(text).chars();
    let mut value = String::new();
    loop {
        match characters.next() {
            Some('\\') => value.extend(characters.next()),
            Some('\'') if is_quoted => break,
            Some(character) if character.is_whitespace() && !is_quoted => break,
            Some(character) => value.push(character),
            None if is_quoted => return Err(Malformed("a quote is not closed")),
            None => break,
        }
    }
    Ok((value, characters.as_str()))
}

#[cfg(test)]
mod tests {
    fn read(text: &str) -> String {
        let pairs = super::pairs(text).unwrap();
        pairs.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join("|")
    }

    #[test]
    fn urls() {
        assert_eq!(
            read("postgres://a.b:p%40s+s@h:1/d"),
            "user=a.b|password=p@s+s|host=h|port=1|dbname=d"
        );
        assert_eq!(
            read("postgresql://[::1]:1,h/d?ssl=true"),
            "host=::1,h|port=1,|dbname=d|sslmode=require"
        );
        assert_eq!(read("postgres://%2Frun%2Fpg/d"), "host=/run/pg|dbname=d");
        assert_eq!(
            read("postgres:///d?host=/run&options=-c%20a%3Db"),
            "dbname=d|host=/run|options=-c a=b"
        );
    }

    #[test]
    fn only_sqlalchemy_lists_hosts_by_repeating_the_parameter() {
        assert_eq!(read("postgres://?host=a&host=b"), "host=a|host=b");
        assert_eq!(read("postgres://?host=::1"), "host=::1");
        assert!(read("postgresql+psycopg://?host=a&host=b").ends_with("|host=a,b"));
        assert!(read("postgresql://?host=a:1&host=b").ends_with("|port=1,|host=a,b"));
    }

    #[test]
    fn no_search_path_is_sent_that_a_pooler_would_refuse() {
        assert_eq!(read("postgres://?schema=public"), "");
        assert_eq!(read("postgres://?schema=shop&pgbouncer=true"), "");
    }

    #[test]
    fn keywords() {
        assert_eq!(read(r"host = h password='a \'b' user=x\ y"), "host=h|password=a 'b|user=x y");
        assert_eq!(read("shop"), "dbname=shop");
    }

    #[test]
    fn errors_do_not_repeat_the_string() {
        for text in [
            "mysql://u:hunter2@h",
            "password='hunter2",
            "password=a hunter2",
            "postgres://u:a@hunter2@h",
        ] {
            assert!(!super::pairs(text).unwrap_err().to_string().contains("hunter2"));
        }
    }
}
