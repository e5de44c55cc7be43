//! These are the table in which pages list things, and the links between a list's pages.

use maud::{Markup, html};

use crate::fields::{Fields, link};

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
        div.card.table {
            table {
                thead {
                    tr {
                        @for title in titles {
                            th scope="col" { @if title.is_empty() { span.unseen { "Actions" } } @else { (title) } }
                        }
                    }
                }
                tbody {
                    @for row in rows {
                        tr {
                            @for (title, cell) in titles.iter().zip(row) {
                                td data-title=(title) { @if !cell.0.is_empty() { div { (cell) } } }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// What stands under a list.
pub(crate) struct Pager<'a> {
    /// The fields of the search, which every page keeps.
    pub fields: &'a Fields,
    /// How many there are on all pages together.
    pub total: String,
    pub next: Option<&'a str>,
    /// Whether this page has fewer rows than it could, because its search has stopped early.
    pub is_short: bool,
}

/// A list can only be read forward, so its address has where the pages before it began, up to this many.
const MAX_EARLIER: usize = 20;
/// This stands for the first page among those.
const FIRST: &str = "first";

impl Pager<'_> {
    pub(crate) fn at(&self, path: &str) -> Markup {
        let mut search = self.fields.all();
        search.retain(|(name, _)| !["after", "earlier"].contains(name));
        let address = |after: &str, earlier: &[&str]| {
            let mut fields = search.clone();
            fields.extend((after != FIRST).then_some(("after", after)));
            fields.extend(
                earlier[earlier.len().saturating_sub(MAX_EARLIER)..]
                    .iter()
                    .map(|start| ("earlier", *start)),
            );
            link(path, &fields)
        };
        let (here, earlier) = (
            self.fields.get("after").unwrap_or(FIRST),
            Vec::from_iter(self.fields.every("earlier")),
        );
        html! {
            div.pager {
                p.muted {
                    (self.total)
                    @if self.is_short && self.next.is_some() { " · Older ones have not been searched yet." }
                }
                div.actions {
                    @if here != FIRST && earlier != [FIRST] { a.button href=(address(FIRST, &[])) { "First page" } }
                    @if let Some((previous, before)) = earlier.split_last() {
                        a.button rel="prev" href=(address(previous, before)) { "Previous page" }
                    }
                    @if let Some(next) = self.next {
                        a.button rel="next" href=(address(next, &[&earlier[..], &[here]].concat())) {
                            @if self.is_short { "Search further" } @else { "Next page" }
                        }
                    }
                }
            }
        }
    }
}
