//! This writes the code that verifies a signature scheme, in several languages.
//!
//! Each language has one example, which fits any scheme. In it, `<name>` is filled in from the scheme, and a line
//! that starts with `name?` is kept only if the scheme has that.

use graphpg_events_signer::{Algorithm, Part, Scheme, Sent, Signed};

struct Language {
    name: &'static str,
    example: &'static str,
    /// What joins two strings.
    plus: &'static str,
    /// What starts a variable's name.
    sigil: &'static str,
    /// The characters that need a backslash in a string, beside the quote and the backslash.
    escaped: &'static str,
    body: &'static str,
    hex: &'static str,
    base64: &'static str,
}

const LANGUAGES: [Language; 6] = [
    Language {
        name: "JavaScript",
        example: include_str!("scheme_examples/javascript.txt"),
        plus: " + ",
        sigil: "",
        escaped: "",
        body: "rawBody",
        hex: r#"digest.toString("hex")"#,
        base64: r#"digest.toString("base64")"#,
    },
    Language {
        name: "Python",
        example: include_str!("scheme_examples/python.txt"),
        plus: " + ",
        sigil: "",
        escaped: "",
        body: "raw_body",
        hex: "digest.hex()",
        base64: "base64.b64encode(digest).decode()",
    },
    Language {
        name: "Go",
        example: include_str!("scheme_examples/go.txt"),
        plus: " + ",
        sigil: "",
        escaped: "",
        body: "string(rawBody)",
        hex: "hex.EncodeToString(digest)",
        base64: "base64.StdEncoding.EncodeToString(digest)",
    },
    Language {
        name: "Ruby",
        example: include_str!("scheme_examples/ruby.txt"),
        plus: " + ",
        sigil: "",
        escaped: "#",
        body: "raw_body",
        hex: r#"digest.unpack1("H*")"#,
        base64: r#"[digest].pack("m0")"#,
    },
    Language {
        name: "PHP",
        example: include_str!("scheme_examples/php.txt"),
        plus: " . ",
        sigil: "$",
        escaped: "$",
        body: "$rawBody",
        hex: "bin2hex($digest)",
        base64: "base64_encode($digest)",
    },
    Language {
        name: "Any other language",
        example: include_str!("scheme_examples/other.txt"),
        plus: " + ",
        sigil: "",
        escaped: "",
        body: "raw_body",
        hex: "lowercase_hex(digest)",
        base64: "base64_encode(digest)",
    },
];

/// Each language's name and code.
pub(super) fn examples(scheme: &Scheme) -> Vec<(&'static str, String)> {
    LANGUAGES.iter().map(|language| (language.name, language.example(scheme))).collect()
}

impl Language {
    fn example(&self, scheme: &Scheme) -> String {
        let mut lines = Vec::new();
        for line in self.example.lines() {
            match line.split_once('?').and_then(|(name, rest)| Some((has(scheme, name)?, rest))) {
                Some((true, rest)) => lines.push(self.filled(rest, scheme)),
                Some((false, _)) => {}
                None => lines.push(self.filled(line, scheme)),
            }
        }
        lines.join("\n")
    }

    /// A line has at most one gap, so nothing that is filled in is taken for another.
    fn filled(&self, line: &str, scheme: &Scheme) -> String {
        let algorithm = match scheme.algorithm() {
            Algorithm::Sha1 => "sha1",
            Algorithm::Sha256 => "sha256",
            Algorithm::Sha512 => "sha512",
        };
        let timestamp_header = scheme.timestamp_header().unwrap_or("webhook-timestamp");
        let gaps = [
            ("<algorithm>", algorithm.into()),
            ("<header>", self.quoted(&scheme.header().to_ascii_lowercase())),
            ("<timestamp header>", self.quoted(&timestamp_header.to_ascii_lowercase())),
            ("<signed parts>", self.signed(scheme).join(", ")),
            ("<signed>", self.signed(scheme).join(self.plus)),
            ("<expected>", self.expected(scheme).join(self.plus)),
        ];
        match gaps.iter().find(|(gap, _)| line.contains(gap)) {
            Some((gap, text)) => line.replace(gap, text),
            None => line.into(),
        }
    }

    fn signed(&self, scheme: &Scheme) -> Vec<String> {
        let expression = |part: &Part<Signed>| match part {
            Part::Text(text) => self.quoted(text),
            Part::Placeholder(Signed::Id) => format!("{}id", self.sigil),
            Part::Placeholder(Signed::Timestamp) => format!("{}timestamp", self.sigil),
            Part::Placeholder(Signed::Body) => self.body.into(),
        };
        scheme.signed().parts().iter().map(expression).collect()
    }

    /// The header's value, or the entry that it must have if it is a list.
    fn expected(&self, scheme: &Scheme) -> Vec<String> {
        if let Some(prefix) = scheme.entry_prefix() {
            return vec![self.quoted(prefix), self.hex.into()];
        }
        let expression = |part: &Part<Sent>| match part {
            Part::Text(text) => self.quoted(text),
            Part::Placeholder(Sent::Id) => format!("{}id", self.sigil),
            Part::Placeholder(Sent::Timestamp) => format!("{}timestamp", self.sigil),
            Part::Placeholder(Sent::Hex) => self.hex.into(),
            Part::Placeholder(Sent::Base64) => self.base64.into(),
        };
        scheme.value().parts().iter().map(expression).collect()
    }

    fn quoted(&self, text: &str) -> String {
        let mut literal = String::from('"');
        for letter in text.chars() {
            if letter == '\n' {
                literal.push_str("\\n");
            } else if letter.is_ascii_control() {
                literal.push_str(&format!("\\x{:02x}", u32::from(letter)));
            } else if letter == '"' || letter == '\\' || self.escaped.contains(letter) {
                literal.extend(['\\', letter]);
            } else {
                literal.push(letter);
            }
        }
        literal + "\""
    }
}

/// Whether the scheme has what a line's condition names, unless that is no condition.
fn has(scheme: &Scheme, condition: &str) -> Option<bool> {
    let (signed, value) = (scheme.signed(), scheme.value());
    match condition {
        "id" => Some(signed.has(Signed::Id) || value.has(Sent::Id)),
        "timestamp" => Some(signed.has(Signed::Timestamp) || value.has(Sent::Timestamp)),
        "hex" => Some(value.has(Sent::Hex)),
        "base64" => Some(value.has(Sent::Base64)),
        "list" => Some(scheme.entry_prefix().is_some()),
        "single" => Some(scheme.entry_prefix().is_none()),
        _ => None,
    }
}
