//! A reply can repeat a text with the escapes of JSON, of URLs or of HTML, and with one inside another.
//! This file undoes them a layer at a time, and remembers where each byte came from.

/// A JSON string in a JSON string, which holds a URL, has three.
const DEEPEST_NESTING: usize = 3;

const NAMED: [(&str, char); 14] = [
    (r"\\", '\\'),
    (r"\/", '/'),
    (r#"\""#, '"'),
    (r"\t", '\t'),
    (r"\n", '\n'),
    (r"\r", '\r'),
    (r"\b", '\x08'),
    (r"\f", '\x0c'),
    ("&amp;", '&'),
    ("&lt;", '<'),
    ("&gt;", '>'),
    ("&quot;", '"'),
    ("&apos;", '\''),
    ("+", ' '),
];

pub(super) struct Layer {
    pub bytes: Vec<u8>,
    /// Where each byte starts in the original text, and last where that text ends.
    pub offsets: Vec<usize>,
}

/// The text as it is, and then with one more layer of escapes undone each time.
pub(super) fn layers(text: &[u8]) -> impl Iterator<Item = Layer> {
    let original = Layer { bytes: text.into(), offsets: (0..=text.len()).collect() };
    std::iter::successors(Some(original), Layer::unescaped).take(1 + DEEPEST_NESTING)
}

impl Layer {
    /// Returns nothing if no escape is left.
    fn unescaped(&self) -> Option<Self> {
        let mut next = Self { bytes: Vec::new(), offsets: Vec::new() };
        let mut index = 0;
        while index < self.bytes.len() {
            let length = unescape_first(&self.bytes[index..], &mut next.bytes);
            next.offsets.resize(next.bytes.len(), self.offsets[index]);
            index += length;
        }
        next.offsets.push(self.offsets[index]);
        (next.bytes != self.bytes).then_some(next)
    }
}

/// Appends what the start of `text` stands for, and returns how many bytes that has taken.
fn unescape_first(text: &[u8], out: &mut Vec<u8>) -> usize {
    if let Some(byte) = text.strip_prefix(b"%").and_then(|rest| number(rest.get(..2)?, 16)) {
        out.push(byte as u8);
        return 3;
    }
    match named(text).or_else(|| json_code(text)).or_else(|| html_code(text)) {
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

fn named(text: &[u8]) -> Option<(char, usize)> {
    let (escape, character) =
        NAMED.iter().find(|(escape, _)| text.starts_with(escape.as_bytes()))?;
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
