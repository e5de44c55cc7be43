//! The chart shows the attempts that succeeded and failed as stacked bars.

use graphpg_events_admin::Period;
use graphpg_events_admin::text::{number, time};
use maud::{Markup, html};

const HEIGHT: f64 = 100.0;

/// A bar is at least this high, so that even one attempt shows.
const LOWEST_BAR: f64 = 1.5;

/// The width of one period, with the gap after its bar.
const STEP: usize = 10;

/// The words for the time that a chart covers.
pub(crate) struct Span {
    title: &'static str,
    start: &'static str,
    each: &'static str,
}

pub(crate) const LAST_HOUR: Span =
    Span { title: "Last hour", start: "an hour ago", each: "a minute" };
pub(crate) const LAST_DAY: Span =
    Span { title: "Last 24 hours", start: "a day ago", each: "an hour" };

pub(crate) fn chart(span: &Span, periods: &[Period]) -> Markup {
    let peak = periods.iter().map(|period| period.delivered + period.failed).max().unwrap_or(0);
    let delivered = periods.iter().map(|period| period.delivered).sum();
    let failed = periods.iter().map(|period| period.failed).sum();
    let view_box = format!("0 -2 {} {}", periods.len() * STEP, HEIGHT + 2.0);
    html! {
        figure.card {
            figcaption {
                strong { (span.title) }
                span.key.delivered { (number(delivered)) " delivered" }
                span.key.failed { (number(failed)) " failed" }
                span.muted { @if peak == 0 { "no attempts" } @else { "peak " (number(peak)) " " (span.each) } }
            }
            svg.flat[peak == 0] viewBox=(view_box) preserveAspectRatio="none" role="img" aria-label="Attempts over time" {
                @for (index, period) in periods.iter().enumerate() {
                    (bar(period, index * STEP, peak))
                }
            }
            div.axis { span { (span.start) } span { "now" } }
        }
    }
}

fn bar(period: &Period, x: usize, peak: u64) -> Markup {
    let (delivered, failed) = (height(period.delivered, peak), height(period.failed, peak));
    html! {
        g {
            title {
                (time(period.start)) ": " (period.delivered) " delivered, " (period.failed) " failed"
            }
            rect.delivered x=(x + 1) y=(HEIGHT - delivered) width="8" height=(delivered) {}
            rect.failed x=(x + 1) y=(HEIGHT - delivered - failed) width="8" height=(failed) {}
        }
    }
}

fn height(count: u64, peak: u64) -> f64 {
    if count == 0 { 0.0 } else { (HEIGHT * count as f64 / peak as f64).max(LOWEST_BAR) }
}
