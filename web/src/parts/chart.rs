//! The chart shows the last hour's deliveries and failures as stacked bars.

use graphpg_events_admin::Minute;
use graphpg_events_admin::text::{number, time};
use maud::{Markup, html};

const HEIGHT: f64 = 100.0;

/// A bar is at least this high, so that even one attempt shows.
const LOWEST_BAR: f64 = 1.5;

/// The width of one minute, with the gap after its bar.
const STEP: usize = 10;

pub(crate) fn chart(minutes: &[Minute]) -> Markup {
    let peak = minutes.iter().map(|minute| minute.delivered + minute.failed).max().unwrap_or(0);
    let delivered = minutes.iter().map(|minute| minute.delivered).sum();
    let failed = minutes.iter().map(|minute| minute.failed).sum();
    let view_box = format!("0 -2 {} {}", minutes.len() * STEP, HEIGHT + 2.0);
    html! {
        figure.card {
            figcaption {
                strong { "Last hour" }
                span.key.delivered { (number(delivered)) " delivered" }
                span.key.failed { (number(failed)) " failed" }
                span.muted { "peak " (number(peak)) " a minute" }
            }
            svg viewBox=(view_box) preserveAspectRatio="none" role="img" aria-label="Attempts per minute" {
                @for (index, minute) in minutes.iter().enumerate() {
                    (bar(minute, index * STEP, peak))
                }
            }
            div.axis { span { "an hour ago" } span { "now" } }
        }
    }
}

fn bar(minute: &Minute, x: usize, peak: u64) -> Markup {
    let (delivered, failed) = (height(minute.delivered, peak), height(minute.failed, peak));
    html! {
        g {
            title {
                (time(minute.minute)) ": " (minute.delivered) " delivered, " (minute.failed) " failed"
            }
            rect.delivered x=(x) y=(HEIGHT - delivered) width="8" height=(delivered) {}
            rect.failed x=(x) y=(HEIGHT - delivered - failed) width="8" height=(failed) {}
        }
    }
}

fn height(count: u64, peak: u64) -> f64 {
    if count == 0 { 0.0 } else { (HEIGHT * count as f64 / peak as f64).max(LOWEST_BAR) }
}
