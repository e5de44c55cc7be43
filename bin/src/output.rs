//! This writes results to the terminal. It first makes harmless whatever comes from users or
//! receivers.

use std::io::{self, IsTerminal, Write};

use comfy_table::{Attribute, Cell, Color, Table};
use graphpg_events_admin::Progress;
use graphpg_events_outbox::Status;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::cli::Format;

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
        if is_unsafe(character) && !kept.contains(&character) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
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

/// Prints the value under `--json`, and the words otherwise.
pub(crate) fn result(format: Format, value: &serde_json::Value, words: &str) -> io::Result<()> {
    if format.json { json(value) } else { write(&lines(words)) }
}

/// Aligned columns. Statuses are coloured, on a terminal.
pub(crate) fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    if std::env::var_os("NO_COLOR").is_some() {
        table.force_no_tty();
    }
    if header.iter().any(|title| !title.is_empty()) {
        table.set_header(header.map(|title| Cell::new(title).add_attribute(Attribute::Bold)));
    }
    for row in rows {
        table.add_row(row.map(|text| cell(&text)));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    write(&table.trim_fmt())
}

fn cell(text: &str) -> Cell {
    if text == Status::Delivered.as_str() {
        Cell::new(text).fg(Color::Green)
    } else if text == Status::Dead.as_str() {
        Cell::new(text).fg(Color::Red)
    } else {
        Cell::new(line(text))
    }
}

/// A progress bar, which is drawn on stderr and only on a terminal.
pub(crate) fn progress(total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix}{wide_bar} {human_pos}/{human_len} {eta}");
    ProgressBar::new(total).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

/// A function that draws such a bar. The bar is cleared when the function is dropped.
pub(crate) fn progress_of(job: &str) -> impl Fn(Progress) {
    let bar = progress(0).with_prefix(format!("{job} ")).with_finish(ProgressFinish::AndClear);
    move |Progress { done, total }| {
        bar.set_length(total);
        bar.set_position(done);
    }
}

/// Writes advice to stderr, if a person is reading that.
pub(crate) fn hint(text: &str) {
    if io::stderr().is_terminal() {
        writeln!(io::stderr(), "{text}").ok();
    }
}
