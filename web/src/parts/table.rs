//! This is the table in which pages list things.

use maud::{Markup, html};

/// How many rows a list shows.
pub(crate) const MOST_ROWS: u32 = 100;

/// Each cell carries its column's title, which a narrow screen shows beside it.
pub(crate) fn table<const N: usize>(
    titles: [&str; N],
    rows: impl IntoIterator<Item = [Markup; N]>,
    if_empty: &str,
) -> Markup {
    let rows: Vec<_> = rows.into_iter().collect();
    if rows.is_empty() {
        return html! { p.card.empty { (if_empty) } };
    }
    html! {
        div.card.scroll {
            table {
                thead { tr { @for title in titles { th scope="col" { (title) } } } }
                tbody {
                    @for row in rows {
                        tr {
                            @for (title, cell) in titles.iter().zip(row) {
                                td data-title=(title) { (cell) }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// Says so if a list stopped at [`MOST_ROWS`].
pub(crate) fn limit_note(shown: usize) -> Markup {
    html! {
        @if shown == MOST_ROWS as usize {
            p.muted { "Only " (MOST_ROWS) " are shown. Narrow the search to see others." }
        }
    }
}
