//! Decimal numbers are compared exactly, whatever their size, in time that grows only with their digits.

use std::cmp::Ordering;

/// Its value is `sign` times 0.`digits` times ten to the power of `exponent`.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Number {
    sign: i8,
    exponent: i64,
    /// Neither the first nor the last is a zero.
    digits: String,
}

impl Number {
    /// Reads a number as JSON writes it, or with zeros in front.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (sign, unsigned) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
        let is_digits =
            |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
        if !is_digits(whole) || !is_digits(fraction) {
            return None;
        }
        let exponent: i64 = exponent.parse().ok()?;
        let all = [whole, fraction].concat();
        let significant = all.trim_start_matches('0');
        if significant.is_empty() {
            return Some(Self { sign: 0, exponent: 0, digits: String::new() });
        }
        let exponent = exponent.saturating_add(significant.len() as i64 - fraction.len() as i64);
        Some(Self { sign, exponent, digits: significant.trim_end_matches('0').into() })
    }

    pub(crate) fn compare(&self, other: &Self) -> Ordering {
        let by_size = (self.exponent, &self.digits).cmp(&(other.exponent, &other.digits));
        self.sign.cmp(&other.sign).then(if self.sign < 0 { by_size.reverse() } else { by_size })
    }
}
