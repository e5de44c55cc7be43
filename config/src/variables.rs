//! `${NAME}` and `${NAME:-default}`.

/// Characters of a private-use plane stand in for punctuation while YAML is parsed.
const MASK: u32 = 0x10_FE00;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum ExpansionError {
    #[error("the variable {0} is unset or empty: set it, or write ${{{0}:-default}}")]
    Unset(String),
    #[error(
        "a `${{` does not start ${{NAME}} or ${{NAME:-default}}: write `$${{` for the characters themselves"
    )]
    Malformed,
}

/// Reads what follows a `${`: the name, the default, and the length with the closing brace.
fn reference(text: &str) -> Option<(&str, Option<&str>, usize)> {
    let (name, rest) = text.split_at(
        text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|&end| end > 0)?,
    );
    match rest.strip_prefix(":-") {
        None => rest.starts_with('}').then_some((name, None, name.len() + 1)),
        Some(rest) => {
            let end = rest.find(['}', '\n', '{']).filter(|&end| rest[end..].starts_with('}'))?;
            Some((name, Some(&rest[..end]), name.len() + end + 3))
        }
    }
}

pub(crate) fn expand(
    mut text: &str,
    variable: &dyn Fn(&str) -> Option<String>,
) -> Result<String, ExpansionError> {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once("${") {
        expanded.push_str(before);
        if before.ends_with('$') {
            expanded.push('{');
            text = after;
            continue;
        }
        let (name, default, length) = reference(after).ok_or(ExpansionError::Malformed)?;
        let value = variable(name).filter(|value| !value.is_empty());
        expanded.push_str(
            value.as_deref().or(default).ok_or_else(|| ExpansionError::Unset(name.into()))?,
        );
        text = &after[length..];
    }
    Ok(expanded + text)
}

/// Hides references from YAML, to which the braces in `[${A}, ${B}]` would be syntax.
pub(crate) fn mask(mut text: &str) -> String {
    let hide = |c: char| {
        if "{}[],:#".contains(c) { char::from_u32(MASK + c as u32).unwrap_or(c) } else { c }
    };
    let mut masked = String::new();
    while let Some(start) = text.find("${") {
        let length = reference(&text[start + 2..]).map_or(1, |(.., length)| length + 2);
        masked.push_str(&text[..start]);
        masked.extend(text[start..start + length].chars().map(hide));
        text = &text[start + length..];
    }
    masked + text
}

pub(crate) fn unmask(text: &str) -> String {
    let reveal = |c: char| {
        (c as u32)
            .checked_sub(MASK)
            .filter(|&code| code < 128)
            .map_or(c, |code| char::from(code as u8))
    };
    text.chars().map(reveal).collect()
}
