//! PostgreSQL writes a number out in full, so the 8 bytes of `1e131071` become 128 KiB. This finds out how
//! much a JSON text would grow, before the database spends time and memory on it.

use crate::public::Error;

/// No value that is larger than this can be stored.
const GROWTH_LIMIT: usize = 8 << 20;

pub(super) fn check_numbers(field: &str, json: &str) -> Result<(), Error> {
    if sum_of_exponents(json) > GROWTH_LIMIT {
        return Err(Error::invalid(
            field,
            "has numbers that take more than 8 MiB when they are written out: send them as strings",
        ));
    }
    Ok(())
}

fn sum_of_exponents(json: &str) -> usize {
    let mut bytes = json.bytes().peekable();
    let (mut sum, mut is_in_string) = (0_usize, false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' => _ = bytes.next(),
            b'e' | b'E' if !is_in_string => {
                bytes.next_if(|sign| matches!(sign, b'+' | b'-'));
                let mut exponent = 0_usize;
                while let Some(digit) = bytes.next_if(u8::is_ascii_digit) {
                    exponent = exponent.saturating_mul(10).saturating_add((digit - b'0').into());
                }
                sum = sum.saturating_add(exponent);
            }
            _ => {}
        }
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::sum_of_exponents;

    #[test]
    fn only_the_exponents_of_numbers_count() {
        assert_eq!(sum_of_exponents(r#"[1e3, 2.5E-20, 1e+100, true, "1e9", "\"1e9\\", 1e4]"#), 127);
        assert_eq!(sum_of_exponents("[1e99999999999999999999999, 1e1]"), usize::MAX);
    }
}
