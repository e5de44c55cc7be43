//! The last hour's deliveries and failures, as stacked bars.

use indicatif::HumanCount;
use maud::{Markup, html};

use crate::inspect::Minute;

const HEIGHT: f64 = 100.0;

pub(super) fn chart(minutes: &[Minute]) -> Markup {
    let peak = minutes.iter().map(|minute| minute.delivered + minute.failed).max().unwrap_or(0);
    // Anything at all shows.
    let height =
        |count: u64| if count == 0 { 0.0 } else { (HEIGHT * count as f64 / peak as f64).max(1.5) };
    let total = |count: fn(&Minute) -> u64| HumanCount(minutes.iter().map(count).sum());
    html! {
        figure.card {
            figcaption {
                strong { "Last hour" }
                span.key.delivered { (total(|minute| minute.delivered)) " delivered" }
                span.key.failed { (total(|minute| minute.failed)) " failed" }
                span.muted { "peak " (HumanCount(peak)) " a minute" }
            }
            svg viewBox={ "0 -2 " (minutes.len() * 10) " " (HEIGHT + 2.0) } preserveAspectRatio="none" role="img" aria-label="Attempts per minute" {
                @for (index, minute) in minutes.iter().enumerate() {
                    @let (delivered, failed) = (height(minute.delivered), height(minute.failed));
                    g {
                        title { (crate::output::time(minute.minute)) ": " (minute.delivered) " delivered, " (minute.failed) " failed" }
                        rect.delivered x=(index * 10) y=(HEIGHT - delivered) width="8" height=(delivered) {}
                        rect.failed x=(index * 10) y=(HEIGHT - delivered - failed) width="8" height=(failed) {}
                    }
                }
            }
            div.axis { span { "an hour ago" } span { "now" } }
        }
    }
}
