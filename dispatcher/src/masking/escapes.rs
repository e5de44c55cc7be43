//! A reply can repeat a text with the escapes of JSON, of URLs or of HTML, and with one inside another.
//! This file undoes them a layer at a time, and remembers where each byte came from.

const OF_JSON: [(&str, char); 8] = [
    (r"\\", '\\'),
    (r"\/", '/'),
    (r#"\""#, '"'),
    (r"\t", '\t'),
    (r"\n", '\n'),
    (r"\r", '\r'),
    (r"\b", '\x08'),
    (r"\f", '\x0c'),
];
const OF_HTML: [(&str, char); 5] =
    [("&amp;", '&'), ("&lt;", '<'), ("&gt;", '>'), ("&quot;", '"'), ("&apos;", '\'')];

/// Each is undone by itself. A credential may hold what looks like an escape of another, and that must stay.
#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Json,
    Html,
    Url,
    /// As in a URL, and with `+` for a space.
    Form,
}

pub(super) struct Layer {
    pub bytes: Vec<u8>,
    /// Where each byte starts in the original text, and last where that text ends.
    pub offsets: Vec<usize>,
}

/// The text as it is, and each other text that comes of undoing up to `depth` encodings.
pub(super) fn layers(text: &[u8], depth: usize) -> Vec<Layer> {
    let mut layers = vec![Layer { bytes: text.into(), offsets: (0..=text.len()).collect() }];
    let mut newest = 0..1;
    for _ in 0..depth {
        for index in newest.clone() {
            for encoding in [Encoding::Json, Encoding::Html, Encoding::Url, Encoding::Form] {
                let next = layers[index].unescaped(encoding);
                if layers.iter().all(|known| known.bytes != next.bytes) {
                    layers.push(next);
                }
            }
        }
        newest = newest.end..layers.len();
    }
    layers
}

impl Layer {
    fn unescaped(&self, encoding: Encoding) -> Self {
        let mut next = Self { bytes: Vec::new(), offsets: Vec::new() };
        let mut index = 0;
        while index < self.bytes.len() {
            let length = unescape_first(&self.bytes[index..], encoding, &mut next.bytes);
            next.offsets.resize(next.bytes.len(), self.offsets[index]);
            index += length;
        }
        next.offsets.push(self.offsets[index]);
        next
    }
}

/// Appends what the start of `text` stands for, and returns how many bytes that has taken.
fn unescape_first(text: &[u8], encoding: Encoding, out: &mut Vec<u8>) -> usize {
    let escaped = match (encoding, text[0]) {
        (Encoding::Json, b'\\') => named(text, &OF_JSON).or_else(|| json_code(text)),
        (Encoding::Html, b'&') => named(text, &OF_HTML).or_else(|| html_code(text)),
        (Encoding::Form, b'+') => Some((' ', 1)),
        (Encoding::Url | Encoding::Form, b'%')
            if let Some(byte) = text.get(1..3).and_then(|hex| number(hex, 16)) =>
        {
            out.push(byte as u8);
            return 3;
        }
        _ => None,
    };
    match escaped {
        Some((character, length)) => {
            out.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
            length
        }
        None => {
            out.push(text[0]);
            1
        }
    }
}

fn named(text: &[u8], escapes: &[(&str, char)]) -> Option<(char, usize)> {
    let (escape, character) =
        escapes.iter().find(|(escape, _)| text.starts_with(escape.as_bytes()))?;
    Some((*character, escape.len()))
}

/// Reads `\u00e9`, or the two of those that make a surrogate pair.
fn json_code(text: &[u8]) -> Option<(char, usize)> {
    let units = text.chunks_exact(6).map_while(|escape| number(escape.strip_prefix(br"\u")?, 16));
    let character = char::decode_utf16(units.map(|unit| unit as u16)).next()?.ok()?;
    Some((character, 6 * character.len_utf16()))
}

/// Reads `&#39;` or `&#x27;`.
fn html_code(text: &[u8]) -> Option<(char, usize)> {
    let rest = text.strip_prefix(b"&#")?;
    let digits = &rest[..rest.iter().take(8).position(|byte| *byte == b';')?];
    let code = match digits.strip_prefix(b"x") {
        Some(hex) => number(hex, 16)?,
        None => number(digits, 10)?,
    };
    Some((char::from_u32(code)?, digits.len() + 3))
}

fn number(digits: &[u8], radix: u32) -> Option<u32> {
    digits.iter().try_fold(0, |sum, digit| Some(sum * radix + char::from(*digit).to_digit(radix)?))
}
