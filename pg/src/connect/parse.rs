//! The two forms of a connection string, read into keys and values.

use percent_encoding::percent_decode_str;

use super::TargetError::{self, Malformed};

type Pairs = Vec<(String, String)>;

pub(super) fn pairs(text: &str) -> Result<Pairs, TargetError> {
    let text = text.trim();
    match ["postgresql://", "postgres://"].iter().find_map(|scheme| text.strip_prefix(scheme)) {
        Some(rest) => url(rest),
        None if text.contains('=')
            && !text.split('=').next().is_some_and(|key| key.contains("://")) =>
        {
            keywords(text)
        }
        None if text.contains("://") => {
            Err(Malformed("a URL must start with postgres:// or postgresql://"))
        }
        None => Ok(vec![("dbname".into(), text.into())]),
    }
}

/// Not the `url` crate: this form allows several hosts, no host, and a directory as the host.
fn url(text: &str) -> Result<Pairs, TargetError> {
    let decode = |text: &str| {
        let decoded = percent_decode_str(text).decode_utf8();
        decoded.map(String::from).or(Err(Malformed("a percent-encoded part is not UTF-8")))
    };
    let (credentials, rest) = match text.find(['@', '/']) {
        Some(at) if text[at..].starts_with('@') => (&text[..at], &text[at + 1..]),
        _ => ("", text),
    };
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (addresses, dbname) = rest.split_once('/').unwrap_or((rest, ""));
    if addresses.contains('@') {
        return Err(Malformed("it has more than one @; write one in a password as %40"));
    }
    let (hosts, ports): (Vec<_>, Vec<_>) = addresses
        .split(',')
        .map(|address| {
            match address.strip_prefix('[').and_then(|address| address.split_once(']')) {
                Some((host, port)) => (host, port.trim_start_matches(':')),
                None => address.split_once(':').unwrap_or((address, "")),
            }
        })
        .unzip();

    let parts = [
        ("user", user),
        ("password", password),
        ("host", &hosts.join(",")),
        ("port", &ports.join(",")),
        ("dbname", dbname),
    ];
    let mut pairs = Pairs::new();
    for (key, value) in parts.into_iter().filter(|(_, value)| !value.is_empty()) {
        pairs.push((key.into(), decode(value)?));
    }
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        pairs.push(
            match parameter.split_once('=').ok_or(Malformed("a parameter after ? has no ="))? {
                ("ssl", "true") => ("sslmode".into(), "require".into()),
                (key, value) => (decode(key)?, decode(value)?),
            },
        );
    }
    Ok(pairs)
}

fn keywords(mut rest: &str) -> Result<Pairs, TargetError> {
    let mut pairs = Pairs::new();
    while !rest.is_empty() {
        let (key, after) = rest
            .split_once('=')
            .ok_or(Malformed("a word has no =; put a value with spaces in 'quotes'"))?;
        let after = after.trim_start();
        let quoted = after.starts_with('\'');
        let mut characters = after[usize::from(quoted)..].chars();
        let mut value = String::new();
        loop {
            match characters.next() {
                Some('\\') => value.extend(characters.next()),
                Some('\'') if quoted => break,
                Some(character) if quoted || !character.is_whitespace() => value.push(character),
                None if quoted => return Err(Malformed("a quote is not closed")),
                _ => break,
            }
        }
        pairs.push((key.trim().into(), value));
        rest = characters.as_str().trim_start();
    }
    Ok(pairs)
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
