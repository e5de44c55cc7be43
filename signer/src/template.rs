//! Text with placeholders, such as `t={timestamp},v1={hex}`.

/// Text whose placeholders are of the type `P`. `{{` and `}}` stand for the braces themselves.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Template<P>(Vec<Part<P>>);

/// A piece of a [`Template`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Part<P> {
    /// This stays as it is.
    Text(String),
    /// This is filled in for each request.
    Placeholder(P),
}

/// Why a text is not a [`Template`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TemplateError {
    /// A word in braces is not among the placeholders.
    #[error("{{{name}}} is not a placeholder here: use {known}")]
    Unknown {
        /// The word.
        name: String,
        /// The placeholders, as a list for people.
        known: String,
    },
    /// A brace is not followed by a word and a closing brace.
    #[error("a {{ starts no placeholder: close it, or write {{{{ for the brace itself")]
    StrayBrace,
}

impl<P: Copy + PartialEq> Template<P> {
    /// Reads a text that may have the `known` placeholders, which are named without their braces.
    pub fn parse(text: &str, known: &[(&str, P)]) -> Result<Self, TemplateError> {
        let mut template = Self(Vec::new());
        let mut rest = text;
        while let Some(first) = rest.chars().next() {
            if rest.starts_with("{{") || rest.starts_with("}}") {
                template.push(first);
                rest = &rest[2..];
            } else if first == '{' {
                let (name, after) = rest[1..].split_once('}').ok_or(TemplateError::StrayBrace)?;
                template.0.push(Part::Placeholder(placeholder(name, known)?));
                rest = after;
            } else {
                template.push(first);
                rest = &rest[first.len_utf8()..];
            }
        }
        Ok(template)
    }

    /// The pieces, in order.
    pub fn parts(&self) -> &[Part<P>] {
        &self.0
    }

    /// Whether this placeholder is in it.
    pub fn has(&self, placeholder: P) -> bool {
        self.0.contains(&Part::Placeholder(placeholder))
    }

    fn push(&mut self, letter: char) {
        match self.0.last_mut() {
            Some(Part::Text(text)) => text.push(letter),
            _ => self.0.push(Part::Text(letter.into())),
        }
    }
}

fn placeholder<P: Copy>(name: &str, known: &[(&str, P)]) -> Result<P, TemplateError> {
    if let Some((_, placeholder)) = known.iter().find(|(known, _)| *known == name) {
        return Ok(*placeholder);
    }
    // Only a word is repeated in the error, because the text may be a credential.
    if name.len() > 20 || !name.chars().all(|c| c.is_ascii_alphabetic() || c == '_') {
        return Err(TemplateError::StrayBrace);
    }
    let known = Vec::from_iter(known.iter().map(|(name, _)| format!("{{{name}}}")));
    Err(TemplateError::Unknown { name: name.into(), known: known.join(", ") })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Template<u8>, TemplateError> {
        Template::parse(text, &[("a", 1), ("b", 2)])
    }

    #[test]
    fn doubled_braces_are_text() {
        let (start, end) = (Part::Text("{\"é\":".into()), Part::Text("}".into()));
        assert_eq!(
            parse("{{\"é\":{a}{b}}}").unwrap().parts(),
            [start, Part::Placeholder(1), Part::Placeholder(2), end]
        );
    }

    #[test]
    fn a_mistaken_placeholder_is_refused() {
        assert_eq!(
            parse("{c}").unwrap_err().to_string(),
            "{c} is not a placeholder here: use {a}, {b}"
        );
        for text in ["{", "{a", "{a,{b}", "{ a }", "{hunter2}"] {
            assert_eq!(parse(text), Err(TemplateError::StrayBrace), "{text}");
        }
    }
}
