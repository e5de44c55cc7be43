//! Putting users' text into SQL where a parameter cannot go.

/// A quoted identifier.
pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A string literal that reads the same under any `standard_conforming_strings`, and that holds no
/// `@` for a template to take as its own.
pub fn literal(text: &str) -> String {
    let escaped = text.replace('\\', r"\\").replace('@', r"\x40").replace('\'', "''");
    format!("{}'{escaped}'", if escaped.contains('\\') { "E" } else { "" })
}

/// A dollar-quoted string, under a tag that the text does not hold.
pub fn dollar_quoted(text: &str) -> String {
    let mut tag = String::from("$sql");
    while text.contains(&tag) {
        tag.push('_');
    }
    format!("{tag}${text}{tag}$")
}

/// A `text[]`.
pub fn text_array(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| literal(item.as_ref())).collect();
    format!("ARRAY[{}]::text[]", items.join(", "))
}

/// Replaces each `@key@` of a template in one pass, so that a value is never read as a template.
pub fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut filled = String::with_capacity(template.len());
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('@') {
        filled.push_str(before);
        let found = values
            .iter()
            .find_map(|(key, value)| Some((*value, after.strip_prefix(key)?.strip_prefix('@')?)));
        let (value, remainder) = found.unwrap_or(("@", after));
        filled.push_str(value);
        rest = remainder;
    }
    filled + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_end_its_quotes() {
        assert_eq!(identifier(r#"a"b"#), r#""a""b""#);
        assert_eq!(literal("plain"), "'plain'");
        assert_eq!(literal(r"it's \ @a"), r"E'it''s \\ \x40a'");
        assert_eq!(dollar_quoted("$sql"), "$sql_$$sql$sql_$");
    }

    #[test]
    fn values_are_not_filled_again() {
        assert_eq!(fill("@a@ @> @b@", &[("a", "@b@"), ("b", "2")]), "@b@ @> 2");
    }
}
