//! Rules that hold in several sections of the file.

use crate::error::Mistake;

pub(crate) fn check_name(name: &str) -> Result<(), Mistake> {
    let is_valid = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if !is_valid || name.len() > 40 {
        return Err(Mistake::at(
            &[],
            "a name starts with a letter, and has at most 40 of A-Z, a-z, 0-9, _ and -: rename it",
        ));
    }
    Ok(())
}

pub(crate) fn check_count(key: &str, count: usize, limit: usize) -> Result<(), Mistake> {
    if count > limit {
        return Err(Mistake::at(&[key], format!("there are {count}, and the limit is {limit}")));
    }
    Ok(())
}
