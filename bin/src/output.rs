//! Writing results for people. Whatever comes from users or receivers is made harmless first.

use std::io::{self, Write};

use chrono::{DateTime, SecondsFormat, Utc};
use comfy_table::{Attribute, Cell, Color, Table};
use indicatif::{ProgressBar, ProgressStyle};

/// Writes a line to stdout, where `println!` would panic on a closed pipe.
macro_rules! say {
    ($($format:tt)*) => { $crate::output::write(&$crate::output::lines(&format!($($format)*))) };
}
pub(crate) use say;

pub(crate) fn write(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{text}")
}

/// Control characters, and those that reorder text.
fn is_unsafe(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes as JSON does, so that JSON stays valid.
fn escape(text: &str, kept: &[char]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match is_unsafe(character) && !kept.contains(&character) {
            true => escaped += &format!("\\u{:04x}", u32::from(character)),
            false => escaped.push(character),
        }
    }
    escaped
}

/// Text that cannot command a terminal.
pub(crate) fn lines(text: &str) -> String {
    escape(text, &['\n', '\t'])
}

/// The same, on one line.
pub(crate) fn line(text: &str) -> String {
    escape(text, &[])
}

pub(crate) fn json(value: &impl serde::Serialize) -> io::Result<()> {
    write(&lines(&serde_json::to_string_pretty(value)?))
}

/// Aligned columns. Statuses are coloured, on a terminal.
pub(crate) fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let cell = |text: &String| match text.as_str() {
        "delivered" => Cell::new(text).fg(Color::Green),
        "dead" => Cell::new(text).fg(Color::Red),
        _ => Cell::new(line(text)),
    };
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    if std::env::var_os("NO_COLOR").is_some() {
        table.force_no_tty();
    }
    if header.iter().any(|title| !title.is_empty()) {
        table.set_header(header.map(|title| Cell::new(title).add_attribute(Attribute::Bold)));
    }
    table.add_rows(rows.into_iter().map(|row| row.iter().map(cell).collect::<Vec<_>>()));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    write(&table.trim_fmt())
}

/// Drawn on stderr, and only on a terminal.
pub(crate) fn progress(total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} {eta}");
    ProgressBar::new(total).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

pub(crate) fn time(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// A length of time in its largest unit.
pub(crate) fn age(seconds: f64) -> String {
    let units = [(86_400.0, "d"), (3600.0, "h"), (60.0, "m")];
    let (size, unit) =
        units.into_iter().find(|(size, _)| seconds >= 2.0 * size).unwrap_or((1.0, "s"));
    format!("{:.0}{unit}", (seconds / size).floor())
}

pub(crate) fn count(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}

pub(crate) fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
