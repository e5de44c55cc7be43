//! These functions put users' text safely into SQL, in the places where a parameter cannot go.

/// Quotes a name as an identifier.
pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Quotes text as a string literal. The literal reads the same under any
/// `standard_conforming_strings`, and holds no `@` that a template could take for a placeholder.
pub fn literal(text: &str) -> String {
    let escaped = text.replace('\\', r"\\").replace('@', r"\x40").replace('\'', "''");
    if escaped.contains('\\') { format!("E'{escaped}'") } else { format!("'{escaped}'") }
}

/// Quotes text with dollars, under a tag that the text does not hold.
pub fn dollar_quoted(text: &str) -> String {
    let mut tag = String::from("$sql");
    while text.contains(&tag) {
        tag.push('_');
    }
    format!("{tag}${text}{tag}$")
}

/// Writes the items as a `text[]`.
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
        if let Some((value, remainder)) = placeholder(after, values) {
            filled.push_str(value);
            rest = remainder;
        } else {
            filled.push('@');
            rest = after;
        }
    }
    filled + rest
}

/// If `text` starts with a key and its closing `@`, returns the key's value and the text after it.
fn placeholder<'a>(text: &'a str, values: &[(&str, &'a str)]) -> Option<(&'a str, &'a str)> {
    for &(key, value) in values {
        if let Some(after_key) = text.strip_prefix(key)
            && let Some(remainder) = after_key.strip_prefix('@')
        {
            return Some((value, remainder));
        }
    }
    None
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
