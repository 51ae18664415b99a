//! Values as people read them.

use std::time::{Duration, UNIX_EPOCH};

use indicatif::HumanCount;

/// Stands for what was not measured.
pub const ABSENT: &str = "-";

/// Spells out what could move the cursor, recolour the screen, reorder a line or break XML.
pub fn harmless(text: &str) -> String {
    // Without an early exit, this looks at many bytes at once.
    if text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~')) {
        return text.to_owned();
    }
    let mut harmless = String::with_capacity(text.len());
    for character in text.chars() {
        let is_odd = matches!(
            character,
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}'
        );
        if is_odd || character.is_control() && !matches!(character, '\n' | '\t') {
            harmless.extend(character.escape_default());
        } else {
            harmless.push(character);
        }
    }
    harmless
}

/// As [`harmless`], and it cannot start a line of its own either.
pub fn one_line(text: &str) -> String {
    harmless(text.trim_end()).replace(['\n', '\t'], " ")
}

/// As [`one_line`], and cut after so many characters.
pub fn shortened(text: &str, characters: usize) -> String {
    let mut line = one_line(text);
    if let Some((end, _)) = line.char_indices().nth(characters) {
        line.replace_range(end.., "…");
    }
    line
}

/// Whole numbers in full; others to four significant digits or the nearest whole.
pub fn number(value: f64) -> String {
    let size = value.abs();
    if size >= 1e15 || size != 0.0 && size < 1e-6 {
        format!("{value:.3e}")
    } else if size >= 1000.0 || value.fract() == 0.0 {
        format!("{}{}", if value < 0.0 { "-" } else { "" }, HumanCount(size.round() as u64))
    } else {
        format!("{value:.*}", (3.0 - size.log10().floor()) as usize)
    }
}

pub fn time(unix_ms: u64) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(unix_ms)).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_significant_digits() {
        let shown = [0.0, 12.0, 1_234_567.8, -1500.0, 999.44, 1.5, 0.012_346, 2e-9].map(number);
        assert_eq!(
            shown,
            ["0", "12", "1,234,568", "-1,500", "999.4", "1.500", "0.01235", "2.000e-9"]
        );
    }

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(harmless("é\u{1b}[2J\r\u{9b}\u{202e}\n"), "é\\u{1b}[2J\\r\\u{9b}\\u{202e}\n");
        assert_eq!(one_line("a\nb\n"), "a b");
    }
}
