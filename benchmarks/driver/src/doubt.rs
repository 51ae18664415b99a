//! Warnings that name the queries or cases which they are about.

use std::borrow::Borrow;

const MOST_NAMED: usize = 10;

/// A sentence of the doubt and the first few names. With no names there is nothing to doubt.
pub fn doubt_about(doubt: &str, names: &[impl Borrow<str>]) -> Option<String> {
    let named = names[..names.len().min(MOST_NAMED)].join(", ");
    match names.len().saturating_sub(MOST_NAMED) {
        _ if names.is_empty() => None,
        0 => Some(format!("{doubt}: {named}.")),
        more => Some(format!("{doubt}: {named} and {more} more.")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_is_cut_and_says_by_how_much() {
        let about = |count| doubt_about("Slow", &vec!["q"; count]);
        assert_eq!(about(0), None);
        assert_eq!(about(2).unwrap(), "Slow: q, q.");
        assert_eq!(about(10).unwrap(), "Slow: q, q, q, q, q, q, q, q, q, q.");
        assert_eq!(about(13).unwrap(), "Slow: q, q, q, q, q, q, q, q, q, q and 3 more.");
    }
}
