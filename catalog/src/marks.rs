//! Marks such as `{name}` in a role's command and variables.

/// The pieces of `text`, with the value of each mark that has one in its place. A value is not
/// searched for marks, and `${name}` is left to the shell.
pub fn fill_marks<'a>(text: &'a str, value_of: impl Fn(&str) -> Option<&'a str>) -> Vec<&'a str> {
    let mut stretches = text.split('{');
    let mut before = stretches.next().unwrap_or_default();
    let mut pieces = vec![before];
    for stretch in stretches {
        let mark = stretch.split_once('}').filter(|_| !before.ends_with('$'));
        let filled = mark.and_then(|(name, rest)| Some([value_of(name)?, rest]));
        pieces.extend(filled.unwrap_or(["{", stretch]));
        before = stretch;
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_and_a_shells_variable_stay_as_they_are() {
        let value_of = |name: &str| (name == "a").then_some("{a}!");
        assert_eq!(fill_marks("${a} {{a}} {b} {a", value_of).concat(), "${a} {{a}!} {b} {a");
    }
}
