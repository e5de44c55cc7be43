//! These turn samples into the figures that are reported.

/// The value at a fraction of the way through the sorted samples.
pub(crate) fn quantile(samples: &[f64], fraction: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * fraction).round() as usize]
}

pub(crate) fn median(samples: &[f64]) -> f64 {
    quantile(samples, 0.5)
}

pub(crate) fn per_second(rate: f64) -> String {
    format!("{}/s", indicatif::HumanCount((rate / 100.0).round() as u64 * 100))
}
